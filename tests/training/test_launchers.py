"""Launchers, by the variables and the signals that they give."""

import os
import signal
import threading
from pathlib import Path

import psutil
import pytest
from support.ranks import free_port
from support.running import TRAIN, ended, results, started, wait_for

import wicexp
from wicexp.errors import Interrupted, WicexpError
from wicexp.training.config import TrainerConfig
from wicexp.training.hardware import Hardware, global_rank
from wicexp.training.launchers import has_launcher

SBATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NTASKS": "2", "SLURM_NNODES": "1", "SLURM_NODEID": "0"}


def srun_task(rank):
    return SBATCH | {"SLURM_STEP_ID": "0", "SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)}


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def has_reached_step_20():
    path = Path("run/metrics.csv")
    return path.exists() and "\n20," in path.read_text()


@pytest.mark.parametrize(
    ("variables", "is_launched", "ranks", "rank"),
    [
        (SBATCH | {"SLURM_PROCID": "0"}, False, 1, 0),
        (SBATCH | {"SLURM_PROCID": "0", "SLURM_STEP_ID": "4294967290"}, False, 1, 0),
        (srun_task(1), True, 2, 1),
    ],
    ids=["sbatch", "salloc", "srun"],
)
def test_only_a_real_job_step_has_started_the_ranks(monkeypatch, variables, is_launched, ranks, rank):
    set_variables(monkeypatch, variables)
    assert has_launcher() == is_launched
    assert Hardware.choose(TrainerConfig(accelerator="cpu")).ranks == ranks
    assert global_rank() == rank


def test_a_number_of_devices_that_contradicts_the_launcher_is_refused(monkeypatch):
    set_variables(monkeypatch, srun_task(1))
    with pytest.raises(WicexpError, match="srun started 2 processes"):
        Hardware.choose(TrainerConfig(accelerator="cpu", devices=3))


@pytest.mark.slow
def test_two_srun_tasks_train_one_model(tiny):
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    command = [*TRAIN, *tiny, "trainer.max_steps=2", "run_dir=run"]
    with (
        started(command, **srun_task(0), **address) as first_task,
        started(command, **srun_task(1), **address) as second_task,
    ):
        first = ended(first_task)
        second = ended(second_task)
    assert (first.code, second.code) == (0, 0), (first, second)
    assert "2 CPU processes" in first.err
    assert results("run")[0]["metrics"]["train/steps"] == 2


@pytest.mark.slow
def test_a_killed_rank_is_one_message(tiny):
    with started([*TRAIN, *tiny, "trainer.devices=2", "trainer.max_steps=100000", "run_dir=run"], **SBATCH) as process:
        wait_for(has_reached_step_20, process)
        ranks = psutil.Process(process.pid).children(recursive=True)
        next(rank for rank in ranks if rank.environ().get("LOCAL_RANK") == "1").kill()
        result = ended(process)
    assert result.code == 1, result.err
    assert "has died" in result.err
    assert "Traceback" not in result.err


@pytest.mark.slow
def test_a_launchers_handler_is_called_once_the_run_has_saved(tiny):
    checkpoints_seen = []
    test_has_ended = threading.Event()

    def warn_of_the_time_limit():
        while not has_reached_step_20():
            if test_has_ended.wait(0.01):
                return
        os.kill(os.getpid(), signal.SIGUSR2)

    earlier = signal.signal(signal.SIGUSR2, lambda *_: checkpoints_seen.extend(Path("run/checkpoints").iterdir()))
    threading.Thread(target=warn_of_the_time_limit).start()
    try:
        with pytest.raises(Interrupted):
            wicexp.train(*tiny, "trainer.devices=[0]", "trainer.max_steps=100000", run_dir="run")
    finally:
        test_has_ended.set()
        signal.signal(signal.SIGUSR2, earlier)
    assert len(checkpoints_seen) == 1
