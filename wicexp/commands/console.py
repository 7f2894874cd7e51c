"""How a command talks: results on stdout, all else on stderr, and one short message for a user's mistake."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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
