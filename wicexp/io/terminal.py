"""The log as a terminal shows it."""

import logging
import sys

from tqdm import tqdm


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


def start_logging(level: int = logging.INFO) -> None:
    logger = logging.getLogger("wicexp")
    logger.handlers, logger.propagate = [_BesideBars()], False
    logger.setLevel(level)
