"""Files that appear whole or not at all, and JSON files with a format version."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from wicexp.errors import WicexpError


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there once it is safely on disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WicexpError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder beside `path`, then put it in the place of whatever was there. The caller holds a lock."""
    draft, old = path.with_name(f".{path.name}.tmp"), path.with_name(f".{path.name}.old")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise WicexpError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def files_digest(paths: Iterable[Path]) -> str:
    """Hash the files' contents in order, ignoring their names."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def write_json(path: Path, version: int, content: dict[str, Any], indent: int | None = 1) -> None:
    write_text(path, json.dumps({"format": version, **content}, indent=indent) + "\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format up to `version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format"] > version
    except OSError as error:
        raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise WicexpError(f"{path} is damaged or cut short, or wicexp did not write it.") from error
    if is_newer:
        raise WicexpError(f"{path} has format {content['format']}; this wicexp reads up to {version}. Upgrade wicexp.")
    return content
