"""Call a function in a process of its own.

Lightning starts ranks by repeating the command line. A user's script, or a sweep, would then run whole on each rank.
So the ranks repeat `python -m wicexp.training.processes FOLDER` instead, which makes just the one call.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import start_logging

Result = TypeVar("Result")

_WARNINGS = tuple(getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name))
"""SLURM warns of the end of a job's time with one of these. Windows has neither."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, *_WARNINGS)
TO_GO_ON = "It may have run out of memory. Repeat the command with the same run_dir to go on from the last checkpoint."
_SET_BY_LIGHTNING = ("LOCAL_RANK", "NODE_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


def run_in_subprocess(
    what: str, function: Callable[..., Result], *arguments: Any, is_new_group: bool = False
) -> Result:
    """Give rank 0's result or raise its error. With `is_new_group`, an earlier training's ranks are forgotten."""
    try:
        call = cloudpickle.dumps((function, arguments))
    except (pickle.PicklingError, TypeError) as error:
        raise WicexpError(f"{what} runs in other processes, so its parts must be picklable: {error}.") from error
    # The process imports this very wicexp, even from a checkout that isn't installed.
    environment = {key: value for key, value in os.environ.items() if not (is_new_group and key in _SET_BY_LIGHTNING)}
    root, environment["PYTHONSAFEPATH"] = Path(__file__).resolve().parents[2], "1"
    if (root / "conf").is_dir():
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(prefix="wicexp-") as folder:
        level = logging.getLogger("wicexp").getEffectiveLevel()
        Path(folder, "call").write_bytes(pickle.dumps((list(map(str, sys.path)), level, call)))
        code, received = _wait([sys.executable, "-m", __name__, folder], environment)
        outcome = pickle.loads(path.read_bytes()) if (path := Path(folder, "outcome")).exists() else None
    for number in received[:1]:
        if number in _WARNINGS and callable(handler := signal.getsignal(number)):
            handler(number, None)  # Now that the run has saved, submitit may queue the job again.
    if isinstance(outcome, WicexpError):
        raise outcome
    if received:
        raise Interrupted("Stopped. Repeat the command with the same run_dir to go on.", received[0])
    if code < 0:
        raise WicexpError(f"{what} was killed, or one of its ranks has died. {TO_GO_ON}")
    if code or outcome is None:
        raise WicexpError(f"{what} ended with exit code {code}.")
    return outcome[0]


def _wait(command: list[str], environment: dict[str, str]) -> tuple[int, list[int]]:
    """Pass on the signals that ask a run to save."""
    received: list[int] = []
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE) as process:

        def forward(number: int, frame: object) -> None:
            received.append(number)
            process.send_signal(number)

        is_main = threading.current_thread() is threading.main_thread()
        handlers = {number: signal.signal(number, forward) for number in STOP_SIGNALS if is_main}
        try:
            return process.wait(), received
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _stop_with_the_caller() -> None:
    """The caller holds standard input open for as long as it lives."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(folder: Path) -> None:
    sys.path[:], level, call = pickle.loads((folder / "call").read_bytes())
    is_first = not int(os.environ.get("LOCAL_RANK", 0)) or "TORCHELASTIC_RUN_ID" in os.environ
    start_logging(level if is_first else logging.ERROR)
    threading.Thread(target=_stop_with_the_caller, daemon=True).start()
    function, arguments = pickle.loads(call)
    outcome: Any
    try:
        outcome = (function(*arguments),)
    except KeyboardInterrupt:
        outcome = Interrupted("Stopped.", signal.SIGINT)
    except WicexpError as error:
        outcome = error
    if is_first or isinstance(outcome, WicexpError):
        (draft := folder / f"outcome-{os.getpid()}").write_bytes(pickle.dumps(outcome))
        draft.replace(folder / "outcome")
    sys.exit(getattr(outcome, "exit_code", 0))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
