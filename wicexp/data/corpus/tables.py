"""Read a corpus that is a table: CSV, TSV or a workbook. A row is a document, and its other cells are its metadata."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mean

from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.plain_text import unwrap
from wicexp.errors import WicexpError
from wicexp.io.cells import LONGEST_CELL, Cells, delimited, lines
from wicexp.io.rows import BadRows, Content, Row, has_text, normalise_name, opened

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
_TEXT_COLUMNS = [
    ("text",),
    ("sentence",),
    ("context",),
    ("left", "kwic", "right"),
    ("left", "node", "right"),
    ("leftcontext", "hit", "rightcontext"),
]
"""The names of the columns that hold the text, the preferred first. A concordance's three columns are joined."""
_ROWS_INSPECTED = 50
_SEPARATORS = "\t,;|"
_SEVERAL_WORDS = re.compile(r"\S\s+\S+\s+\S|[。！？]")
_WHOLE_SENTENCE = re.compile(r"(?:\S+\s+){3}.*[.!。！]$|(?:\S+\s+){8}", re.S)
_CONCORDANCE_TAG = re.compile(r"</?[sp]>")
_SPACE_BEFORE_A_MARK = re.compile(r" (?=[.,;:!?)])")
_LEAST_RELATIVE_LENGTH = 0.5
"""Beside a longer text, a column with shorter cells than this holds titles or names."""
_MOST_BAD_ROWS_LISTED = 20


def read_table_documents(path: Path) -> Iterator[Document]:
    """Yield a document for each row. Titles above the header, and sheets of notes beside a table, are passed over."""
    with opened(path) as content:
        sheets = content.sheets or {"": _delimited_rows(content, path)}
        first_rows = {name: list(islice(rows, _ROWS_INSPECTED)) for name, rows in sheets.items()}
        names_with_text = [name for name, rows in first_rows.items() if any(text_columns(row.values) for row in rows)]
        names = names_with_text or list(sheets)
        for name in names:
            prefix = f"{name}, " if len(names) > 1 else ""
            yield from _documents_of_sheet(chain(first_rows[name], sheets[name]), path, prefix)


def text_columns(header: Sequence[str]) -> list[int]:
    """Return the indices of the columns whose names say that they hold the text, or an empty list."""
    names = [normalise_name(cell) for cell in header]
    for wanted_names in _TEXT_COLUMNS:
        if set(wanted_names) <= set(names):
            return [names.index(name) for name in wanted_names]
    return []


def document_of_row(name: str, header: Sequence[str], values: Sequence[str], columns: Sequence[int]) -> Document:
    """Make a document of the cells in the text's `columns`, with all other cells as its metadata."""
    cells = dict(enumerate(values))
    texts = [unwrap(cells.get(column, "")) for column in columns]
    is_concordance = len(text_columns(header)) > 1
    if is_concordance:
        without_tags = _CONCORDANCE_TAG.sub(" ", " ".join(texts))
        text = _SPACE_BEFORE_A_MARK.sub("", " ".join(without_tags.split()))
    else:
        text = "\n".join(texts)
    metadata = {}
    for column, column_name in enumerate(header):
        if column not in columns and column_name.strip():
            metadata[column_name.strip()] = cells.get(column, "").strip()
    return Document(text, name=name, metadata=metadata)


def _delimited_rows(content: Content, path: Path) -> Iterator[Cells]:
    """Split a text table at the separator whose header names the text, or else has the most cells."""
    first_lines = [f"{line}\n" for line in content.start.split("\n") if line.strip()][:_ROWS_INSPECTED]
    headers = {separator: _header_among(delimited(iter(first_lines), separator)).values for separator in _SEPARATORS}
    separator = max(headers, key=lambda candidate: (bool(text_columns(headers[candidate])), len(headers[candidate])))
    return delimited(lines(content.chunks, path), separator, width=len(headers[separator]))


def _header_among(first_rows: Iterable[Cells]) -> Cells:
    """Return the first row that names a column of text, or else the first row."""
    rows = list(first_rows)
    return next(chain((row for row in rows if text_columns(row.values)), rows), Cells(0, []))


def _documents_of_sheet(sheet: Iterator[Cells], path: Path, prefix: str) -> Iterator[Document]:
    rows = (row for row in sheet if has_text(row.values))
    first_rows = list(islice(rows, _ROWS_INSPECTED))
    header = _header_among(first_rows)
    first_data_rows = [row for row in first_rows if row.number > header.number]
    columns = text_columns(header.values) or _prose_columns(header, first_data_rows, path)
    width = len(header.values)
    bad_rows = BadRows(path)
    for number, values, fault in chain(first_data_rows, rows):
        place = f"{prefix}row {number}"
        if any(len(cell) > LONGEST_CELL for cell in values):
            raise WicexpError(f"{path}, {place}: a cell may have {LONGEST_CELL:,} characters at most.")
        if has_text(values[width:]):
            fault = f"it has {len(values)} cells under {width} columns. Put quotes around text that has the separator"
        if fault:
            bad_rows.add(Row(place, {}), fault)
        elif values != header.values:  # The header occurs again where two files were concatenated.
            yield document_of_row(place, header.values, values, columns)
        if len(bad_rows.lines) == _MOST_BAD_ROWS_LISTED:
            bad_rows.refuse("The rest of the file was not read.")
    bad_rows.refuse()


def _prose_columns(header: Cells, first_rows: list[Cells], path: Path) -> list[int]:
    """Return the columns whose first cells mostly have several words, and are not far shorter than the longest."""
    if any(_WHOLE_SENTENCE.match(cell.strip()) for cell in header.values):
        raise WicexpError(f"{path} has no header. Add a first row that names the columns, with `text` above the prose.")
    mean_lengths = {}
    for column in range(len(header.values)):
        cells = [row.values[column] for row in first_rows if has_text(row.values[column : column + 1])]
        prose_cells = [cell for cell in cells if _SEVERAL_WORDS.search(cell)]
        if prose_cells and 2 * len(prose_cells) >= len(cells):
            mean_lengths[column] = mean(map(len, cells))
    shortest_length = _LEAST_RELATIVE_LENGTH * max(mean_lengths.values(), default=0)
    return [column for column, length in mean_lengths.items() if length >= shortest_length]


def read_text_cells(path: Path) -> Iterator[str]:
    """Yield a table's prose under `data.cleaning=2`: its column `text`, or else each cell that has several words."""
    with opened(path) as content:
        first_line, _, _ = content.start.lstrip().partition("\n")
        separator = max(_SEPARATORS, key=first_line.count)
        for sheet in content.sheets.values() or [delimited(lines(content.chunks, path), separator)]:
            rows = (row.values for row in sheet if has_text(row.values))
            names = [normalise_name(cell) for cell in next(rows, [])]
            for values in rows:
                if "text" not in names:
                    yield from (cell for cell in values if _SEVERAL_WORDS.search(cell))
                elif names.index("text") < len(values):
                    yield values[names.index("text")]
