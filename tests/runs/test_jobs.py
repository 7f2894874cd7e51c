"""The jobs as Python functions, and what they hand a sweeper."""

import json
import math
import subprocess
from importlib import metadata
from pathlib import Path

import hydra
import pandas
import pytest
import torch
from hydra.experimental.callback import Callback
from support.running import QUIET, refusal, results, run, same_weights, succeed, table

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


class Returned(Callback):
    values = []  # noqa: RUF012

    def on_job_end(self, config, job_return, **others):
        self.values.append(job_return.return_value)


def returned(*arguments):
    Returned.values.clear()
    run(*arguments, "-m", f"+hydra.callbacks.returned._target_={__name__}.Returned")
    return Returned.values


def test_train_gives_what_the_command_does_and_prints_nothing(tiny, trained, capsys):
    found = wicexp.train(*tiny, task="sample_pairs", trainer={"max_steps": 30}, run_dir=Path("a run, (ü) ${x}"))
    assert same_weights(found.run_dir, trained) and not capsys.readouterr().out
    frame = pandas.DataFrame(found.rows())
    assert frame["task"].tolist() == ["lm"] + ["sample_pairs"] * 6 and len(found.rows(controls=True)) == 9
    assert frame["test/accuracy"][1:].tolist() == [row["metrics"]["test/accuracy"] for row in results(trained)[1:]]
    assert str(found).split("\n\n")[1] in (trained / "stdout.txt").read_text()
    assert found.model.similarity == wicexp.load(found).similarity == wicexp.load(trained).similarity


def test_evaluate_takes_a_path_a_model_or_an_encoder(trained):
    model, expected = wicexp.load(trained), [row["metrics"] for row in results(trained)[1:]]
    for number, subject in enumerate([trained, model, model.encoder]):
        found = wicexp.evaluate(subject, "sample_pairs", *QUIET, run_dir=str(number))
        assert [record.metrics for record in found.records] == expected
        assert wicexp.load(found).similarity == model.similarity
    assert wicexp.evaluate(model, "sample_pairs", *QUIET, run_dir="1").had_finished
    saved = wicexp.evaluate(model.encoder, "sample_pairs", *QUIET, similarity=model.similarity)
    assert saved.dev_metric() == max(metrics["dev/accuracy"] for metrics in expected)


def test_a_job_runs_inside_a_users_own_hydra_application(trained):
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        assert wicexp.evaluate(trained, "sample_pairs", *QUIET, similarity="dot").records
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}


def test_sweep_gives_each_models_rows_and_keeps_the_others_when_one_fails(trained):
    class Broken(wicexp.Encoder):
        def encode(self, words):
            return [[math.nan]] * len(words)

    with pytest.raises(wicexp.WicexpError, match="Broken returned NaN") as failure:
        wicexp.sweep([trained, Broken()], "sample_pairs", *QUIET, similarity="dot", run_dir="study")
    assert {row["model"] for row in failure.value.results.rows()} == {"bilm_joint_small"}
    assert "untrained" in {record.params["control"] for record in failure.value.results.controls}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stat": "hidden"}, "Did you mean state"),
        ({"task": ["wic", "wc"]}, "task=wc is not valid"),
        ({"seed": "x"}, "seed"),
    ],
)
def test_a_wrong_keyword_is_named(trained, settings, cause):
    with pytest.raises(wicexp.WicexpError, match=cause):
        wicexp.evaluate(trained, **settings)
    assert not Path("runs").exists()


def test_a_hydra_job_returns_its_dev_metric_and_nan_if_it_failed(trained):
    command = ["evaluate", f"model_dir={trained},absent", "task=sample_pairs", *QUIET]
    value, failed = returned(*command, "run_dir=all")
    assert value == max(row["metrics"]["dev/accuracy"] for row in results("all/0")) and math.isnan(failed)
    (winner,) = [row for row in results("all/0") if row["chosen"]]
    assert (
        returned(*command, "run_dir=all", "optimized_metric=train/accuracy")[0] == winner["metrics"]["train/accuracy"]
    )
    assert "Test must steer nothing" in refusal(*command[:1], f"model_dir={trained}", "optimized_metric=test/accuracy")


def test_a_training_without_a_task_returns_its_validation(tiny):
    (value,) = returned("train", *tiny, "trainer.max_steps=2", "run_dir=all")
    assert value == results("all/0")[0]["metrics"]["valid/pseudo_perplexity"]


def test_a_run_records_the_versions_and_the_commit_of_the_working_folder(trained):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "a"], ["rev-parse", "HEAD"]):
        commit = subprocess.run([*git, *command], capture_output=True, text=True, check=True).stdout.strip()
    wicexp.evaluate(trained, "sample_pairs", *QUIET, similarity="dot", run_dir="run")
    versions = json.loads(Path("run/run.json").read_text())["versions"]
    assert (versions["git_commit"], versions["git_dirty"]) == (commit, False)
    assert torch.__version__.startswith(versions["torch"]) and versions["wicexp"] == metadata.version("wicexp")


def test_one_run_takes_several_tasks_and_each_is_as_it_is_alone(trained, corpus_folder):
    data, tasks = SAMPLE_PAIRS / "dev.data.txt", "task=[sample_pairs,pairs,lm]"
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", "logger=none"]
    assert "task.NAME.path" in refusal(*command, tasks, f"task.path={data}")
    several = [
        *command,
        tasks,
        f"task.pairs.path={data}",
        f"task.lm.path={corpus_folder}",
        "task.folds=3",
        "run_dir=all",
    ]
    out = succeed(*several).out
    assert out.count("accuracy in %") == 2 and "pseudo-perplexity" in out and "already finished" in run(*several).out
    succeed(*command, "report=false", "task=pairs", f"task.path={data}", "task.folds=3", "run_dir=alone")
    assert [row for row in results("all") if row["task"] == "pairs"] == results("alone")
    assert [row["task"] for row in results("all") if row["chosen"]] == ["sample_pairs", "pairs"]
    assert table("all/predictions/pairs/dev.csv") == table("alone/predictions/dev.csv")
    assert [len(table(f"all/report/{task}-comparisons.csv")) for task in ("sample_pairs", "pairs")] == [3, 4]
    assert table("all/report/models.csv")[0]["test corpus"] == str(corpus_folder)
    found = wicexp.evaluate(trained, ["sample_pairs", "pairs"], f"task.path={data}", *QUIET, "task.test=false")
    assert {row["task"] for row in found.rows()} == {"sample_pairs", "pairs"} and "test/n" not in found.rows()[0]
    assert "each task once" in refusal(*command, "task=[auto,sample_pairs]")
