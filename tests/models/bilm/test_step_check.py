"""The check that makes the fast step the default. Here the CPU is given a GPU's default."""

from pathlib import Path

import pytest
import torch
from support import replaying
from support.running import same_weights, succeed

from wicexp.models.bilm.fast import check, choice
from wicexp.models.bilm.fast.step import FastStep
from wicexp.nn.cuda_graphs import CudaGraphs


@pytest.fixture
def command(tiny, monkeypatch):
    monkeypatch.setattr(choice, "is_fast_by_default", lambda device: True)
    monkeypatch.setenv("WICEXP_CACHE", str(Path("cache").resolve()))
    short = ["trainer.max_steps=2", "trainer.limit_val_batches=0", "trainer.precision=32", "data.max_length=15"]
    return ["train", *tiny, *short]


@pytest.fixture
def checks(monkeypatch):
    """Runs each check in this process, to save the child's start-up, and collects them."""
    calls = []

    def run_here(what, function, step_check, **options):
        calls.append(step_check)
        with torch.random.fork_rng():
            return step_check.compare()

    monkeypatch.setattr(check, "run_in_subprocess", run_here)
    return calls


def test_a_step_that_passes_is_the_default_and_is_checked_once_for_each_network(command, checks):
    assert "plain training step" not in succeed(*command, "run_dir=first").err
    succeed(*command, "trainer.kernel=graph", "run_dir=unchecked")
    assert same_weights("first", "unchecked")
    succeed(*command, "optimizer.lr=0.001", "seed=1", "run_dir=second")
    assert len(checks) == 1
    succeed(*command, "model.layers=1", "run_dir=other")
    assert len(checks) == 2


@pytest.mark.parametrize(
    ("plant_fault", "reason"),
    [(replaying.replay_nothing, "its loss is"), (replaying.forget_the_cell_gradient, "it updates network.")],
)
def test_a_wrong_result_gives_the_plain_step_and_the_reason(command, checks, monkeypatch, plant_fault, reason):
    plant_fault(monkeypatch)
    for run_dir in ("checked", "cached"):
        assert f"failed its check: {reason}" in succeed(*command, f"run_dir={run_dir}").err
    assert len(checks) == 1
    monkeypatch.setattr(choice, "is_fast_by_default", lambda device: False)
    succeed(*command, "run_dir=plain")
    assert same_weights("checked", "plain")


def test_a_fault_is_forgotten_after_a_day_and_a_pass_is_not(command, monkeypatch):
    answers = ["its process crashed.", None]
    monkeypatch.setattr(check, "run_in_subprocess", lambda *_, **__: answers.pop(0))
    assert "its process crashed" in succeed(*command, "run_dir=first").err
    monkeypatch.setattr(check, "_SECONDS_TO_REMEMBER_A_FAULT", -1)
    for run_dir in ("second", "third"):
        assert "plain training step" not in succeed(*command, f"run_dir={run_dir}").err


def test_a_full_gpu_is_no_verdict_on_the_step(command, checks, monkeypatch):
    def run_out_of_memory(graphs, function):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the documentation.")

    with monkeypatch.context() as patch:
        patch.setattr(CudaGraphs, "run_and_capture", run_out_of_memory)
        assert "could not be checked: OutOfMemoryError" in succeed(*command, "run_dir=first").err
    assert "plain training step" not in succeed(*command, "run_dir=second").err


@pytest.mark.slow
def test_a_crash_ends_only_the_child_process(command, monkeypatch):
    monkeypatch.setattr(check, "_compare_in_time", replaying.crash_in_a_graph)
    monkeypatch.setattr(FastStep, "add_gradients", lambda *_: pytest.fail("The run took the fast step."))
    assert "failed its check: its process crashed" in succeed(*command, "run_dir=run").err
    assert Path("run/model").is_dir()
