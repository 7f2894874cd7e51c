"""Files that appear whole or not at all, and that are checked when they are read."""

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

Typed = TypeVar("Typed")
_CHECKSUMS = "checksums"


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
    content = {key: value for key, value in content.items() if key not in ("format", _CHECKSUMS)}
    checksums = {"format": version} | _checksums(json.loads(json.dumps(content)))
    write_text(path, json.dumps({"format": version, **content, _CHECKSUMS: checksums}, indent=indent) + "\n")


def read_json(path: Path, version: int, check: Callable[[dict[str, Any]], object] | None = None) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format up to `version`. The first release wrote no checksums.

    `check` sees the content before the checksums do, since it can say more about what is wrong.
    """
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer, stored = content["format"] > version, dict(content.pop(_CHECKSUMS, {}))
    except OSError as error:
        raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise WicexpError(f"{path} is damaged or cut short, or wicexp did not write it.") from error
    if is_newer:
        raise WicexpError(f"{path} has format {content['format']}; this wicexp reads up to {version}. Upgrade wicexp.")
    if check:
        check(content)
    if stored.pop("format", None) == content["format"]:
        found = _checksums(content)
        if changed := [key for key in stored | found if stored.get(key) != found.get(key)]:
            raise WicexpError(
                f"{path} is damaged: its entry {changed[0]!r:.40} has changed since it was written. "
                f'Copy it again or, if you edited it yourself, delete its entry "{_CHECKSUMS}".'
            )
    return content


def _checksums(content: dict[str, Any]) -> dict[str, Any]:
    entries = ((key, json.dumps(value, sort_keys=True)) for key, value in content.items() if key != "format")
    return {key: f"{zlib.crc32(text.encode()):08x}" for key, text in entries}


def typed(value: Any, kind: type[Typed], path: Path, entry: str = "") -> Typed:
    """Check stored values against a dataclass or an annotation, and convert them to it."""
    import msgspec

    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, RecursionError) as error:
        cause = str(error).replace("`", "").replace("$", entry).replace("at .", "at ")
        raise WicexpError(f"{path} is damaged: {cause[:200]}.") from error


def checksum(path: Path, size: int | None = None) -> str:
    """The CRC-32 of a file, or of its first `size` bytes. It finds damage, at the speed of the disk."""
    value = 0
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20 if size is None else min(1 << 20, size - file.tell())):
                value = zlib.crc32(block, value)
    except OSError as error:
        raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
    return f"{value:08x}"


def folder_checksums(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(folder.rglob("*")) if path.is_file()}


def require_unchanged(folder: Path, checksums: dict[str, str], advice: str) -> None:
    for name, expected in checksums.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise WicexpError(f"{folder / name} is missing, cut short or damaged. {advice}")


@contextmanager
def sealed_file(path: Path) -> Iterator[BinaryIO]:
    """An `atomic_file` for the cache, which ends with the checksum of the rest."""
    with atomic_file(path) as file:
        yield file
        file.flush()
        file.write(checksum(Path(file.name)).encode())


def is_sealed(path: Path) -> bool:
    """Whether the file is there, and is as `sealed_file` wrote it."""
    try:
        with path.open("rb") as file:
            size = file.seek(-8, os.SEEK_END)
            return file.read() == checksum(path, size).encode()
    except OSError:
        return False


def is_whole_zip(path: Path) -> bool:
    """Reading its members checks their checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError):
        return False
