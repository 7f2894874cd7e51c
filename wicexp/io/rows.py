"""Rows with named columns, streamed from CSV, TSV, xlsx, JSON Lines or JSON. The content tells which."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.cells import LONGEST_CELL, Cells, as_cell, delimited, json_items, json_lines, lines, workbook

_ROWS_ABOVE_HEADER = 50
_TRUTHS = dict.fromkeys(["t", "true", "1", "1.0", "yes", "y"], True)
_TRUTHS |= dict.fromkeys(["f", "false", "0", "0.0", "no", "n"], False)
_SEVERAL_WORDS = re.compile(r"\S\s+\S+\s+\S|[。！？]")
_JSON_LINES, _JSON = re.compile(r'\s*\{\s*"'), re.compile(r"\s*\[\s*[{\]]")


@dataclass(frozen=True)
class Columns:
    """Names match whatever their case, spaces and underscores. An alias counts only where the name itself is absent."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)

    def places(self, header: Sequence[str]) -> dict[str, int]:
        names = list(map(_plain, header))
        places = {name: names.index(alias) for alias, name in reversed(list(self.aliases.items())) if alias in names}
        places |= {name: at for at, name in enumerate(names)}
        return {name: places[name] for name in (*self.required, *self.optional) if name in places}

    def found(self, header: Sequence[str]) -> int:
        return len(self.places(header).keys() & set(self.required))

    def complaint(self, header: Sequence[str]) -> str | None:
        names = list(map(_plain, header))
        if missing := [name for name in self.required if name not in self.places(header)]:
            found = ", ".join(cell.strip()[:30] for cell in header[:20] if cell.strip()) or "none"
            return f"has no column {' or '.join(missing)}. The columns found are: {found}"
        twice = [name for name in (*self.required, *self.optional) if names.count(name) > 1]
        return f"has two columns named {twice[0]}. Rename one" if twice else None


class Row(NamedTuple):
    place: str
    """As the user's editor counts: "row 7"."""
    cells: dict[str, str]
    fault: str | None = None


