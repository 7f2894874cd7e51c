"""A command's output: results on stdout, the log on stderr, and one short message for a user's mistake."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import escape_control_characters, start_logging

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)
"""A full disk, a quota, a limit on a file's size, and a closed file."""
_SIGNAL_EXIT_BASE = 128
"""The exit code of a process that a signal ended is this base plus the signal's number."""
_SIGPIPE = getattr(signal, "SIGPIPE", 13)  # Windows has no SIGPIPE.
_STDOUT_DESCRIPTOR = 1


def show_error(error: WicexpError) -> None:
    """Print the message for a user's mistake, or the notice that a signal has stopped the work."""
    message = str(error) if isinstance(error, Interrupted) else f"Error: {error}"
    print(escape_control_characters(message), file=sys.stderr)


@contextmanager
def console() -> Iterator[None]:
    """Run a command with its log on stderr, and turn the expected ways to end into a message and an exit code."""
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
        _discard_output(sys.stdout.fileno())
        sys.exit(_SIGNAL_EXIT_BASE + _SIGPIPE)
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        _discard_output(_STDOUT_DESCRIPTOR)
        show_error(WicexpError(f"The output cannot be written: {error.strerror}."))
        sys.exit(1)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(_SIGNAL_EXIT_BASE + signal.SIGINT)


def _discard_output(descriptor: int) -> None:
    """Redirect a stream to the null device, so that Python's flush at exit does not fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into SystemExit, so that temporary files are removed. By default Python exits without cleanup."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    main_process_id = os.getpid()

    def unwind(signal_number: int, frame: object) -> None:
        exit_code = _SIGNAL_EXIT_BASE + signal_number
        if os.getpid() != main_process_id:  # A forked worker must not remove its parent's files.
            os._exit(exit_code)
        sys.exit(exit_code)

    previous_handler = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
