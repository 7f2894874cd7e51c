"""Hydra's multiruns, launchers and sweepers, and what a job hands a sweeper."""

import math
from pathlib import Path

import pytest
from hydra.experimental.callback import Callback
from support.running import ON_SAMPLE, TRAIN, refusal, results, run, same_weights, spawn

import wicexp


class Returned(Callback):
    values = []  # noqa: RUF012

    def on_job_end(self, config, job_return, **others):
        self.values.append(job_return.return_value)


def returned(*arguments, code):
    """What each job of a command with -m hands to Hydra."""
    Returned.values.clear()
    result = run(*arguments, "-m", f"+hydra.callbacks.returned._target_={__name__}.Returned")
    assert result.code == code, result.err
    return Returned.values


def test_a_job_returns_its_dev_metric_and_nan_if_it_failed(trained):
    command = ["evaluate", f"model_dir={trained},absent", "similarity=dot", *ON_SAMPLE, "run_dir=all"]
    figure, figure_of_failure = returned(*command, code=1)
    assert figure == max(row["metrics"]["dev/accuracy"] for row in results("all/0"))
    assert math.isnan(figure_of_failure)

    (selected,) = [row for row in results("all/0") if row["chosen"]]
    named_figure, _ = returned(*command, "optimized_metric=train/accuracy", code=1)
    assert named_figure == selected["metrics"]["train/accuracy"]


def test_a_metric_of_test_cannot_be_optimised(trained):
    assert "Test must steer nothing" in refusal("evaluate", f"model_dir={trained}", "optimized_metric=test/accuracy")


def test_a_training_without_a_task_is_judged_by_its_validation(tiny):
    training = wicexp.train(*tiny, "trainer.max_steps=2")
    assert training.dev_metric() == results(training.run_dir)[0]["metrics"]["valid/pseudo_perplexity"]


@pytest.mark.slow
def test_a_failed_trial_does_not_end_an_optuna_search(trained):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=6",
        "hydra.sweeper.n_jobs=1",
        "hydra.sweeper.sampler.seed=0",
        "hydra.sweeper.direction=maximize",
        "similarity=weighted",
        "state=hidden",
        "C=interval(-1,1)",
    ]
    result = run("evaluate", "-m", f"model_dir={trained}", *search, *ON_SAMPLE, "run_dir=search")
    assert result.code == 1
    assert "Not every job finished" in result.err
    assert "on dev" in " ".join(result.out.split())
    assert result.err.count("Job ") == 6
    best = Path("search/optimization_results.yaml").read_text()
    assert "best_value: 0." in best
    assert "C: -" not in best


@pytest.mark.long
def test_a_grid_with_two_ranks_runs_each_job_once_and_describes_the_corpus_once(tiny):
    grid = ["seed=1,2", "trainer.devices=2", "trainer.max_steps=2", "hydra.sweep.dir=all"]
    result = spawn([*TRAIN, "-m", *tiny, *grid])
    assert result.out.count("Models") == 1
    assert result.err.count("2 CPU processes") == 2
    assert result.err.count(wicexp.prepare(*tiny).summary()) == 1
    assert list(Path().iterdir()) == [Path("all")]
    assert not same_weights("all/0", "all/1")


@pytest.mark.long
def test_submitit_runs_a_sweep_in_local_mode(tiny):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    spawn([*TRAIN, "-m", *tiny, "seed=1,2", "trainer.max_steps=2", "hydra/launcher=submitit_local", "run_dir=all"])
    assert [results(f"all/{job}")[0]["metrics"]["train/steps"] for job in (0, 1)] == [2, 2]
