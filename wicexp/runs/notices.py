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
"""What these log below the level of a warning tells how far a job has come."""


class _FirstTimeOnly(logging.Filter):
    """Drops a notice that is in a file already, and adds any other to it. The file has a JSON string a line."""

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
    """Show no notice twice within the block. Inside another such block, that one's notices count too."""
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
    """Give the file of the notices shown so far, for a job's own process. It is None outside `each_notice_once`."""
    for handler in _handlers():
        for log_filter in handler.filters:
            if isinstance(log_filter, _FirstTimeOnly):
                return log_filter.file
    return None


@contextmanager
def skipping_notices_in(file: Path | None) -> Iterator[None]:
    """Within the block, skip the notices that are in `file`, and add the others to it. With None, skip nothing."""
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
    """List the handlers that wicexp's messages reach. A filter on the logger itself would not see its children's."""
    logger = logging.getLogger("wicexp")
    handlers = list(logger.handlers)
    if logger.propagate:
        handlers += logging.getLogger().handlers
    if not handlers and logging.lastResort:
        handlers.append(logging.lastResort)
    return handlers
