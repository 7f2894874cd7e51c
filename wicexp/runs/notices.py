"""Show each notice once in a sweep, although its jobs may run in processes of their own.

A notice is a warning, or a message about the data or the model. Errors and progress are shown for every job.
"""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from typing_extensions import override

_PROGRESS_LOGGERS = ("wicexp.cli", "wicexp.runs", "wicexp.training", "wicexp.tasks.classification")
"""The loggers whose INFO messages report a job's progress, and so are not notices."""


class _FirstTimeOnly(logging.Filter):
    """A filter that shows each notice once. It lists the shown notices in a file, with one JSON string per line."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file
        self._last_shown: logging.LogRecord | None = None

    @override
    def filter(self, record: logging.LogRecord) -> bool:
        if not _is_notice(record) or record is self._last_shown:  # Each handler asks about the same record.
            return True
        line = json.dumps(record.getMessage().strip())
        with suppress(OSError):  # It is better to repeat a notice than to end a job over it.
            if line in self.file.read_text("ascii").splitlines():
                return False
            with self.file.open("a", encoding="ascii") as stream:
                stream.write(line + "\n")
        self._last_shown = record
        return True


@contextmanager
def each_notice_once() -> Iterator[None]:
    """Show no notice twice within the block. A nested block shares the outer block's list of notices."""
    if shown_notices_file():
        yield
        return
    with ExitStack() as stack:
        with suppress(OSError):  # Without a folder for temporary files, the notices merely repeat.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="wicexp-"))
            file = Path(folder, "notices")
            file.touch()
            stack.enter_context(skipping_notices_in(file))
        yield


def shown_notices_file() -> Path | None:
    """Give the file of the notices shown so far, to pass to a subprocess, or None outside `each_notice_once`."""
    for handler in _handlers():
        for log_filter in handler.filters:
            if isinstance(log_filter, _FirstTimeOnly):
                return log_filter.file
    return None


@contextmanager
def skipping_notices_in(file: Path | None) -> Iterator[None]:
    """Within the block, skip the notices that are in `file`, and append new notices. With None, skip nothing."""
    if file is None:
        yield
        return
    log_filter = _FirstTimeOnly(file)
    handlers = _handlers()
    for handler in handlers:
        handler.addFilter(log_filter)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(log_filter)


def _is_notice(record: logging.LogRecord) -> bool:
    if not record.name.startswith("wicexp.") or record.levelno > logging.WARNING:
        return False
    return record.levelno == logging.WARNING or not record.name.startswith(_PROGRESS_LOGGERS)


def _handlers() -> list[logging.Handler]:
    """List the handlers that wicexp's messages reach. A logger's filter would miss child loggers' messages."""
    logger = logging.getLogger("wicexp")
    handlers = list(logger.handlers)
    if logger.propagate:
        handlers += logging.getLogger().handlers
    if not handlers and logging.lastResort:
        handlers.append(logging.lastResort)
    return handlers
