"""How a command talks: results on stdout, all else on stderr, and one short message for a user's mistake."""

import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from tqdm import tqdm

from wicexp.errors import Interrupted, WicexpError


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def start_logging() -> None:
    logger = logging.getLogger("wicexp")
    logger.handlers, logger.propagate = [_BesideBars()], False
    logger.setLevel(logging.INFO)


def show_error(error: WicexpError) -> None:
    print(error if isinstance(error, Interrupted) else f"Error: {error}", file=sys.stderr)


@contextmanager
def one_of_many(note_failure: Callable[[str], None], has_others: bool = True) -> Iterator[None]:
    """Around a job of a sweep. Its table gives way to the sweep's, and its failure does not end the others."""
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except Exception as error:
        if isinstance(error, Interrupted) or not has_others:
            raise
        if isinstance(error, WicexpError):
            print(f"Failed: {error}", file=sys.stderr)
        else:
            traceback.print_exc()
        note_failure(str(error) if isinstance(error, WicexpError) else repr(error))


@contextmanager
def console() -> Iterator[None]:
    start_logging()
    try:
        yield
    except WicexpError as error:
        show_error(error)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # The reader has gone, as after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