class BadRows:
    """Collects every bad row, so that all can be fixed at once."""

    def __init__(self, source: object) -> None:
        self._source, self.lines = source, list[str]()

    def add(self, row: Row, cause: str) -> None:
        row_id = f" (id {row.cells['id'].strip()[:40]})" if row.cells.get("id", "").strip() else ""
        self.lines.append(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", f"{row.place}{row_id}: {cause.rstrip('.')}."))

    def __str__(self) -> str:
        count = f"{len(self.lines):,} bad row{'s' * (len(self.lines) > 1)}"
        return "\n  ".join([f"{self._source} has {count}:", *self.lines])

    def refuse(self, advice: str = "") -> None:
        if self.lines:
            raise WicexpError(f"{self}\n{advice}".rstrip())


def truth(label: str) -> bool | None:
    return _TRUTHS.get(label.strip().lower())


def read_table(path: Path, columns: Columns) -> Iterator[Row]:
    """Titles above the header and empty rows are passed over."""
    with opened(path) as content:
        yield from table_rows(content, path, columns)


def read_lines(path: Path) -> Iterator[str]:
    with opened(path) as content:
        if content.sheets:
            raise WicexpError(f"{path} is a workbook. Give a text file, with one sentence a line.")
        yield from (line[:-1] for line in lines(content.pieces, path))


class Content(NamedTuple):
    """A workbook's sheets, or else the start of a text and the whole of it in pieces."""

    sheets: dict[str, Iterator[Cells]]
    start: str = ""
    pieces: Iterator[str] = iter(())


@contextmanager
def opened(path: Path) -> Iterator[Content]:
    if not path.exists():
        raise WicexpError(f"{path}: no such file.")
    if path.is_dir():
        raise WicexpError(f"{path} is a folder. Give a file.")
    with streams.open_bytes(path) as file:
        if file.peek(4).startswith(b"PK\x03\x04"):
            with workbook(file, path) as sheets:
                yield Content(sheets)
            return
        pieces = streams.decoded(file, path)
        try:
            start = next(pieces, "").lstrip("\ufeff")
        except streams.NotText as error:
            raise WicexpError(
                f"{path} is not a table that wicexp reads. Save it as CSV, TSV, xlsx or JSON Lines."
            ) from error
        yield Content({}, start, chain([start], pieces))


def read_text_cells(path: Path) -> Iterator[str]:
    """A table's prose: its column `text`, or else each cell below the header that has several words."""
    with opened(path) as content:
        header = content.start.lstrip().partition("\n")[0]
        mark = max("\t,;|", key=header.count)
        for sheet in content.sheets.values() or [delimited(lines(content.pieces, path), mark)]:
            rows = (row for row in sheet if "".join(row.values).strip())
            names = [_plain(name) for row in islice(rows, 1) for name in row.values]
            for number, values, _ in rows:
                if max(map(len, values)) > LONGEST_CELL:
                    raise WicexpError(f"{path}, row {number}: a cell may have {LONGEST_CELL:,} characters at most.")
                if "text" in names:
                    yield from values[names.index("text") :][:1]
                else:
                    yield from (cell for cell in values if _SEVERAL_WORDS.search(cell))


def table_rows(content: Content, path: Path, columns: Columns) -> Iterator[Row]:
    if content.sheets:
        rows = _under_header(_only_sheet(content.sheets, path, columns), path, columns, is_delimited=False)
    elif _JSON_LINES.match(content.start):
        rows = object_rows(json_lines(lines(content.pieces, path)), columns)
    elif _JSON.match(content.start):
        rows = object_rows(json_items(content.pieces, path), columns)
    else:
        top = [f"{line}\n" for line in content.start.split("\n") if line.strip()][:_ROWS_ABOVE_HEADER]
        headers = {mark: _header(delimited(iter(top), mark), columns).values for mark in ",\t;|"}
        mark = max(headers, key=lambda separator: (columns.found(headers[separator]), len(headers[separator])))
        is_padded = any(cell.startswith(" ") for cell in headers[mark][1:])
        cells = delimited(lines(content.pieces, path), mark, len(headers[mark]), is_padded=is_padded)
        rows = _under_header(cells, path, columns)
    for row in rows:
        long = [name for name, cell in row.cells.items() if len(cell) > LONGEST_CELL]
        yield row._replace(fault=f"{long[0]} has more than {LONGEST_CELL:,} characters") if long else row


def _only_sheet(sheets: dict[str, Iterator[Cells]], path: Path, columns: Columns) -> Iterator[Cells]:
    """The rows of the one sheet that has the table. Sheets of notes are passed over."""
    tops = {name: list(islice(rows, _ROWS_ABOVE_HEADER)) for name, rows in sheets.items()}
    headers = {name: _header(top, columns) for name, top in tops.items()}
    filled = [
        name
        for name, header in headers.items()
        if not columns.complaint(header.values)
        and any(row.number > header.number and "".join(row.values).strip() for row in tops[name])
    ]
    if len(filled) > 1:
        names = ", ".join(repr(name) for name in filled)
        raise WicexpError(f"{path} has rows in the sheets {names}. Put them in one sheet, or save each as a file.")
    best = filled[0] if filled else max(headers, key=lambda name: columns.found(headers[name].values))
    return chain(tops[best], sheets[best])


def tab_rows(content: Content, path: Path, names: Sequence[str] = (), fewest: int = 0) -> Iterator[Row]:
    """Cells between tabs, where a quote is text like any other. Without `names`, the first line has them."""
    for number, line in enumerate(lines(content.pieces, path), 1):
        values = line.rstrip("\n").split("\t")
        if not names:
            names = [name.strip() for name in values] if line.strip() else ()
        elif line.strip():
            fault = f"it has {len(values)} cells between tabs, not {fewest}" if len(values) < fewest else None
            yield Row(f"line {number}", dict(zip(names, values, strict=False)), fault)


def object_rows(objects: Iterable[tuple[str, Any]], columns: Columns) -> Iterator[Row]:
    """From places and their dictionaries."""
    keys: list[str] | None = None
    for place, content in objects:
        if not isinstance(content, Mapping):
            yield Row(place, {}, "it is not one whole JSON object")
            continue
        if keys != (header := list(map(str, content))):
            keys, places, complaint = header, columns.places(header), columns.complaint(header)
        values = list(content.values())
        cells = {name: as_cell(values[at]) for name, at in places.items()}
        nested = [name for name, at in places.items() if isinstance(values[at], list | dict)]
        yield Row(place, cells, f"it {complaint}" if complaint else f"{nested[0]} is not text" if nested else None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:100].casefold())


def _header(rows: Iterable[Cells], columns: Columns) -> Cells:
    """The first row with the most of the columns."""
    filled = (row for row in rows if "".join(row.values).strip())
    return max(filled, key=lambda row: columns.found(row.values), default=Cells(0, []))


def _under_header(rows: Iterator[Cells], path: Path, columns: Columns, *, is_delimited: bool = True) -> Iterator[Row]:
    rows = (row for row in rows if row.fault or "".join(row.values).strip())
    top = list(islice(rows, _ROWS_ABOVE_HEADER))
    if not top:
        raise WicexpError(f"{path} is empty.")
    header = _header(top, columns)
    if complaint := columns.complaint(header.values):
        raise WicexpError(f"{path} {complaint}.")
    places, names = columns.places(header.values), list(map(_plain, header.values))
    width = len(names)
    for number, values, fault in chain((row for row in top if row.number > header.number), rows):
        if len(values) == len(names) and all(_plain(cell) == name for cell, name in zip(values, names, strict=True)):
            continue  # Two files were joined.
        if is_delimited and "".join(values[width:]).strip():
            fault = (
                f"it has {len(values)} cells under {width} columns. Put quotes around text that has the separator in it"
            )
        yield Row(f"row {number}", {name: values[at] if at < len(values) else "" for name, at in places.items()}, fault)
