"""Launchers, by the variables and the signals that they give."""

import os
import signal
import socket
import threading
from pathlib import Path

import psutil
import pytest
from support.running import TRAIN, ended, refusal, results, started, wait_for

import wicexp
from wicexp.errors import Interrupted
from wicexp.training.config import TrainerConfig
from wicexp.training.hardware import Hardware, global_rank
from wicexp.training.launchers import has_launcher

BATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NTASKS": "2", "SLURM_NNODES": "1", "SLURM_NODEID": "0"}


def task(rank):
    return BATCH | {"SLURM_STEP_ID": "0", "SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)}


def test_only_a_real_job_step_has_started_the_ranks(monkeypatch):
    def within(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return has_launcher(), Hardware.choose(TrainerConfig(accelerator="cpu")).ranks, global_rank()

    assert within(BATCH | {"SLURM_PROCID": "0"}) == (False, 1, 0)
    assert within({"SLURM_STEP_ID": "4294967290"}) == (False, 1, 0)  # The shell that salloc opens.
    assert within(task(1)) == (True, 2, 1)
    assert "srun started 2 processes" in refusal("train", "trainer.devices=3")


def test_two_srun_tasks_train_one_model(tiny):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    command = [*TRAIN, *tiny, "trainer.max_steps=2", "run_dir=run"]
    with started(command, **task(0), **address) as first, started(command, **task(1), **address) as second:
        outcomes = [ended(first), ended(second)]
    assert [outcome.code for outcome in outcomes] == [0, 0] and "2 CPU processes" in outcomes[0].err, outcomes
    assert results("run")[0]["metrics"]["train/steps"] == 2


def test_a_killed_rank_is_one_message(tiny):
    with started([*TRAIN, *tiny, "trainer.devices=2", "trainer.max_steps=100000", "run_dir=run"], **BATCH) as process:
        wait_for(lambda: Path("run/metrics.csv").exists() and "\n20," in Path("run/metrics.csv").read_text(), process)
        ranks = psutil.Process(process.pid).children(recursive=True)
        next(rank for rank in ranks if rank.environ().get("LOCAL_RANK") == "1").kill()
        result = ended(process)
    assert result.code == 1 and "has died" in result.err and "Traceback" not in result.err, result.err


def test_a_launchers_handler_is_called_once_the_run_has_saved(tiny):
    def warn():
        while not (Path("run/metrics.csv").exists() and "\n20," in Path("run/metrics.csv").read_text()):
            if done.wait(0.01):
                return
        os.kill(os.getpid(), signal.SIGUSR2)

    saved, done = [], threading.Event()
    earlier = signal.signal(signal.SIGUSR2, lambda *_: saved.extend(Path("run/checkpoints").iterdir()))
    threading.Thread(target=warn).start()
    try:
        with pytest.raises(Interrupted):
            wicexp.train(*tiny, "trainer.devices=[0]", "trainer.max_steps=100000", run_dir="run")
    finally:
        done.set()
        signal.signal(signal.SIGUSR2, earlier)
    assert len(saved) == 1
