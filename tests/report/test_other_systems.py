"""Another system's predictions in a report."""

import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from support.running import EXAMPLES, QUIET, refusal, results, succeed, table

import wicexp
from wicexp.data.text.uses import Split
from wicexp.report.thresholds import margins
from wicexp.results.stored_runs import load_runs
from wicexp.tasks.pairs.folds import lemma_folds

pytestmark = pytest.mark.usefixtures("_without_rendering")


def write(name, rows, header="id,score"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


@pytest.fixture
def gold(trained):
    return {row["id"]: row["label"] == "true" for row in table(trained / "predictions/test.csv")}


def test_they_join_the_table_and_the_paired_tests_in_any_order(trained, gold):
    rows = [(item, "true" if label != (int(item) <= 6) else "false") for item, label in gold.items()]
    write("rival.csv", random.Random(0).sample(rows, len(rows)))
    assert "taken for test" in succeed("report", trained, "--predictions", "Theirs=rival.csv", "-o", "all.html").err
    (row,) = [row for row in table("all/sample_pairs-accuracy.csv") if row["model"] == "Theirs"]
    assert (float(row["test"]), row["dev"], row["#"]) == (90, "", "9")
    ours = np.array([row["same"] == row["label"] for row in table(trained / "predictions/test.csv")])
    wins = ours[:6].sum()
    losses = (~ours[6:]).sum()
    (test,) = [row for row in table("all/sample_pairs-comparisons.csv") if "Theirs" in row["B"]]
    assert float(test["p"]) == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert test["verdict"] == "B is better"


def test_a_runs_own_answers_tie_with_it_on_both_splits(trained):
    rows = [(s, row["id"], row["same"]) for s in ("dev", "test") for row in table(trained / f"predictions/{s}.csv")]
    write("copy.csv", rows, "Split,ID,prediction")
    succeed("report", trained, "copy.csv", "-o", "all.html")
    shown = table("all/sample_pairs-accuracy.csv")
    (selected,) = [row for row in shown if row["won"]]
    (copy,) = [row for row in shown if row["model"] == "copy"]
    assert (copy["dev"], copy["test"]) == (selected["dev"], selected["test"])


def test_raw_scores_need_their_threshold(trained, gold):
    write("cosines.csv", [(item, 0.9 if label else 0.7) for item, label in gold.items()])
    assert "nothing to fit their threshold on" in refusal("report", trained, "cosines.csv")
    assert "100.0 [" in succeed("report", trained, "cosines.csv", "--threshold", "0.8").out


@pytest.mark.parametrize("fitted_on", ["dev", "train"])
def test_a_threshold_is_fitted_on_the_files_dev_or_train_rows(trained, gold, fitted_on):
    dev = {row["id"]: row["label"] == "true" for row in table(trained / "predictions/dev.csv")}
    rows = [
        (split, item, 0.9 if label else 0.7, label)
        for split, labels in ((fitted_on, dev), ("test", gold))
        for item, label in labels.items()
    ]
    rows[0] = (*rows[0][:2], -0.03, False)  # A guess from the range of the scores would now cut at zero.
    write("cosines.csv", rows, "split,id,score,label")
    assert "above 0.8 says yes" in succeed("report", trained, "cosines.csv", "-o", "all.html").err
    assert [row["test"] for row in table("all/sample_pairs-accuracy.csv") if row["model"] == "cosines"] == ["100.0"]


def test_a_file_with_answers_beside_its_probabilities_needs_no_threshold(trained):
    succeed("report", trained, "--predictions", f"copy={trained}/predictions/test.csv", "-o", "all.html")
    rows = table("all/sample_pairs-accuracy.csv")
    assert len({row["test"] for row in rows if row["won"] or row["model"] == "copy"}) == 1


def test_they_are_scored_by_the_tasks_own_metric(trained, my_module):
    evaluated = wicexp.evaluate(trained, "ratings", *QUIET, config_dir=EXAMPLES / "ratings", run_dir="run")
    write("copy.csv", [(row["id"], 10 * float(row["score"])) for row in table("run/predictions/test.csv")])
    wicexp.write_report(evaluated, "all.html", {"copy": "copy.csv"})
    (copy,) = [row for row in table("all/ratings-spearman.csv") if row["model"] == "copy"]
    metrics = results("run")[0]["metrics"]
    assert [float(copy["test"]), float(copy["test low"])] == pytest.approx(
        [metrics["test/spearman"], metrics["test/spearman_low"]]
    )
    assert [float(row["p"]) for row in table("all/ratings-comparisons.csv") if "copy" in row["B"]] == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[1:], "1 are missing, such as '1'"),
        (lambda rows: [(int(item) - 1, score) for item, score in rows], "1 are unknown, such as '0'"),
        (lambda rows: [*rows, rows[0]], "row 62 (id 1): its id has come before"),
        (lambda rows: [("1", "nan"), *rows[1:]], "row 2 (id 1): the score is 'nan'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(trained, gold, change, cause):
    write("rival.csv", change([(item, 1) for item in gold]))
    assert cause in refusal("report", trained, "rival.csv")
    assert not Path("report.html").exists()


def test_a_threshold_fitted_on_dev_is_scored_on_folds_that_keep_each_lemma_apart(trained):
    dev = load_runs(trained)[0].predictions["dev"]
    folds = np.array(lemma_folds(Split(dev.pairs, dev.labels), 5))
    labels = np.array(dev.labels)
    scores = labels + 10.0 * (folds == 0)  # The other folds' threshold says yes to the whole of this one.
    above = margins(Path("theirs.csv"), {"dev": scores.tolist()}, {"dev": dev}, train=None, threshold=None)["dev"]
    assert ((np.array(above) > 0) == (labels | (folds == 0))).all()
