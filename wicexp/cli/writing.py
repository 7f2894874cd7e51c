"""Write a command's output atomically, to files or to streams."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from wicexp.errors import WicexpError
from wicexp.io.drafts import Drafts
from wicexp.io.outputs import is_stream
from wicexp.report.table import csv_text

_ROWS_AT_ONCE = 1000
_STDOUT = Path("-")


@contextmanager
def open_atomic_outputs(*paths: Path | None) -> Iterator[list[BinaryIO]]:
    """Open each path, where None is standard output. Nothing is written unless the block succeeds."""
    # These close from right to left: the files are closed, then renamed, and only then do the streams get anything.
    with ExitStack() as copy_to_streams, Drafts() as drafts, ExitStack() as close_files:
        opened = []
        for given_path in paths:
            path = given_path or _STDOUT
            if path == _STDOUT or is_stream(path):
                opened.append(copy_to_streams.enter_context(_spooled(path)))
            else:
                # A link stays a link, and the file that it points to is replaced.
                target = path.resolve() if path.is_symlink() else path
                opened.append(close_files.enter_context(drafts.open(target)))
        yield opened


def write_outputs(contents: Mapping[Path, bytes]) -> None:
    """Write all of these, or none."""
    with open_atomic_outputs(*contents) as files:
        for file, content in zip(files, contents.values(), strict=True):
            file.write(content)


def check_csv_name(path: Path | None) -> None:
    """Refuse to write CSV under the suffix of another format."""
    if path and path.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl"):
        raise WicexpError(f"The output is CSV, but {path.name} suggests another format. Give a name that ends in .csv.")


def write_csv(path: Path | None, header: list[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Write a table to a file or to standard output, in constant memory."""
    remaining = iter(rows)
    with open_atomic_outputs(path) as (file,):
        file.write(csv_text([header]).encode())
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            file.write(csv_text(batch).encode(errors="replace"))


def csv_bytes(rows: Sequence[Mapping[str, str | float | None]]) -> bytes:
    """Format a table whose header has the keys of the first row."""
    header = list(rows[0])
    cells = [[row[column] for column in header] for row in rows]
    return csv_text([header, *cells]).encode(errors="replace")


@contextmanager
def _spooled(stream: Path) -> Iterator[BinaryIO]:
    """Open a temporary file, which is copied to the stream at the end."""
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        is_stdout = stream in (_STDOUT, Path("/dev/stdout"))
        if not is_stdout:
            with stream.open("wb") as target:
                shutil.copyfileobj(spool, target)
        elif hasattr(sys.stdout, "buffer"):
            shutil.copyfileobj(spool, sys.stdout.buffer)
        else:  # In a notebook, standard output takes only text.
            shutil.copyfileobj(io.TextIOWrapper(spool, "utf-8", newline=""), sys.stdout)
        sys.stdout.flush()
