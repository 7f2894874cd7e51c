"""Rows with named columns, streamed from CSV, TSV, xlsx, JSON Lines or JSON. The format is detected from content."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.cells import (
    BYTE_ORDER_MARK,
    LONGEST_CELL,
    Cells,
    as_cell,
    delimited,
    json_items,
    json_lines,
    lines,
    workbook,
)

_ROWS_ABOVE_HEADER = 50
_TRUE_LABELS = frozenset({"t", "true", "1", "1.0", "yes", "y"})
_FALSE_LABELS = frozenset({"f", "false", "0", "0.0", "no", "n"})
_JSON_LINES_START = re.compile(r'\s*\{\s*"')
_JSON_LIST_START = re.compile(r"\s*\[\s*[{\]]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Columns:
    """The columns that a reader wants from a table.

    Names match whatever their case, spaces and underscores. `aliases` maps alternative names to wanted names. An
    alias is used only if the wanted name is absent. If several aliases are present, the first in `aliases` is used.
    With `keeps_others`, a row also has the cells of all other columns, under their names as they are written.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    keeps_others: bool = False

    def indices(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index in `header` of each wanted column that is present."""
        names = [normalise_name(cell) for cell in header]
        indices: dict[str, int] = {}
        for alias, name in self.aliases.items():
            if alias in names:
                indices.setdefault(name, names.index(alias))
        # A column under the wanted name overrides any alias.
        for index, name in enumerate(names):
            indices[name] = index
        wanted = {name: indices[name] for name in (*self.required, *self.optional) if name in indices}
        if not self.keeps_others:
            return wanted
        others = {cell.strip(): index for index, cell in enumerate(header) if index not in wanted.values()}
        others.pop("", None)
        return others | wanted

    def count_required(self, header: Sequence[str]) -> int:
        """Count the required columns that `header` has."""
        return len(self.indices(header).keys() & set(self.required))

    def complaint(self, header: Sequence[str]) -> str | None:
        """Describe what is wrong with `header`, such as "has no column word", or return None if the header is valid."""
        indices = self.indices(header)
        missing = [name for name in self.required if name not in indices]
        if missing:
            listed = ", ".join(cell.strip()[:30] for cell in header[:20] if cell.strip()) or "none"
            return f"has no column {' or '.join(missing)}. The columns found are: {listed}"
        names = [normalise_name(cell) for cell in header]
        repeated = [name for name in (*self.required, *self.optional) if names.count(name) > 1]
        if repeated:
            return f"has two columns named {repeated[0]}. Rename one"
        return None


class Row(NamedTuple):
    """A row's cells by the names of their columns, and an error message if the row is malformed."""

    place: str
    """The row's place as the user's editor counts it, such as "row 7"."""
    cells: dict[str, str]
    fault: str | None = None


class BadRows:
    """Collects every bad row of a file, so that the user can fix them all at once."""

    def __init__(self, source: object) -> None:
        self._source = source
        self.lines: list[str] = []

    def add(self, row: Row, cause: str) -> None:
        """Record a bad row, with its place and its id if it has an id."""
        row_id = row.cells.get("id", "").strip()
        place = f"{row.place} (id {row_id[:40]})" if row_id else row.place
        self.lines.append(_CONTROL_CHARACTER.sub(" ", f"{place}: {cause.rstrip('.')}."))

    def __str__(self) -> str:
        noun = "rows" if len(self.lines) > 1 else "row"
        return "\n  ".join([f"{self._source} has {len(self.lines):,} bad {noun}:", *self.lines])

    def refuse(self, advice: str = "") -> None:
        """Raise an error that lists the bad rows, if there are any."""
        if self.lines:
            raise WicexpError(f"{self}\n{advice}".rstrip())


def truth(label: str) -> bool | None:
    """Read a label such as T, false, 1 or yes. Any other text gives None."""
    label = label.strip().lower()
    if label in _TRUE_LABELS:
        return True
    if label in _FALSE_LABELS:
        return False
    return None


def read_table(path: Path, columns: Columns) -> Iterator[Row]:
    """Yield the rows of a table in any format. Titles above the header and empty rows are skipped."""
    with opened(path) as content:
        yield from table_rows(content, path, columns)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a text file, without their line ends."""
    with opened(path) as content:
        if content.sheets:
            raise WicexpError(f"{path} is a workbook. Give a text file, with one sentence a line.")
        for line in lines(content.chunks, path):
            yield line.removesuffix("\n")


class Content(NamedTuple):
    """An open workbook or text file."""

    sheets: dict[str, Iterator[Cells]]
    """The rows of each sheet of a workbook. It is empty for a text file."""
    start: str = ""
    """The first chunk of a text file, from which to detect the format."""
    chunks: Iterator[str] = iter(())
    """All chunks of a text file, including `start`."""


@contextmanager
def opened(path: Path) -> Iterator[Content]:
    """Open a workbook or a text file, so that a reader can look at its start before choosing a format."""
    if not path.exists():
        raise WicexpError(f"{path}: no such file.")
    if path.is_dir():
        raise WicexpError(f"{path} is a folder. Give a file.")
    with streams.open_bytes(path) as file:
        if file.peek(len(streams.ZIP_MAGIC)).startswith(streams.ZIP_MAGIC):
            with workbook(file, path) as sheets:
                yield Content(sheets)
            return
        chunks = streams.decoded(file, path)
        try:
            start = next(chunks, "").lstrip(BYTE_ORDER_MARK)
        except streams.NotText as error:
            raise WicexpError(
                f"{path} is not a table that wicexp reads. Save it as CSV, TSV, xlsx or JSON Lines."
            ) from error
        yield Content(sheets={}, start=start, chunks=chain([start], chunks))


def table_rows(content: Content, path: Path, columns: Columns) -> Iterator[Row]:
    """Yield the rows of an open file, detecting the format from the content."""
    if content.sheets:
        sheet = _sheet_with_table(content.sheets, path, columns)
        rows = _rows_under_header(sheet, path, columns, is_delimited=False)
    elif _JSON_LINES_START.match(content.start):
        rows = object_rows(json_lines(lines(content.chunks, path)), columns)
    elif _JSON_LIST_START.match(content.start):
        rows = object_rows(json_items(content.chunks, path), columns)
    else:
        cells = _delimited_cells(content, path, columns)
        rows = _rows_under_header(cells, path, columns, is_delimited=True)
    for row in rows:
        too_long = [name for name, cell in row.cells.items() if len(cell) > LONGEST_CELL]
        if too_long:
            yield row._replace(fault=f"{too_long[0]} has more than {LONGEST_CELL:,} characters")
        else:
            yield row


def _delimited_cells(content: Content, path: Path, columns: Columns) -> Iterator[Cells]:
    """Detect the separator of a text table, and split the table into cells.

    The best separator gives a header with the most required columns. Ties go to the header with the most cells.
    """
    filled_lines = [f"{line}\n" for line in content.start.split("\n") if line.strip()]
    first_lines = filled_lines[:_ROWS_ABOVE_HEADER]
    headers = {}
    scores = {}
    for candidate in ",\t;|":
        first_rows = delimited(iter(first_lines), candidate)
        candidate_header = _find_header(first_rows, columns).values
        headers[candidate] = candidate_header
        scores[candidate] = (columns.count_required(candidate_header), len(candidate_header))
    separator = max(scores, key=lambda candidate: scores[candidate])
    header = headers[separator]
    is_padded = any(cell.startswith(" ") for cell in header[1:])
    return delimited(lines(content.chunks, path), separator, width=len(header), is_padded=is_padded)


def _sheet_with_table(sheets: dict[str, Iterator[Cells]], path: Path, columns: Columns) -> Iterator[Cells]:
    """Return the rows of the one sheet that has the table. Sheets of notes are skipped."""
    first_rows = {name: list(islice(rows, _ROWS_ABOVE_HEADER)) for name, rows in sheets.items()}
    headers = {name: _find_header(rows, columns) for name, rows in first_rows.items()}
    with_table = []
    for name, header in headers.items():
        has_data = any(row.number > header.number and has_text(row.values) for row in first_rows[name])
        if has_data and not columns.complaint(header.values):
            with_table.append(name)
    if len(with_table) > 1:
        listed = ", ".join(repr(name) for name in with_table)
        raise WicexpError(f"{path} has rows in the sheets {listed}. Put them in one sheet, or save each as a file.")
    if with_table:
        chosen = with_table[0]
    else:
        # The message about missing columns should describe the sheet that comes closest.
        chosen = max(headers, key=lambda name: columns.count_required(headers[name].values))
    return chain(first_rows[chosen], sheets[chosen])


def tab_rows(content: Content, path: Path, names: Sequence[str] = (), fewest: int = 0) -> Iterator[Row]:
    """Yield rows of cells between tabs, in which a quote is text like any other.

    Without `names`, the first line names the columns. A row with under `fewest` cells gets a fault.
    """
    for number, line in enumerate(lines(content.chunks, path), 1):
        if not line.strip():
            continue
        values = line.rstrip("\n").split("\t")
        if not names:
            names = [name.strip() for name in values]
            continue
        fault = f"it has {len(values)} cells between tabs, not {fewest}" if len(values) < fewest else None
        yield Row(f"line {number}", dict(zip(names, values, strict=False)), fault)


def object_rows(objects: Iterable[tuple[str, object]], columns: Columns) -> Iterator[Row]:
    """Turn dictionaries, such as JSON objects, into rows. `objects` yields (place, dictionary) pairs."""
    previous_keys: list[str] | None = None
    for place, content in objects:
        if not isinstance(content, Mapping):
            yield Row(place, {}, "it is not one whole JSON object")
            continue
        keys = [str(key) for key in content]
        if keys != previous_keys:  # Matching names is slow, and most objects have the same keys.
            indices = columns.indices(keys)
            complaint = columns.complaint(keys)
            previous_keys = keys
        values = list(content.values())
        cells = {name: as_cell(values[index]) for name, index in indices.items()}
        nested = [name for name, index in indices.items() if isinstance(values[index], list | dict)]
        if complaint:
            yield Row(place, cells, f"it {complaint}")
        elif nested:
            yield Row(place, cells, f"{nested[0]} is not text")
        else:
            yield Row(place, cells)


def normalise_name(name: str) -> str:
    """Return a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name[:100].casefold())


