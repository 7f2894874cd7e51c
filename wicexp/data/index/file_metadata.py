"""A table of metadata with a row for each file of a corpus."""

import os
from collections.abc import Sequence
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, read_table

_COLUMNS = Columns(
    required=("file",),
    aliases=dict.fromkeys(["filename", "path", "filepath", "id", "name"], "file"),
    keeps_others=True,
)
_MOST_FILES_LISTED = 5


def read_file_metadata(path: Path, files: Sequence[Path]) -> dict[str, dict[str, str]]:
    """Return the fields of each of `files`, by its path. Every file must have a row.

    A row names a file by the end of its path, with or without the file's suffixes.
    """
    fields_by_name: dict[str, dict[str, str]] = {}
    bad_rows = BadRows(path)
    for row in read_table(path, _COLUMNS):
        fields = {column: cell.strip() for column, cell in row.cells.items()}
        name = Path(fields.pop("file", "").replace("\\", "/")).as_posix()
        if row.fault:
            bad_rows.add(row, row.fault)
        elif fields_by_name.setdefault(name, fields) != fields:
            bad_rows.add(row, f"an earlier row says something else about {name}")
    bad_rows.refuse()

    fields_by_file = {}
    missing = []
    for file in files:
        known_names = [name for name in _names_of(file) if name in fields_by_name]
        if known_names:
            fields_by_file[str(file)] = fields_by_name[known_names[0]]
        else:
            missing.append(str(file))
    if missing:
        listed = ", ".join(missing[:_MOST_FILES_LISTED])
        raise WicexpError(f"{path} has no row for {len(missing):,} of the corpus's files, such as {listed}.")
    return fields_by_file


def _names_of(file: Path) -> list[str]:
    """List what a row may call a file, the most exact name first."""
    path = Path(os.path.abspath(file))  # noqa: PTH100 (Links must keep their own names.)
    spellings = [path]
    while spellings[-1].suffix:
        spellings.append(spellings[-1].with_suffix(""))
    return [Path(*spelling.parts[first:]).as_posix() for first in range(len(path.parts)) for spelling in spellings]
