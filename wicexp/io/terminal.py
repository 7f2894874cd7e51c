"""Write wicexp's log to the terminal."""

import logging
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    """Escape the control characters that a terminal would act on. Tabs and line feeds are kept."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _ProgressBarSafeHandler(logging.Handler):
    """Writes each message to stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(escape_control_characters(prefix + self.format(record)), file=sys.stderr)


def start_logging(level: int = logging.INFO) -> None:
    """Send wicexp's log to the terminal, in place of any earlier handler."""
    logger = logging.getLogger("wicexp")
    logger.handlers = [_ProgressBarSafeHandler()]
    logger.propagate = False
    logger.setLevel(level)
