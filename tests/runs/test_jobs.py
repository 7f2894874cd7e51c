"""The jobs as Python functions."""

import inspect
import json
import math
import subprocess
from importlib import metadata
from pathlib import Path

import hydra
import pandas
import pytest
import torch
from support.running import QUIET, results, same_weights

import wicexp

CHEAP = {"state": "hidden", "similarity": "cosine", "logger": None, "report": False}


class Broken(wicexp.Encoder):
    def encode(self, words):
        return [[math.nan]] * len(words)


def test_train_gives_what_the_command_does_and_prints_nothing(tiny, trained, capsys):
    run = wicexp.train(*tiny, task="sample_pairs", trainer={"max_steps": 30}, run_dir=Path("a run, (ü) ${x}"))
    assert same_weights(run.run_dir, trained)
    assert not capsys.readouterr().out
    frame = pandas.DataFrame(run.rows())
    assert frame["task"].tolist() == ["lm"] + ["sample_pairs"] * 6
    assert len(run.rows(controls=True)) == 9
    assert frame["test/accuracy"][1:].tolist() == [row["metrics"]["test/accuracy"] for row in results(trained)[1:]]
    task_table = str(run).split("\n\n")[1]
    assert task_table in (trained / "stdout.txt").read_text()
    assert run.model.similarity == wicexp.load(run).similarity == wicexp.load(trained).similarity


def test_evaluate_takes_a_path_a_model_or_an_encoder(trained):
    model = wicexp.load(trained)
    expected = [row["metrics"] for row in results(trained)[1:]]
    for number, subject in enumerate([trained, model, model.encoder]):
        run = wicexp.evaluate(subject, "sample_pairs", *QUIET, run_dir=str(number))
        assert [record.metrics for record in run.records] == expected
        assert wicexp.load(run).similarity == model.similarity
    assert wicexp.evaluate(model, "sample_pairs", *QUIET, run_dir="1").had_finished


def test_a_fitted_similarity_is_scored_as_it_is(trained):
    model = wicexp.load(trained)
    run = wicexp.evaluate(model.encoder, "sample_pairs", *QUIET, similarity=model.similarity)
    assert run.dev_metric() == max(row["metrics"]["dev/accuracy"] for row in results(trained)[1:])


def test_the_model_and_the_tasks_may_be_keywords_arguments_or_overrides(trained):
    assert not wicexp.evaluate(model=trained, tasks="sample_pairs", run_dir="run", **CHEAP).had_finished
    assert wicexp.evaluate(trained, ["sample_pairs"], run_dir="run", **CHEAP).had_finished
    assert wicexp.evaluate("run_dir=run", trained, "sample_pairs", **CHEAP).had_finished
    assert wicexp.evaluate(f"model_dir={trained}", "task=sample_pairs", "run_dir=run", **CHEAP).had_finished


def test_a_keyword_that_is_left_out_leaves_an_override_in_force(trained):
    run = wicexp.evaluate(trained, "sample_pairs", "state=predictor", "similarity=dot", *QUIET)
    assert [(record.state, record.similarity) for record in run.records] == [("predictor", "dot")]
    assert not (run.run_dir / "wandb").exists()


def test_sweep_takes_its_models_and_tasks_as_keywords(trained):
    study = wicexp.sweep(models=[trained], tasks="sample_pairs", **CHEAP)
    assert "untrained" in {record.control for record in study.controls}


@pytest.mark.parametrize("name", ["train", "evaluate", "sweep", "prepare", "write_report"])
def test_a_jobs_docstring_explains_each_parameter(name):
    job = getattr(wicexp, name)
    for parameter in inspect.signature(job).parameters:
        assert f"{parameter}: " in job.__doc__


def test_results_show_in_a_notebook_with_their_text_escaped(trained):
    class Named(wicexp.Task):
        name = "named"
        title = "<script>alert(1)</script>"

        def run(self, encoder):
            return {"accuracy": 0.625}

    page = wicexp.evaluate(trained, Named(), *QUIET)._repr_html_()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>" not in page
    assert "<table" in page
    assert "62.5" in page


def test_a_job_runs_inside_a_users_own_hydra_application(trained):
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        assert wicexp.evaluate(trained, "sample_pairs", **CHEAP).records
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}


def test_sweep_gives_each_models_rows_and_keeps_the_others_when_one_fails(trained):
    with pytest.raises(wicexp.WicexpError, match="Broken returned NaN") as failure:
        wicexp.sweep([trained, Broken()], "sample_pairs", *QUIET, similarity="dot", run_dir="study")
    others = failure.value.results
    assert {row["model"] for row in others.rows()} == {"bilm_joint_small"}
    assert "untrained" in {record.control for record in others.controls}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stat": "hidden"}, "Did you mean state"),
        ({"task": ["wic", "wc"]}, "task=wc is not valid"),
        ({"seed": "x"}, "seed"),
        ({"tasks": "wic", "task": {"test": False}}, "The tasks are given twice"),
        ({"tasks": "wic", "task": "usim"}, "The tasks are given twice"),
    ],
)
def test_a_wrong_keyword_is_named(trained, settings, cause):
    with pytest.raises(wicexp.WicexpError, match=cause):
        wicexp.evaluate(trained, **settings)
    assert not Path("runs").exists()


def test_a_third_object_among_the_arguments_is_refused(trained):
    with pytest.raises(wicexp.WicexpError, match="come only overrides such as 'seed=1', not 'cosine'"):
        wicexp.evaluate(trained, "sample_pairs", "cosine")


def test_a_run_that_saves_no_model_still_knows_how_its_model_was_trained(trained, corpus_folder):
    run = wicexp.evaluate(trained, "lm", f"task.path={corpus_folder / '0.txt'}", *QUIET)
    assert not (run.run_dir / "model").exists()
    assert [(row["model"], row["model_seed"]) for row in run.rows()] == [("bilm_joint_small", 0)]


def test_a_run_records_the_versions_and_the_commit_of_the_working_folder(trained):
    def git(*arguments):
        options = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *options, *arguments], capture_output=True, text=True, check=True).stdout.strip()

    git("init")
    git("commit", "--allow-empty", "-m", "a")
    wicexp.evaluate(trained, "sample_pairs", run_dir="run", **CHEAP)
    versions = json.loads(Path("run/run.json").read_text())["versions"]
    assert versions["git_commit"] == git("rev-parse", "HEAD")
    assert versions["git_dirty"] is False
    assert torch.__version__.startswith(versions["torch"])
    assert versions["wicexp"] == metadata.version("wicexp")
