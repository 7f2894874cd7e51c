"""No pair is both fitted and scored, and a file's order changes nothing."""

import random
from pathlib import Path

import pytest
from support.made_up import Noise, write
from support.random_pairs import chosen, random_pairs, task_info, write_pairs
from support.running import QUIET, succeed

import wicexp
from wicexp.errors import WicexpError


def evaluate_noise(path, *overrides, **settings):
    """Score an encoder that knows nothing. One value of C makes a fifth of the fits that C=auto would."""
    return wicexp.evaluate(Noise(), "pairs", f"task.path={path}", "C=1", *overrides, *QUIET, **settings)


def test_a_saved_similarity_is_not_scored_on_the_pairs_that_it_was_fitted_on(trained):
    old_rows = random_pairs(0, 40)
    write_pairs("old.csv", old_rows)
    write_pairs("mixed.csv", old_rows[:25] + random_pairs(1, 30))
    wicexp.evaluate(trained, "pairs", "task.path=old.csv", "similarity=[dot,cosine]", *QUIET, run_dir="fitted")
    with pytest.raises(WicexpError, match="fitted on all the pairs"):
        wicexp.evaluate("fitted", "pairs", "task.path=old.csv", *QUIET, similarity="saved")

    evaluated = wicexp.evaluate("fitted", "pairs", "task.path=mixed.csv", *QUIET, similarity="saved", run_dir="run")
    assert chosen(evaluated).metrics["dev/n"] == 30
    assert "was fitted on: 25" in str(evaluated)
    scored = succeed("score", "fitted", "mixed.csv")
    assert "Accuracy on the 30 labelled" in scored.err
    assert len(scored.out.splitlines()) == 1 + 55


def test_a_table_with_a_row_for_each_rater_counts_each_pair_once_with_its_commoner_label():
    rows = random_pairs(0, 30)
    dissent = [f"{row.rpartition(',')[0]},{row.endswith('False')}" for row in rows]
    write_pairs("raters.csv", dissent + rows * 2 + dissent[:1])  # The first pair's labels tie.
    write_pairs("once.csv", rows[1:])
    by_raters = evaluate_noise("raters.csv", run_dir="raters")
    assert chosen(by_raters).metrics == chosen(evaluate_noise("once.csv")).metrics
    assert sum(task_info("raters", "pairs")["left_out"].values()) == 91 - 29


def test_a_dev_file_without_a_test_file_does_not_report_its_own_selection():
    write_pairs("mine/train.csv", random_pairs(0))
    write_pairs("mine/dev.csv", random_pairs(1))
    assert chosen(evaluate_noise("mine")).is_nested


def test_a_splits_file_may_have_any_of_its_usual_names():
    write_pairs("mine/Training.csv", random_pairs(0, 50))
    write_pairs("mine/val.csv", random_pairs(1, 30))
    write("mine/test.gold.txt", ["T"])
    splits = wicexp.PairTask(path="mine").load().splits
    assert {name: len(split.pairs) for name, split in splits.items()} == {"train": 50, "dev": 30}


def test_the_order_of_a_files_rows_changes_no_figure():
    rows = random_pairs(2)
    write_pairs("first.csv", rows)
    random.Random(0).shuffle(rows)
    write_pairs("shuffled.csv", rows)
    assert evaluate_noise("shuffled.csv").records == evaluate_noise("first.csv").records


@pytest.mark.parametrize("reads_test", [True, False])
def test_training_pairs_that_are_in_dev_or_test_are_dropped_and_counted(reads_test):
    rows = random_pairs(0, 160)
    write_pairs("mine/train.csv", rows)
    write_pairs("mine/dev.csv", rows[:40])
    write_pairs("mine/test.csv", rows[30:90])
    evaluated = evaluate_noise("mine", f"task.test={reads_test}", run_dir="run")
    assert chosen(evaluated).metrics["train/n"] == 70
    assert chosen(evaluated).metrics["dev/n"] == 30
    assert sorted(task_info("run", "pairs")["left_out"].values()) == [10, 90]
    assert "training pairs that are also in dev or test: 90" in str(evaluated)


def test_a_test_split_that_is_all_of_train_is_refused():
    for split in ("train", "dev", "test"):
        write_pairs(f"mine/{split}.csv", random_pairs(0))
    with pytest.raises(WicexpError, match="besides the 100 that are also in dev or test"):
        evaluate_noise("mine")


def test_reversed_pairs_in_two_splits_and_a_dev_of_one_class_are_warned_of(trained, mine):
    assert "Warning" not in succeed("evaluate", f"model_dir={trained}", *mine).err
    reversed_lines = []
    for line in Path("mine/train.data.txt").read_text().splitlines()[:60]:
        word, part_of_speech, indices, first, second = line.split("\t")
        reversed_indices = "-".join(reversed(indices.split("-")))
        reversed_lines.append("\t".join([word, part_of_speech, reversed_indices, second, first]))
    write("mine/test.data.txt", reversed_lines)
    write("mine/dev.gold.txt", ["T"] * 60)
    warnings = succeed("evaluate", f"model_dir={trained}", *mine).err
    assert "training pairs that are also in dev or test: 60" in warnings
    assert "60 pairs with the same sense and 0" in warnings