def has_text(cells: Sequence[str]) -> bool:
    """Tell whether any of the cells holds more than white space."""
    return bool("".join(cells).strip())


def _find_header(rows: Iterable[Cells], columns: Columns) -> Cells:
    """Return the row with the most required columns. Ties go to the earliest row."""
    candidates = (row for row in rows if has_text(row.values))
    return max(candidates, key=lambda row: columns.count_required(row.values), default=Cells(0, []))


def _rows_under_header(rows: Iterator[Cells], path: Path, columns: Columns, *, is_delimited: bool) -> Iterator[Row]:
    """Find the header among the first rows, and yield each later row with its cells named by column."""
    rows = (row for row in rows if row.fault or has_text(row.values))
    first_rows = list(islice(rows, _ROWS_ABOVE_HEADER))
    if not first_rows:
        raise WicexpError(f"{path} is empty.")
    header = _find_header(first_rows, columns)
    complaint = columns.complaint(header.values)
    if complaint:
        raise WicexpError(f"{path} {complaint}.")

    indices = columns.indices(header.values)
    names = [normalise_name(cell) for cell in header.values]
    width = len(names)
    first_data_rows = [row for row in first_rows if row.number > header.number]
    for number, values, fault in chain(first_data_rows, rows):
        if _repeats_header(values, names):
            continue  # The header occurs again where two files were concatenated.
        if is_delimited and has_text(values[width:]):
            fault = (
                f"it has {len(values)} cells under {width} columns. Put quotes around text that has the separator in it"
            )
        cells = {name: values[index] if index < len(values) else "" for name, index in indices.items()}
        yield Row(f"row {number}", cells, fault)


def _repeats_header(values: list[str], names: list[str]) -> bool:
    if len(values) != len(names):
        return False
    return all(normalise_name(cell) == name for cell, name in zip(values, names, strict=True))
