"""A cross-validated figure says what new pairs would get."""

import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from support.made_up import Noise, Oracle, sentence, write
from support.random_pairs import WORDS, chosen, random_pairs, write_pairs
from support.running import INPUTS, QUIET, refusal, results, succeed, table
from support.sample_splits import SPLITS, mcl_items

import wicexp
from wicexp.data.pair_files import read_split
from wicexp.similarity.fitted import fit_weights
from wicexp.tasks.context import TaskContext
from wicexp.tasks.pairs.folds import lemma_folds, without_chance_majority


def relabelled(row, label):
    return f"{row.rpartition(',')[0]},{label}"


def folds_of_file(path):
    return lemma_folds(read_split(Path(path), needs_labels=True), 5)


@pytest.mark.long
def test_randomly_labelled_pairs_score_at_chance():
    reported = []
    best_accuracies = []
    for seed in range(20):
        write_pairs("pairs.csv", random_pairs(seed))
        evaluated = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", *QUIET, run_dir=f"runs/{seed}")
        reported.append(chosen(evaluated).metrics)
        best_accuracies.append(max(record.metrics["dev/accuracy"] for record in evaluated.records))
    assert 0.48 <= fmean(metrics["dev/accuracy"] for metrics in reported) <= 0.52
    assert fmean(best_accuracies) > 0.54
    covering = [metrics for metrics in reported if metrics["dev/accuracy_low"] <= 0.5 <= metrics["dev/accuracy_high"]]
    assert len(covering) >= 17


def test_a_sweeper_optimises_the_nested_figure_and_not_the_best_row():
    write_pairs("pairs.csv", random_pairs(1))
    evaluated = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", "similarity=[dot,cosine]", *QUIET)
    assert evaluated.dev_metric() == chosen(evaluated).metrics["dev/accuracy"]
    assert evaluated.dev_metric() < max(record.metrics["dev/accuracy"] for record in evaluated.records)


@pytest.mark.parametrize(("same", "expected"), [(57, [43, 43]), (43, [43, 43]), (70, [70, 30]), (100, [100, 0])])
def test_only_a_majority_that_chance_could_give_is_left_out_of_a_fit(same, expected):
    rows = np.arange(120)
    labels = rows < same
    kept = without_chance_majority(labels, subset=rows < 100, ranks=rows)
    assert [sum(labels[kept]), sum(~labels[kept])] == expected
    assert not kept[100:].any()


def test_a_chance_majority_does_not_raise_the_accuracy_of_a_model_that_knows_nothing():
    write_pairs("pairs.csv", [relabelled(row, number < 58) for number, row in enumerate(random_pairs(0))])
    evaluated = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", "C=0.000001", *QUIET, similarity="weighted")
    # With so small a C, a fit is its intercept alone. One that learned the majority would answer "same" throughout.
    assert chosen(evaluated).metrics["dev/accuracy"] < 0.57


@pytest.mark.parametrize("folds", [2, pytest.param(5, marks=pytest.mark.slow)])
def test_no_label_of_a_fold_affects_that_folds_predictions(monkeypatch, folds):
    def folds_by_row(split, count):
        return [row % count for row in range(len(split.pairs))]

    # Real folds are stratified, so they would move when labels are flipped.
    monkeypatch.setattr("wicexp.tasks.pairs.user_splits.lemma_folds", folds_by_row)
    monkeypatch.setattr("wicexp.tasks.pairs.fitting.lemma_folds", folds_by_row)

    def predict(name, rows):
        write_pairs(f"{name}.csv", rows)
        wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", f"task.folds={folds}", *QUIET, run_dir=name)
        return [row["same"] for row in table(f"{name}/predictions/dev.csv")]

    first_fold = slice(0, None, folds)
    rows = random_pairs(0, 60)
    before = predict("before", rows)
    rows[first_fold] = [relabelled(row, row.endswith("False")) for row in rows[first_fold]]
    after = predict("after", rows)
    assert after[first_fold] == before[first_fold]
    assert after != before


def test_nested_cross_validation_still_finds_what_is_there():
    generator = random.Random(0)
    rows = []
    for word in WORDS * 3:
        senses = [generator.randrange(2), generator.randrange(2)]
        first, second = (sentence(word, sense, generator) for sense in senses)
        rows.append(f"{word},{first},{second},{senses[0] == senses[1]}")
    write_pairs("pairs.csv", rows)
    evaluated = wicexp.evaluate(Oracle(), "pairs", "task.path=pairs.csv", *QUIET)
    assert chosen(evaluated).is_nested
    assert chosen(evaluated).metrics["dev/accuracy"] == 1
    assert "nested" in str(evaluated)


def test_a_pair_and_its_reverse_stay_in_one_fold_whatever_their_forms():
    lines = ["sentence1,sentence2,label"]
    for number, word in enumerate(WORDS):
        singular = f"a <t>{word}</t> {number}"
        plural = f"two <t>{word}s</t> {number}"
        lines += [f"{singular},{plural},{number % 2}", f"{plural},{singular},{number % 2}"]
    write("pairs.csv", lines)
    folds = folds_of_file("pairs.csv")
    assert folds[::2] == folds[1::2]


def test_copies_of_a_pair_in_one_file_stay_in_one_fold():
    rows_of_one_word = [row.replace(row.partition(",")[0], "bank") for row in random_pairs(3, 20)]
    write_pairs("pairs.csv", rows_of_one_word * 5)
    folds = folds_of_file("pairs.csv")
    assert folds == folds[:20] * 5
    assert len(set(folds)) == 5


def test_one_file_is_cross_validated_and_the_saved_similarity_is_fitted_on_all_of_it(trained):
    write("mine.jsonl", [json.dumps(item | {"label": gold["tag"]}) for item, gold in mcl_items("train")])
    settings = ["task=pairs", "task.path=mine.jsonl", "state=predictor", "similarity=weighted", "C=1e4", *QUIET]
    out = succeed("evaluate", f"model_dir={trained}", *settings, "run_dir=run").out
    assert "cross-validated in 5 folds" in out
    metrics = results("run")[0]["metrics"]
    assert metrics["dev/n"] == 180
    assert metrics["train/accuracy"] > 0.9
    assert metrics["dev/accuracy"] < 0.75

    model = wicexp.load("run")
    train = SPLITS["train"]
    vectors = TaskContext().vectors(model.encoder, train.pairs, ["predictor"])["predictor"]
    expected = fit_weights("predictor", 1e4, vectors, np.array(train.labels)).margins(vectors)
    assert np.array_equal(model.similarity.margins(vectors) > 0, expected > 0)
    # The overfitted margins are large. Calibrating them on held-out pairs must shrink them.
    assert model.similarity.platt_slope < 0.25


def test_a_file_without_labels_is_refused(trained):
    settings = ["task=pairs", f"task.path={INPUTS}/pairs/clean.csv", *QUIET]
    assert "has no labels" in refusal("evaluate", f"model_dir={trained}", *settings)
