"""A user's own data sets and tasks."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from support.running import EXAMPLES, QUIET, refusal, results, succeed, table

import wicexp
from wicexp.errors import WicexpError


@pytest.fixture
def on_ratings(trained, _examples_at_hand):
    """The command that scores the example's kind of task, from a copy of its folder."""
    shutil.copytree(EXAMPLES / "ratings", "ratings")
    return ["evaluate", "--config-dir", "ratings", f"model_dir={trained}", "task=ratings", *QUIET]


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_new_data_set_is_one_file(trained):
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    command = ["evaluate", f"model_dir={trained}", "state=hidden", "similarity=[dot,cosine]", *QUIET]
    out = succeed(*command, "task=my_pairs", "--config-dir", "examples", "run_dir=run").out
    assert "My model-labelled pairs" in out
    assert {row["task"] for row in results("run")} == {"my_pairs"}
    succeed(*command, "task=pairs", "task.path=examples/my_pairs.csv", "task.folds=3", "run_dir=plain")
    assert [row["metrics"] for row in results("run")] == [row["metrics"] for row in results("plain")]


def test_a_new_kind_of_task_is_measured_by_its_metric_with_an_interval(on_ratings):
    assert "Rated pairs: spearman" in succeed(*on_ratings, "run_dir=run").out
    answers = table("run/predictions/test.csv")
    scores = [float(row["score"]) for row in answers]
    ratings = [float(row["label"]) for row in answers]
    expected = spearmanr(scores, ratings).statistic
    first = results("run")[0]
    assert first["chosen"]
    assert first["metrics"]["test/spearman"] == pytest.approx(expected)
    assert first["metrics"]["test/spearman_low"] < expected < first["metrics"]["test/spearman_high"]


def test_a_new_kind_of_task_refuses_keys_that_it_does_not_take(on_ratings):
    assert "RatedPairs does not take it" in refusal(*on_ratings, "task.colour=red")
    assert "has no key test" in refusal(*on_ratings, "task=[ratings,sample_pairs]", "task.test=false")


def test_the_report_of_a_new_kind_of_task_needs_none_of_its_code(on_ratings):
    succeed(*on_ratings, "state=hidden", "run_dir=run")
    shutil.rmtree("ratings")
    del sys.modules["rated_pairs"]
    out = succeed("report", "run").out
    assert "Paired bootstrap" in out
    assert "accuracy" not in out
    assert "nothing was selected" in out
    assert "against its rating" in Path("run/report.html").read_text()
    assert Path("run/report/ratings-spearman.png").exists()


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_task_object_is_selected_on_dev_by_its_own_metric_and_direction(trained):
    class Errors(wicexp.Task):
        metric = wicexp.Metric("error", lambda scores, labels: abs(scores - labels).mean(), higher_is_better=False)

        def run(self, encoder):
            labels = np.arange(30.0)
            systems = [
                wicexp.Scores({"control": "zero"}, {"dev": 0 * labels, "test": 0 * labels}),
                wicexp.Scores({"state": "far"}, {"dev": labels + 3, "test": labels}),
                wicexp.Scores({"state": "near"}, {"dev": labels + 1, "test": labels + 2}),
            ]
            return self.outcome({"dev": wicexp.Items(labels), "test": wicexp.Items(labels)}, systems)

    evaluated = wicexp.evaluate(trained, Errors(), logger=None, run_dir="run")
    assert [record.chosen for record in evaluated.records] == [False, True]
    assert evaluated.dev_metric() == 1
    verdicts = [(row["B"], row["verdict"]) for row in table("run/report/Errors-comparisons.csv")]
    assert verdicts == [("1. far", "B is better"), ("3. zero", "A is better")]


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_task_may_return_plain_metrics(trained):
    class Width(wicexp.Task):
        def run(self, encoder):
            return {"width": encoder.width("hidden")}

    tasks = ["sample_pairs", Width()]
    evaluated = wicexp.evaluate(trained, tasks, logger=None, state="hidden", similarity="dot", run_dir="run")
    assert evaluated.rows()[-1]["test/width"] == 128
    assert float(table("run/report/Width-width.csv")[0]["test"]) == 128


def test_an_object_that_is_no_task_is_told_to_subclass(trained):
    class Width:
        def run(self, encoder):
            return {"width": encoder.width("hidden")}

    with pytest.raises(WicexpError, match=r"Width must be a subclass of wicexp\.Task"):
        wicexp.evaluate(trained, Width(), *QUIET)
