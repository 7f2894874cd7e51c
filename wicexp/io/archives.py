"""Zip files: a limit on what they unpack to, and reading one that holds a single file."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.streams import open_bytes

LARGEST_UNPACKED = 2_000_000_000
"""In bytes, for a workbook or a benchmark."""


def refuse_expansion(size: int, path: Path) -> None:
    if size > LARGEST_UNPACKED:
        raise WicexpError(f"{path} unpacks to {size / 1e9:,.1f} GB, and the limit is {LARGEST_UNPACKED / 1e9:g} GB.")


@contextmanager
def open_lone_member(path: Path) -> Iterator[io.BufferedReader]:
    """Like `open_bytes`, but a zip gives the one file in it."""
    with open_bytes(path) as file:
        if not file.peek(4).startswith(b"PK\x03\x04"):
            yield file
            return
        try:
            with zipfile.ZipFile(file) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
                if len(names) != 1:
                    listed = ", ".join(name[:60] for name in names[:10])
                    raise WicexpError(f"{path} holds {len(names):,} files: {listed}. Unpack it, and give one of them.")
                with archive.open(names[0]) as member:
                    yield io.BufferedReader(member, 1 << 20)  # type: ignore[arg-type]
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise WicexpError(f"{path} is a zip file that is damaged, cut short or locked. Copy it again.") from error
