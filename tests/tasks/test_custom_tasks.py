"""A user's own data sets and tasks."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from support.running import EXAMPLES, QUIET, refusal, results, succeed, table

import wicexp


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_new_data_set_is_one_file(trained):
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    out = succeed(
        "evaluate", f"model_dir={trained}", "task=my_pairs", *QUIET, "--config-dir", "examples", "run_dir=run"
    ).out
    assert "My model-labelled pairs" in out and {row["task"] for row in results("run")} == {"my_pairs"}
    succeed(
        "evaluate",
        f"model_dir={trained}",
        "task=pairs",
        "task.path=examples/my_pairs.csv",
        "task.folds=3",
        *QUIET,
        "run_dir=plain",
    )
    assert [row["metrics"] for row in results("run")] == [row["metrics"] for row in results("plain")]


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_new_kind_of_task_is_one_folder_and_its_report_needs_none_of_its_code(trained):
    folder = shutil.copytree(EXAMPLES / "ratings", "ratings")
    command = ["evaluate", "--config-dir", folder, f"model_dir={trained}", "task=ratings", *QUIET]
    assert "Rated pairs: spearman" in succeed(*command, "run_dir=run").out
    assert "RatedPairs does not take it" in refusal(*command, "task.colour=red")
    assert "has no key test" in refusal(*command, "task=[ratings,sample_pairs]", "task.test=false")
    first, answers = results("run")[0], table("run/predictions/test.csv")
    expected = spearmanr([float(row["score"]) for row in answers], [float(row["label"]) for row in answers]).statistic
    assert first["chosen"] and first["metrics"]["test/spearman"] == pytest.approx(expected)
    assert first["metrics"]["test/spearman_low"] < expected < first["metrics"]["test/spearman_high"]
    shutil.rmtree(folder)
    del sys.modules["rated_pairs"]
    out = succeed("report", "run").out
    assert "Paired bootstrap" in out and "accuracy" not in out and "nothing was chosen" in out
    assert (
        "against its rating" in Path("run/report.html").read_text() and Path("run/report/ratings-spearman.png").exists()
    )


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_task_object_is_chosen_on_dev_by_its_own_metric_and_direction(trained):
    class Errors(wicexp.Task):
        metric = wicexp.Metric("error", lambda scores, labels: abs(scores - labels).mean(), higher_is_better=False)

        def run(self, encoder):
            labels = np.arange(30.0)
            offsets = {"far": (3, 0), "near": (1, 2)}
            systems = [
                wicexp.Scores({"state": s}, {"dev": labels + d, "test": labels + t}) for s, (d, t) in offsets.items()
            ]
            control = wicexp.Scores({"control": "zero"}, {"dev": 0 * labels, "test": 0 * labels})
            return self.outcome(dict.fromkeys(["dev", "test"], wicexp.Items(labels)), [control, *systems])

    found = wicexp.evaluate(trained, Errors(), logger=None, run_dir="run")
    assert [record.chosen for record in found.records] == [False, True] and found.dev_metric() == 1
    verdicts = [(row["B"], row["verdict"]) for row in table("run/report/Errors-comparisons.csv")]
    assert verdicts == [("1. far", "B is better"), ("3. zero", "A is better")]


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_task_may_return_plain_metrics(trained):
    class Width:
        def run(self, encoder):
            return {"width": encoder.width("hidden")}

    found = wicexp.evaluate(trained, ["sample_pairs", Width()], logger=None, similarity="dot", run_dir="run")
    assert found.rows()[-1]["test/width"] == 128 and float(table("run/report/Width-width.csv")[0]["test"]) == 128
