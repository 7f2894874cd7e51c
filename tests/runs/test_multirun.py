"""Hydra's multiruns, launchers and sweepers."""

from pathlib import Path

import pytest
from support.running import ON_SAMPLE, TRAIN, results, run, same_weights, spawn


def test_a_failed_trial_does_not_end_an_optuna_search(trained):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=6",
        "hydra.sweeper.n_jobs=1",
        "hydra.sweeper.sampler.seed=0",
    ]
    search += ["hydra.sweeper.direction=maximize", "similarity=weighted", "state=hidden", "C=interval(-1,1)"]
    result = run("evaluate", "-m", f"model_dir={trained}", *search, *ON_SAMPLE, "run_dir=search")
    assert result.code == 1 and "Not every job finished" in result.err and "won on dev" in result.out
    assert result.err.count("Job ") == 6
    best = Path("search/optimization_results.yaml").read_text()
    assert "best_value: 0." in best and "C: -" not in best


def test_multirun_with_two_ranks_runs_each_job_once(tiny):
    result = spawn([*TRAIN, "-m", *tiny, "seed=1,2", "trainer.devices=2", "trainer.max_steps=2", "hydra.sweep.dir=all"])
    assert result.out.count("tokens read") == 1 and result.err.count("2 CPU processes") == 2
    assert list(Path().iterdir()) == [Path("all")] and not same_weights("all/0", "all/1")


def test_submitit_runs_a_sweep_in_local_mode(tiny):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    spawn([*TRAIN, "-m", *tiny, "seed=1,2", "trainer.max_steps=2", "hydra/launcher=submitit_local", "run_dir=all"])
    assert [results(f"all/{job}")[0]["metrics"]["train/steps"] for job in (0, 1)] == [2, 2]
