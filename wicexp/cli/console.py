"""How a command talks: results on stdout, all else on stderr, and one short message for a user's mistake."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import escape_control_characters, start_logging


def show_error(error: WicexpError) -> None:
    print(
        escape_control_characters(str(error) if isinstance(error, Interrupted) else f"Error: {error}"), file=sys.stderr
    )


def show_results(job: Callable[[], Any]) -> None:
    """Run a job and print its tables. A sweep in which some jobs fail still shows the others."""
    try:
        _print(job())
    except WicexpError as error:
        _print(getattr(error, "results", None))
        raise


def _print(results: Any) -> None:
    if results is not None:
        saved = "This run had already finished. It is saved in" if results.had_finished else "Saved in"
        page = f". The report is {results.page}" if results.page else ""
        print(escape_control_characters(f"\n{results}\n\n{saved} {results.run_dir}{page}"), flush=True)


@contextmanager
def console() -> Iterator[None]:
    start_logging()
    try:
        if sys.stdout is None:
            raise WicexpError("The output cannot be written: standard output is closed.")
        with _cleaning_up_on_sigterm():
            yield
        sys.stdout.flush()
    except WicexpError as error:
        show_error(error)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # The reader has gone, as after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + getattr(signal, "SIGPIPE", 13))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python would try to write the rest as it exits.
        show_error(WicexpError(f"The output cannot be written: {error.strerror}."))
        sys.exit(1)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Python would die on the spot, and leave its drafts and temporary folders behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    process = os.getpid()

    def unwind(number: int, frame: object) -> None:
        if os.getpid() != process:  # A forked worker owns none of those files.
            os._exit(128 + number)
        sys.exit(128 + number)

    previous = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
