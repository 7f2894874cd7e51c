"""Stored files and folders: their versions and checksums, and the checks when they are read."""

import hashlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.io.streams import BLOCK_BYTES

Typed = TypeVar("Typed")
_CHECKSUMS = "checksums"
_CHECKSUM_LENGTH = 8


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill, which then replaces `path`. The caller must hold a lock."""
    draft = path.with_name(f".{path.name}.tmp")
    old = path.with_name(f".{path.name}.old")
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
    """Write a UTF-8 file atomically."""
    with atomic_file(path) as file:
        file.write(text.encode())


def write_json(path: Path, version: int, content: dict[str, Any], indent: int | None = 1) -> None:
    """Write a stored JSON file, with its format's `version` and a checksum for each entry."""
    content = {key: value for key, value in content.items() if key not in ("format", _CHECKSUMS)}
    content_as_read_back = json.loads(json.dumps(content))  # JSON turns tuples into lists, and keys into strings.
    checksums = {"format": version, **_checksums(content_as_read_back)}
    stored = {"format": version, **content, _CHECKSUMS: checksums}
    write_text(path, json.dumps(stored, indent=indent) + "\n")


def read_json(path: Path, version: int, check: Callable[[dict[str, Any]], object] | None = None) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format up to `version`. The first release wrote no checksums.

    `check` is called on the content before the checksums are verified, since its error is more specific.
    """
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format"] > version
        stored_checksums = dict(content.pop(_CHECKSUMS, {}))
    except OSError as error:
        raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise WicexpError(f"{path} is damaged or cut short, or wicexp did not write it.") from error
    if is_newer:
        raise WicexpError(f"{path} has format {content['format']}; this wicexp reads up to {version}. Upgrade wicexp.")
    if check:
        check(content)
    # The checksums record the format that they were computed for, and are ignored if the file has another format.
    checksums_format = stored_checksums.pop("format", None)
    if checksums_format == content["format"]:
        actual_checksums = _checksums(content)
        keys = [*stored_checksums, *actual_checksums]
        changed = [key for key in keys if stored_checksums.get(key) != actual_checksums.get(key)]
        if changed:
            raise WicexpError(
                f"{path} is damaged: its entry {changed[0]!r:.40} has changed since it was written. "
                f'Copy it again or, if you edited it yourself, delete its entry "{_CHECKSUMS}".'
            )
    return content


def _checksums(content: dict[str, Any]) -> dict[str, str]:
    checksums = {}
    for key, value in content.items():
        if key != "format":
            text = json.dumps(value, sort_keys=True)
            checksums[key] = f"{zlib.crc32(text.encode()):08x}"
    return checksums


def typed(value: object, kind: type[Typed], path: Path, entry: str = "") -> Typed:
    """Check stored values against a dataclass or an annotation, and convert them to that type."""
    import msgspec

    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, RecursionError) as error:
        # msgspec writes places as `$.key`, where $ is the value that it was given.
        cause = str(error).replace("`", "").replace("$", entry).replace("at .", "at ")
        raise WicexpError(f"{path} is damaged: {cause[:200]}.") from error


def checksum(path: Path, size: int | None = None) -> str:
    """Compute the CRC-32 of a file, or of its first `size` bytes. This is a fast check for damage."""
    value = 0
    try:
        with path.open("rb") as file:
            remaining = path.stat().st_size if size is None else size
            while block := file.read(min(BLOCK_BYTES, remaining)):
                value = zlib.crc32(block, value)
                remaining -= len(block)
    except OSError as error:
        raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    return f"{value:08x}"


def folder_checksums(folder: Path) -> dict[str, str]:
    """Compute the checksum of every file in a folder, by its path within the folder."""
    return {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(folder.rglob("*")) if path.is_file()}


def require_unchanged(folder: Path, checksums: dict[str, str], advice: str) -> None:
    """Raise an error, which ends with `advice`, if a file differs from its entry in `checksums`."""
    for name, expected in checksums.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise WicexpError(f"{folder / name} is missing, cut short or damaged. {advice}")


@contextmanager
def sealed_file(path: Path) -> Iterator[BinaryIO]:
    """Write a cache file as `atomic_file` does, and append the checksum of its content."""
    with atomic_file(path) as file:
        yield file
        file.flush()
        file.write(checksum(Path(file.name)).encode())


def is_sealed(path: Path) -> bool:
    """Check that the file exists, and matches the checksum that `sealed_file` appended."""
    try:
        with path.open("rb") as file:
            # `seek` returns the new position, which is the size of the content before the checksum.
            content_size = file.seek(-_CHECKSUM_LENGTH, os.SEEK_END)
            stored_checksum = file.read()
            return stored_checksum == checksum(path, content_size).encode()
    except OSError:
        return False


def is_whole_zip(path: Path) -> bool:
    """Check that a zip file has members, and that each member matches its checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError):
        return False
