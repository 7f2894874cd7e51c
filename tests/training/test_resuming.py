"""Stopping a run and resuming it."""

import signal
from pathlib import Path

import pytest
from support.running import column, results, run, same_weights
from support.training import train

from wicexp.models.bilm.lightning_module import LanguageModel


@pytest.mark.parametrize("setting", ["seed=0", "trainer.accumulate_grad_batches=2", "trainer.precision=16"])
def test_resumed_run_ends_with_the_same_weights(tiny, interrupt_at, setting):
    arguments = [*tiny, setting, "data.max_length=12", "trainer.max_steps=9", "trainer.log_every_n_steps=1"]
    arguments += ["trainer.val_check_interval=4", "trainer.limit_val_batches=1"]
    train(*arguments, "run_dir=whole")
    interrupt_at(5)
    stopped = run("train", *arguments, "run_dir=run")
    assert stopped.code == 143
    assert "saved at step 5" in stopped.err
    assert not Path("run/model").exists()
    assert "from step 5" in train(*arguments, "run_dir=run").err
    assert same_weights("run", "whole")
    assert column("run", "train/loss") == column("whole", "train/loss")


def test_signal_during_the_last_validation_stops_the_run_and_loses_nothing(tiny, monkeypatch):
    arguments = [*tiny, "trainer.max_steps=4", "run_dir=run"]
    with monkeypatch.context() as patch:
        patch.setattr(LanguageModel, "on_validation_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
        assert run("train", *arguments).code == 143
    assert "from step 4" in train(*arguments).err
    assert results("run")[0]["metrics"]["train/steps"] == 4
    assert len(column("run", "train/loss")) == 1


def test_schedule_follows_a_time_limit_and_time_spent_counts(tiny, interrupt_at, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr("wicexp.training.control.monotonic", lambda: next(ticks))
    arguments = [*tiny, "trainer.max_time=00:00:00:40", "trainer.log_every_n_steps=1", "run_dir=run"]
    interrupt_at(25)
    assert run("train", *arguments).code == 143
    assert "from step 25" in train(*arguments).err
    rates = column("run", "train/lr")
    assert column("run", "train/seconds") == list(range(1, 41))
    assert rates[0] < max(rates)
    assert rates[5:] == sorted(rates[5:], reverse=True)
    assert rates[-1] < max(rates) / 10


def test_longer_limit_extends_a_run_with_a_new_schedule(tiny):
    arguments = [*tiny, "trainer.log_every_n_steps=1", "run_dir=run"]
    train(*arguments, "trainer.max_steps=10")
    assert "from step 10" in train(*arguments, "trainer.max_steps=30").err
    rates = column("run", "train/lr")
    assert len(rates) == results("run")[0]["metrics"]["train/steps"] == 30
    assert rates[10] > 5 * rates[9]


def test_the_last_progress_line_shows_the_last_loss(tiny):
    messages = train(*tiny, "trainer.max_steps=4", "trainer.log_every_n_steps=3", "run_dir=run").err
    earlier_loss, last_loss = [f"loss {loss:.2f}" for loss in column("run", "train/loss")]
    (last_line,) = [line for line in messages.splitlines() if line.startswith("Training 100%")]
    assert last_loss in last_line
    assert earlier_loss not in last_line
