"""No pair is both fitted and scored, and a file's order changes nothing."""

import random
from pathlib import Path

import pytest
from support.made_up import Noise
from support.random_pairs import chosen, random_pairs, task_info, write_pairs
from support.running import QUIET, succeed

import wicexp
from wicexp.errors import WicexpError


def test_a_saved_similarity_is_not_scored_on_the_pairs_that_it_was_fitted_on(trained):
    old, new = random_pairs(0, 40), random_pairs(1, 30)
    for name, rows in (("old", old), ("mixed", old[:25] + new)):
        write_pairs(f"{name}.csv", rows)
    wicexp.evaluate(trained, "pairs", "task.path=old.csv", *QUIET, run_dir="fitted")
    with pytest.raises(WicexpError, match="fitted on all the pairs"):
        wicexp.evaluate("fitted", "pairs", "task.path=old.csv", *QUIET, similarity="saved")
    found = wicexp.evaluate("fitted", "pairs", "task.path=mixed.csv", *QUIET, similarity="saved", run_dir="run")
    assert chosen(found).metrics["dev/n"] == 30 and "was fitted on: 25" in str(found)
    scored = succeed("score", "fitted", "mixed.csv")
    assert "Accuracy on the 30 labelled" in scored.err and len(scored.out.splitlines()) == 1 + 55


def test_a_table_with_a_row_for_each_rater_counts_each_pair_once_with_its_commoner_label():
    rows = random_pairs(0, 30)
    dissent = [f"{row.rpartition(',')[0]},{row.endswith('False')}" for row in rows]
    write_pairs("once.csv", rows[1:])
    write_pairs("raters.csv", dissent + rows * 2 + dissent[:1])
    once, raters = (
        wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", *QUIET, run_dir=name) for name in ("once", "raters")
    )
    assert chosen(raters).metrics == chosen(once).metrics
    assert sum(task_info("raters", "pairs")["left_out"].values()) == 91 - 29


def test_a_dev_file_without_a_test_file_does_not_report_its_own_selection():
    write_pairs("mine/train.csv", random_pairs(0))
    write_pairs("mine/dev.csv", random_pairs(1))
    assert chosen(wicexp.evaluate(Noise(), "pairs", "task.path=mine", *QUIET)).is_nested


def test_the_order_of_a_files_rows_changes_no_figure():
    rows, figures = random_pairs(2), []
    for name in ("first", "shuffled"):
        write_pairs(f"{name}.csv", rows)
        found = wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", *QUIET)
        figures.append([(record.params, record.metrics) for record in found.records])
        random.Random(0).shuffle(rows)
    assert figures[0] == figures[1]


@pytest.mark.parametrize("reads_test", [True, False])
def test_training_pairs_that_are_in_dev_or_test_are_dropped_and_counted(reads_test):
    rows = random_pairs(0, 160)
    for split, part in (("train", rows), ("dev", rows[:40]), ("test", rows[30:90])):
        write_pairs(f"mine/{split}.csv", part)
    found = wicexp.evaluate(Noise(), "pairs", "task.path=mine", f"task.test={reads_test}", *QUIET, run_dir="run")
    assert (chosen(found).metrics["train/n"], chosen(found).metrics["dev/n"]) == (70, 30)
    assert sorted(task_info("run", "pairs")["left_out"].values()) == [10, 90]
    assert "training pairs that are also in dev or test: 90" in str(found)


def test_a_test_split_that_is_all_of_train_is_refused():
    for split in ("train", "dev", "test"):
        write_pairs(f"mine/{split}.csv", random_pairs(0))
    with pytest.raises(WicexpError, match="besides the 100 that are also in dev or test"):
        wicexp.evaluate(Noise(), "pairs", "task.path=mine", *QUIET)


def test_pairs_in_two_splits_and_a_dev_of_one_class_are_counted(trained, mine):
    assert "Warning" not in succeed("evaluate", f"model_dir={trained}", *mine).err
    rows = [line.split("\t") for line in Path("mine/train.data.txt").read_text().splitlines()[:60]]
    swapped = [[word, kind, "-".join(places.split("-")[::-1]), b, a] for word, kind, places, a, b in rows]
    Path("mine/test.data.txt").write_text("".join("\t".join(row) + "\n" for row in swapped))
    Path("mine/dev.gold.txt").write_text("T\n" * 60)
    warnings = succeed("evaluate", f"model_dir={trained}", *mine).err
    assert (
        "training pairs that are also in dev or test: 60" in warnings
        and "60 pairs with the same sense and 0" in warnings
    )
