"""`wicexp train`: start each training job in a process that suits it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict

from wicexp.commands.compose import CONF, is_multirun, run_jobs
from wicexp.config import TrainConfig
from wicexp.errors import Interrupted, WicexpError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(arguments: list[str]) -> None:
    run_jobs("train", "train", TrainConfig, _start, arguments)


def _start(config: TrainConfig) -> None:
    if is_multirun():
        train_apart(config)
    elif config.trainer.devices != 1 or config.trainer.num_nodes > 1:
        os.execve(sys.executable, _command(config), _environment())
    else:
        from wicexp.commands.job import train

        train(config)


def _command(config: TrainConfig) -> list[str]:
    # Lightning starts ranks by repeating the command line. Ours would give each rank a run_dir of its own and,
    # under -m, the whole sweep. So they repeat one that holds a single job's finished config.
    return [sys.executable, "-m", "wicexp.commands.job", json.dumps(asdict(config))]


def _environment() -> dict[str, str]:
    """The job imports this very wicexp, even from a checkout that isn't installed, and nothing from its folder."""
    environment = os.environ | {"PYTHONSAFEPATH": "1"}
    if (CONF.parent / "wicexp").is_dir():
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(CONF.parent), os.environ.get("PYTHONPATH")]))
    return environment


def train_apart(config: TrainConfig) -> None:
    """As a job of a sweep, in a process of its own."""
    received = []
    with subprocess.Popen(_command(config), env=_environment(), stdout=subprocess.DEVNULL) as job:

        def forward(number: int, frame: object) -> None:
            received.append(number)
            job.send_signal(number)

        handlers = {number: signal.signal(number, forward) for number in _STOP_SIGNALS}
        try:
            code = job.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    if received:
        raise Interrupted("The sweep was stopped. Repeat it with the same run_dir to go on.", received[0])
    if code:
        raise WicexpError(f"The job in {config.run_dir} ended with exit code {code}.")
