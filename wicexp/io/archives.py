"""Zip files: a limit on what they unpack to, and reading a zip that holds a single file."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.streams import ZIP_MAGIC, buffered, open_bytes

LARGEST_UNPACKED = 2_000_000_000
"""The most bytes that a workbook or a benchmark may unpack to."""
MACOS_METADATA_FOLDER = "__MACOSX"
"""A folder that macOS adds to zip files. It holds no data."""


def refuse_expansion(size: int, path: Path) -> None:
    """Raise an error if an archive's unpacked `size`, in bytes, is over the limit."""
    if size > LARGEST_UNPACKED:
        raise WicexpError(f"{path} unpacks to {size / 1e9:,.1f} GB, and the limit is {LARGEST_UNPACKED / 1e9:g} GB.")


@contextmanager
def open_lone_member(path: Path) -> Iterator[io.BufferedReader]:
    """Open the only member of a zip file. Any other kind of file is opened with `open_bytes`."""
    with open_bytes(path) as file:
        if not file.peek(len(ZIP_MAGIC)).startswith(ZIP_MAGIC):
            yield file
            return
        try:
            with zipfile.ZipFile(file) as archive:
                file_names = [name for name in archive.namelist() if not name.endswith("/")]
                names = [name for name in file_names if MACOS_METADATA_FOLDER not in name]
                if len(names) != 1:
                    listed = ", ".join(name[:60] for name in names[:10])
                    raise WicexpError(f"{path} holds {len(names):,} files: {listed}. Unpack it, and give one of them.")
                with archive.open(names[0]) as member:
                    yield buffered(member)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise WicexpError(f"{path} is a zip file that is damaged, cut short or locked. Copy it again.") from error
