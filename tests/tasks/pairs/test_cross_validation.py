"""A cross-validated figure says what new pairs would get."""

import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from support.made_up import Noise, Oracle, sentence, write
from support.random_pairs import WORDS, chosen, random_pairs, write_pairs
from support.running import INPUTS, QUIET, refusal, results, run, table
from support.sample_splits import BANKS, SPLITS, mcl_items

import wicexp
from wicexp.data.pair_files import read_split
from wicexp.similarity.fitted import fit_weights
from wicexp.tasks.pairs.folds import lemma_folds, without_chance_majority
from wicexp.tasks.vectors import focus_vectors


def test_randomly_labelled_pairs_score_at_chance():
    reported, best_rows = [], []
    for seed in range(20):
        write_pairs("pairs.csv", random_pairs(seed))
        found = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", *QUIET, run_dir=f"runs/{seed}")
        assert found.dev_metric() == chosen(found).metrics["dev/accuracy"]
        reported.append(chosen(found).metrics)
        best_rows.append(max(record.metrics["dev/accuracy"] for record in found.records))
    assert 0.48 <= fmean(metrics["dev/accuracy"] for metrics in reported) <= 0.52 < 0.54 < fmean(best_rows)
    assert sum(not metrics["dev/accuracy_low"] <= 0.5 <= metrics["dev/accuracy_high"] for metrics in reported) <= 3


@pytest.mark.parametrize(("same", "expected"), [(57, [43, 43]), (43, [43, 43]), (70, [70, 30]), (100, [100, 0])])
def test_only_a_majority_that_chance_could_give_is_left_out_of_a_fit(same, expected):
    labels = np.arange(120) < same
    kept = without_chance_majority(labels, np.arange(120) < 100, np.arange(120))
    assert [sum(labels[kept]), sum(~labels[kept])] == expected and not kept[100:].any()


def test_a_chance_majority_does_not_raise_the_accuracy_of_a_model_that_knows_nothing():
    rows = [f"{row.rpartition(',')[0]},{number < 58}" for number, row in enumerate(random_pairs(0))]
    write_pairs("pairs.csv", rows)
    found = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", "C=0.000001", *QUIET, similarity="weighted")
    # With so small a C, a fit is its intercept alone. One that learned the majority would answer "same" throughout.
    assert chosen(found).metrics["dev/accuracy"] < 0.57


@pytest.mark.parametrize("folds", [2, 5])
def test_no_label_of_a_fold_has_a_part_in_that_folds_answers(monkeypatch, folds):
    monkeypatch.setattr(
        "wicexp.tasks.pairs.user_splits.lemma_folds", lambda split, count: [row % count for row in range(60)]
    )
    monkeypatch.setattr(
        "wicexp.tasks.pairs.fitting.lemma_folds", lambda split, count: [row % 2 for row in range(len(split.pairs))]
    )
    rows = random_pairs(0, 60)
    flipped = [
        f"{row.rpartition(',')[0]},{row.endswith('False')}" if number % folds == 0 else row
        for number, row in enumerate(rows)
    ]
    answers = []
    for name, content in (("first", rows), ("flipped", flipped)):
        write_pairs(f"{name}.csv", content)
        wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", f"task.folds={folds}", *QUIET, run_dir=name)
        answers.append([row["same"] for row in table(f"{name}/predictions/dev.csv")])
    assert answers[0][::folds] == answers[1][::folds] and answers[0] != answers[1]


def test_nested_cross_validation_still_finds_what_is_there():
    chance = random.Random(0)
    senses = [(word, chance.randrange(2), chance.randrange(2)) for word in WORDS * 3]
    write_pairs("pairs.csv", [f"{w},{sentence(w, a, chance)},{sentence(w, b, chance)},{a == b}" for w, a, b in senses])
    found = wicexp.evaluate(Oracle(), "pairs", "task.path=pairs.csv", *QUIET)
    assert chosen(found).is_nested and chosen(found).metrics["dev/accuracy"] == 1 and "nested" in str(found)


def test_a_pair_and_its_reverse_stay_in_one_fold_whatever_their_forms():
    rows = [(f"a <t>{word}</t> {n}", f"two <t>{word}s</t> {n}", n % 2) for n, word in enumerate(WORDS)]
    write("pairs.csv", ["sentence1,sentence2,label", *(f"{a},{b},{y}\n{b},{a},{y}" for a, b, y in rows)])
    folds = lemma_folds(read_split(Path("pairs.csv"), needs_labels=True), 5)
    assert folds[::2] == folds[1::2]


def test_copies_of_a_pair_in_one_file_stay_in_one_fold():
    rows = [row.replace(row.partition(",")[0], "bank") for row in random_pairs(3, 20)]
    write_pairs("pairs.csv", rows * 5)
    folds = lemma_folds(read_split(Path("pairs.csv"), needs_labels=True), 5)
    assert folds == folds[:20] * 5 and len(set(folds)) == 5


def test_few_pairs_are_cross_validated_by_word(trained):
    Path("mine.jsonl").write_text(
        "\n".join(json.dumps(item | {"label": gold["tag"]}) for item, gold in mcl_items("train"))
    )
    arguments = ["evaluate", f"model_dir={trained}", "task=pairs", "task.path=mine.jsonl", *QUIET]
    result = run(*arguments, "state=predictor", "similarity=weighted", "C=1e4", "run_dir=run")
    metrics = results("run")[0]["metrics"]
    assert "cross-validated in 5 folds" in result.out and metrics["dev/n"] == 180
    assert metrics["train/accuracy"] > 0.9 and metrics["dev/accuracy"] < 0.75
    model = wicexp.load("run")
    vectors = focus_vectors(model.encoder, SPLITS["train"].pairs, ["predictor"])["predictor"]
    assert np.array_equal(
        model.similarity.same(vectors),
        fit_weights("predictor", 1e4, vectors, np.array(SPLITS["train"].labels)).same(vectors),
    )
    assert abs(model.compare(*BANKS, "bank").probability - 0.5) < 0.45
    assert "has no labels" in refusal(*arguments, f"task.path={INPUTS}/pairs/clean.csv")
