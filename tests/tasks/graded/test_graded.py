"""The task of graded similarity."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from support.made_up import sentence, write
from support.running import QUIET, refusal, succeed
from support.suite import ORACLE, chosen
from support.word_uses import WORD

from wicexp.errors import WicexpError
from wicexp.results.metrics import SPEARMAN
from wicexp.tasks.graded.files import read_rated_pairs


def write_ratings(path, count, copies=1):
    chance = random.Random(count)
    rows = [
        f"{WORD},{sentence(WORD, 0, chance)},{sentence(WORD, n % 2, chance)},{chance.random()}" for n in range(count)
    ]
    write(path, ["word,sentence1,sentence2,rating", *rows * copies])


def test_ratings_in_a_folder_are_its_test_file(score):
    for split, count in (("dev", 5), ("test", 7), ("train", 9)):
        write_ratings(f"mine/{split}.csv", count)
    assert score("graded", "task.path=mine")[1]["test/n"] == 7
    Path("mine/test.csv").unlink()
    with pytest.raises(WicexpError, match=r"dev\.csv, train\.csv"):
        score("graded", "task.path=mine")


def test_copies_of_a_rated_pair_and_the_order_of_rows_do_not_narrow_its_interval(score):
    write_ratings("once.csv", 6)
    write_ratings("raters.csv", 6, copies=50)
    header, *rows = Path("raters.csv").read_text().splitlines()
    write("raters.csv", [header, *reversed(rows)])
    once, raters = (score("graded", f"task.path={name}.csv")[1] for name in ("once", "raters"))
    for end in ("low", "high"):
        assert raters[f"test/spearman_{end}"] == pytest.approx(once[f"test/spearman_{end}"], abs=1e-5)


def test_equal_ratings_are_named_and_the_rest_still_runs(made_up):
    write("mine.csv", ["word,sentence1,sentence2,rating", *[f"bank,a bank {at},the bank,3" for at in "abc"]])
    arguments = ["evaluate", ORACLE, "task.path=mine.csv", f"data_dir={made_up}", *QUIET]
    assert "all equal" in refusal(*arguments, "task=graded")
    assert "all equal" in succeed(*arguments, "task=[graded,usim]", "run_dir=run").err
    assert list(chosen("run")) == ["usim"]


def test_spearmans_interval_is_that_of_a_plain_bootstrap_by_lemma():
    chance = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 8)
    ratings = chance.integers(0, 5, 240)
    scores = (ratings * chance.normal(1, 1, 30)[groups] + chance.normal(size=240)).round(1)
    draws = ((8 * chance.integers(0, 30, 30)[:, None] + np.arange(8)).ravel() for _ in range(600))
    plain = [spearmanr(scores[rows], ratings[rows])[0] for rows in draws]
    fast = SPEARMAN.resampled(scores, ratings, list(map(str, groups)))
    assert SPEARMAN.value(scores, ratings) == pytest.approx(spearmanr(scores, ratings)[0])
    assert np.percentile(fast, [2.5, 97.5]) == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.04)


def test_spearman_agrees_with_raw_cs_own_figure(real_data):
    path = real_data / "raw_c" / "raw-c.csv"
    distances = [-float(row["distance_bert"]) for row in csv.DictReader(path.read_text("utf-8").splitlines())]
    assert round(SPEARMAN.value(distances, read_rated_pairs(path, "table").ratings), 3) == 0.578
