"""The suite's tasks, on a made-up language whose right answers are known, and against outside figures."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import LEMMAS, key, write
from scipy.stats import spearmanr
from support import QUIET, refusal, results, succeed

import wicexp
from wicexp.lexicon.tagged import load_tagged, read_instances, read_keys
from wicexp.lexicon.wordnet import load_wordnet
from wicexp.metrics import F1, SPEARMAN
from wicexp.paths import Paths
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.graded.files import read_rated
from wicexp.tasks.lexsub.task import SubstitutionTask, gap
from wicexp.tasks.wsd.inventory import Inventory
from wicexp.tasks.wsd.task import credits_of

ORACLE = "model_dir=py:made_up.Oracle"


def chosen(folder):
    return {record["task"]: record["metrics"] for record in results(folder) if record.get("chosen")}


def test_a_definition_does_not_win_by_chance_over_a_sense_that_was_seen(made_up):
    chance, paths = np.random.default_rng(0), Paths.from_environment(made_up)

    class Noise(wicexp.Encoder):
        def encode(self, words):
            return chance.normal(size=(len(words), 8))

    wordnet = load_wordnet(paths)
    first_senses = [item for item in load_tagged(paths, wordnet, None) if wordnet.entry(item.keys[0]).rank == 1]
    inventory = Inventory(Noise(), "hidden", wordnet, first_senses, None)
    candidates = [wordnet.senses(lemma) for lemma in LEMMAS] * 20
    scores = inventory.scores(chance.normal(size=(len(candidates), 8)), candidates, Similarity(kind="cosine"))
    assert np.mean(np.argmax(scores, 1) == 0) > 0.9


def test_an_encoder_that_knows_the_senses_wins_every_task(made_up):
    out = succeed("evaluate", ORACLE, "task=suite", f"data_dir={made_up}", "logger=none", "run_dir=run").out
    found = chosen("run")
    assert list(found) == ["wic", "usim", "raw_c", "scws", "wsd", "lexsub", "dwug"]
    assert found["wic"]["test/accuracy"] == found["wsd"]["test/f1"] == found["wsd"]["test/f1_not_first"] == 1
    for task in ("usim", "raw_c", "scws", "dwug"):
        assert 0.6 < found[task]["test/spearman_low"] <= found[task]["test/spearman"] <= 1
    assert found["dwug"]["test/pairs"] == 66 and found["dwug"]["test/pair_spearman"] > 0.6
    stored = json.loads(Path("run/results.json").read_text())
    first = [r for r in stored["controls"] if r["params"] == {"control": "first sense"}]
    assert [record["metrics"]["test/f1"] for record in first] == [pytest.approx(2 / 3)]
    assert {r["params"].get("subset") for r in results("run")} == {None, "semeval2007", "senseval2"}
    assert "Leaderboard" in out and "words/s" in out
    answers = next(path for path in Path("run").rglob("*.key.txt") if "dev" not in path.name)
    assert read_keys(answers) == read_keys(made_up / "wsd" / "ALL.gold.key.txt")


def test_models_share_a_leaderboard_and_a_second_similarity_encodes_nothing(made_up, trained, bert, monkeypatch):
    arguments = ["task=suite", f"data_dir={made_up}", *QUIET, "state=hidden"]
    for name, model in {"lstm": trained, "bert": bert}.items():
        succeed("evaluate", f"model_dir={model}", *arguments, "similarity=cosine", f"run_dir=runs/{name}")
    assert "Leaderboard" in succeed("report", "runs", "-o", "page.html").out
    assert "Leaderboard" in Path("page.html").read_text()
    monkeypatch.setattr(wicexp.Encoder, "encode_uses", None)
    succeed("evaluate", f"model_dir={trained}", *arguments, "similarity=dot", "run_dir=dot")


def test_an_interrupted_suite_goes_on_after_the_tasks_that_it_has_scored(made_up, monkeypatch):
    arguments = ["evaluate", ORACLE, "task=[wic,usim,lexsub]", f"data_dir={made_up}", *QUIET]
    succeed(*arguments, "run_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(SubstitutionTask, "run", lambda *_: (_ for _ in ()).throw(wicexp.WicexpError("stopped")))
        assert "stopped" in refusal(*arguments, "run_dir=run")
    monkeypatch.setattr(wicexp.GradedTask, "run", lambda *_: pytest.fail("It was scored again."))
    succeed(*arguments, "run_dir=run")
    assert results("run") == results("whole")


def test_equal_ratings_are_named_and_the_rest_still_runs(made_up):
    write("mine.csv", ["word,sentence1,sentence2,rating", *[f"bank,a bank {at},the bank,3" for at in "abc"]])
    arguments = ["evaluate", ORACLE, "task.path=mine.csv", f"data_dir={made_up}", *QUIET]
    assert "all equal" in refusal(*arguments, "task=graded")
    assert "all equal" in succeed(*arguments, "task=[graded,usim]", "run_dir=run").err
    assert list(chosen("run")) == ["usim"]


def test_a_lemma_that_wordnet_lacks_costs_recall_alone(made_up):
    shutil.copytree(made_up / "wsd", "mine")
    path = Path("mine/ALL.data.xml")
    path.write_text(path.read_text().replace(f'lemma="{LEMMAS[0]}"', 'lemma="zzz"'))
    result = succeed("evaluate", ORACLE, "task=wsd", "task.path=mine", f"data_dir={made_up}", *QUIET, "run_dir=run")
    assert "'zzz'" in result.err and chosen("run")["wsd"]["test/f1"] == pytest.approx(2 * (5 / 6) / (1 + 5 / 6))


def test_a_language_that_the_encoder_cannot_read_is_named(made_up, trained):
    rows = [f"банк,это наш старый банк {'да ' * at},новый банк стоит у реки,{at}" for at in range(15)]
    write("mine.csv", ["word,sentence1,sentence2,rating", *rows])
    assert "cannot read" in succeed("evaluate", f"model_dir={trained}", "task=graded", "task.path=mine.csv", *QUIET).err


def test_gap_by_hand():
    # The running means at the right answers are 1/1 and 4/3. In the best order they are 3/1, 5/2 and 6/3.
    assert gap(["c", "x", "a"], {"a": 3, "b": 2, "c": 1}) == pytest.approx((1 + 4 / 3) / (3 + 5 / 2 + 2))
    assert gap(["a", "b", "c", "x"], {"a": 3, "b": 2, "c": 1}) == 1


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


def test_disambiguate_gives_senses_for_a_word_and_for_a_file(made_up, monkeypatch):
    monkeypatch.setenv("WICEXP_DATA", str(made_up))
    model, word = wicexp.load("py:made_up.Oracle"), LEMMAS[0]
    first, second = model.disambiguate(f"cash loan {word}s fee", word)
    assert (first.key, first.definition) == (key(word, 1), "money or loan")
    assert first.probability > 0.9 and first.probability + second.probability == pytest.approx(1)
    write("text.txt", [f"the river {word} mud", "", f"debt {word} fee"])
    result = succeed("disambiguate", "py:made_up.Oracle", "text.txt")
    tags = [(row["line"], row["key"]) for row in csv.DictReader(result.out.splitlines()) if row["key"]]
    assert tags == [("1", key(word, 0)), ("3", key(word, 1))] and "WordNet lacks them: 'river'" in result.err
    assert "no entry" in refusal("disambiguate", "py:made_up.Oracle", "a boat", "--word", "boat")


def test_f1_agrees_with_the_standard_scorer(real_data):
    items, figures = read_instances(next((real_data / "wsd").rglob("ALL.data.xml"))), []
    for path in (real_data / "wsd" / "reference_answers").iterdir():
        answers = read_keys(path)
        credits = credits_of([answers.get(item.id, [""])[0] for item in items], items)
        figures.append(round(100 * F1.value(credits, credits), 1))
    assert len(items) == 7253 and sorted(figures) == [65.2, 76.9]


def test_spearman_agrees_with_raw_cs_own_figure(real_data):
    path = real_data / "raw_c" / "raw-c.csv"
    distances = [-float(row["distance_bert"]) for row in csv.DictReader(path.read_text("utf-8").splitlines())]
    assert round(SPEARMAN.value(distances, read_rated(path, "table").ratings), 3) == 0.578


def test_all_of_semcor_is_read(real_data):
    paths = Paths(str(real_data), None, True)
    assert len(load_tagged(paths, load_wordnet(paths))) == 226_036  # As Raganato et al. (2017) count them.
