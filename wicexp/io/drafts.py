"""Files that appear whole or not at all, alone or together with their related files."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from wicexp.errors import WicexpError


class Drafts:
    """A group of files that replace their earlier versions together.

    Each is written under a temporary name. All are renamed when the `with` block succeeds, and otherwise none.
    """

    def __init__(self) -> None:
        self._drafts: dict[Path, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                for path, draft in self._drafts.items():
                    with _writing(path):
                        draft.replace(path)
        finally:
            for draft in self._drafts.values():
                with suppress(OSError):
                    draft.unlink()

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Open the draft of `path`, which is safely on disk once this block ends."""
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        self._drafts[path] = draft
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_drafts(path)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there once it is safely on disk."""
    with Drafts() as drafts, drafts.open(path) as file:
        yield file


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace all of these files or, if one cannot be written, none."""
    with Drafts() as drafts:
        for path, content in contents.items():
            with drafts.open(path) as file:
                file.write(content)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn an OSError into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise WicexpError(f"Cannot write {path}: {error.strerror or error}.") from error


def _remove_abandoned_drafts(path: Path) -> None:
    """Delete the drafts of `path` that killed processes left behind."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        import psutil

        process_id = draft.name.removeprefix(f".{path.name}.").removesuffix(".tmp")
        is_process_id = process_id.isdecimal() and len(process_id) < 10  # A longer number would overflow in psutil.
        if is_process_id and not psutil.pid_exists(int(process_id)):
            with suppress(OSError):
                draft.unlink()
