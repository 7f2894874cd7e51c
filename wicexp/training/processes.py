"""Call a function in a separate process.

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
from typing import TypeVar

import cloudpickle

from wicexp.components import user_modules
from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import start_logging

Result = TypeVar("Result")

_TIME_WARNINGS = tuple(getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name))
"""The signals with which SLURM warns that a job's time is ending. Windows has neither."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, *_TIME_WARNINGS)
RESUME_ADVICE = (
    "It may have run out of memory. Repeat the command with the same run_dir to resume from the last checkpoint."
)
_SET_BY_LIGHTNING = ("LOCAL_RANK", "NODE_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
_STDIN = 0

# The files through which the two processes talk. Both are pickled dictionaries.
_CALL_FILE = "call"
_OUTCOME_FILE = "outcome"


def run_in_subprocess(
    what: str, function: Callable[..., Result], *arguments: object, is_new_group: bool = False
) -> Result:
    """Call the function in a new process, which may start ranks. Return rank 0's result, or raise its error.

    `what` names the work in messages. With `is_new_group`, the ranks of an earlier training are forgotten.
    """
    try:
        pickled_call = cloudpickle.dumps((function, arguments))
    except (pickle.PicklingError, TypeError) as error:
        raise WicexpError(f"{what} runs in other processes, so its components must be picklable: {error}.") from error
    call = {
        "import_path": [str(folder) for folder in sys.path],
        "config_folders": user_modules.config_folders(),
        "log_level": logging.getLogger("wicexp").getEffectiveLevel(),
        "pickled_call": pickled_call,  # Pickled separately, since unpickling may need the user's modules.
    }
    outcome = {}
    with tempfile.TemporaryDirectory(prefix="wicexp-") as folder:
        Path(folder, _CALL_FILE).write_bytes(pickle.dumps(call))
        command = [sys.executable, "-m", __name__, folder]
        exit_code, signals = _run_and_forward_signals(command, _environment(is_new_group=is_new_group))
        if Path(folder, _OUTCOME_FILE).exists():
            outcome = pickle.loads(Path(folder, _OUTCOME_FILE).read_bytes())

    is_time_running_out = bool(signals) and signals[0] in _TIME_WARNINGS
    if is_time_running_out:
        handler = signal.getsignal(signals[0])
        if callable(handler):
            handler(signals[0], None)  # Now that the run has saved, submitit may queue the job again.
    if "error" in outcome:
        raise outcome["error"]
    if signals:
        raise Interrupted("Stopped. Repeat the command with the same run_dir to resume.", signals[0])
    if exit_code < 0:
        raise WicexpError(f"{what} was killed, or one of its ranks has died. {RESUME_ADVICE}")
    if exit_code or "result" not in outcome:
        raise WicexpError(f"{what} ended with exit code {exit_code}.")
    return outcome["result"]


def _environment(*, is_new_group: bool) -> dict[str, str]:
    """Return the environment variables of the new process."""
    environment = dict(os.environ)
    if is_new_group:
        for name in _SET_BY_LIGHTNING:
            environment.pop(name, None)
    # The process must import this very wicexp, even from a checkout that is not installed.
    environment["PYTHONSAFEPATH"] = "1"
    root = Path(__file__).resolve().parents[2]
    is_checkout = (root / "conf").is_dir()
    if is_checkout:
        earlier = environment.get("PYTHONPATH")
        environment["PYTHONPATH"] = f"{root}{os.pathsep}{earlier}" if earlier else str(root)
    return environment


def _run_and_forward_signals(command: list[str], environment: dict[str, str]) -> tuple[int, list[int]]:
    """Return the command's exit code, and the signals that asked it to save and stop meanwhile."""
    signals: list[int] = []
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE) as process:

        def forward(number: int, frame: object) -> None:
            signals.append(number)
            process.send_signal(number)

        earlier_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                earlier_handlers[number] = signal.signal(number, forward)
        try:
            return process.wait(), signals
        finally:
            for number, handler in earlier_handlers.items():
                signal.signal(number, handler)


def _stop_with_the_caller() -> None:
    """Stop this process when its standard input closes. That happens when the calling process dies."""
    os.read(_STDIN, 1)  # The caller never writes, so this blocks until the pipe closes.
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(folder: Path) -> None:
    """Make the call that `run_in_subprocess` has left in the folder. Every rank runs this."""
    call = pickle.loads((folder / _CALL_FILE).read_bytes())
    sys.path[:] = call["import_path"]
    user_modules.start_job(call["config_folders"])
    # Under torchrun each rank has a separate caller. Otherwise Lightning has started the ranks above 0.
    answers_the_caller = int(os.environ.get("LOCAL_RANK", 0)) == 0 or "TORCHELASTIC_RUN_ID" in os.environ
    start_logging(call["log_level"] if answers_the_caller else logging.ERROR)
    threading.Thread(target=_stop_with_the_caller, daemon=True).start()
    function, arguments = pickle.loads(call["pickled_call"])
    try:
        result = function(*arguments)
    except KeyboardInterrupt:
        _exit_with(Interrupted("Stopped.", signal.SIGINT), folder)
    except WicexpError as error:
        _exit_with(error, folder)
    else:
        if answers_the_caller:
            _write_outcome({"result": result}, folder)


def _exit_with(error: WicexpError, folder: Path) -> None:
    _write_outcome({"error": error}, folder)
    sys.exit(error.exit_code)


def _write_outcome(outcome: dict[str, object], folder: Path) -> None:
    draft = folder / f"{_OUTCOME_FILE}-{os.getpid()}"  # Several ranks may fail at once.
    draft.write_bytes(pickle.dumps(outcome))
    draft.replace(folder / _OUTCOME_FILE)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
