"""Write files atomically, alone or in groups. A *draft* is the temporary file that is renamed at the end."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from wicexp.errors import WicexpError


class Drafts:
    """A group of files that replace their earlier versions together.

    Each file is written under a temporary name. The files are renamed only if the `with` block succeeds.
    """

    def __init__(self) -> None:
        self._drafts: dict[Path, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                for path, draft in self._drafts.items():
                    with _explaining_write_errors(path):
                        draft.replace(path)
        finally:
            for draft in self._drafts.values():
                with suppress(OSError):
                    draft.unlink()

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Open the draft of `path` for writing. The draft is synced to disk when the `with` block ends."""
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        self._drafts[path] = draft
        with _explaining_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_drafts(path)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file for writing, and rename it to `path` once it is synced to disk."""
    with Drafts() as drafts, drafts.open(path) as file:
        yield file


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write all of these files. If any file cannot be written, no file is replaced."""
    with Drafts() as drafts:
        for path, content in contents.items():
            with drafts.open(path) as file:
                file.write(content)


@contextmanager
def _explaining_write_errors(path: Path) -> Iterator[None]:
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
