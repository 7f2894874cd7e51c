"""Split a file into lines, cells or JSON objects. `rows` then matches the cells to column names."""

import csv
import io
import json
import math
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wicexp.errors import WicexpError
from wicexp.io.archives import refuse_expansion
from wicexp.io.streams import CHUNK_CHARACTERS

LONGEST_CELL = 1_000_000
LONGEST_LINE = 10_000_000
"""Both limits count characters. A spreadsheet's cell holds 32,767 at most."""
BYTE_ORDER_MARK = "\ufeff"

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_ITEMS = re.compile(r"[\s,]+")


class Cells(NamedTuple):
    """One row of a table: its number from 1, its cells, and an error message if the row is malformed."""

    number: int
    values: list[str]
    fault: str | None = None


def as_cell(value: object) -> str:
    """Return a workbook's or JSON's value as the text that a CSV file would have. None and NaN are empty."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def parse_number(text: str) -> float | None:
    """Return the finite number in a cell, or None. A spreadsheet may have written it with a decimal comma."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def lines(chunks: Iterable[str], path: Path, longest: int = LONGEST_LINE) -> Iterator[str]:
    """Regroup chunks of text into lines, each with its line end, and refuse a line of over `longest` characters."""
    line_number = 1
    pending: list[str] = []  # The start of a line whose end has not been read yet.
    pending_length = 0
    for chunk in chunks:
        *finished_segments, rest = chunk.split("\n")
        for segment in finished_segments:
            if pending_length + len(segment) > longest:
                raise _too_long(path, line_number, longest)
            yield "".join([*pending, segment, "\n"]).lstrip(BYTE_ORDER_MARK)
            line_number += 1
            pending = []
            pending_length = 0
        pending.append(rest)
        pending_length += len(rest)
        if pending_length > longest:
            raise _too_long(path, line_number, longest)
    if pending_length:
        yield "".join([*pending, "\n"])


def _too_long(path: Path, number: int, longest: int) -> WicexpError:
    return WicexpError(f"{path}, line {number}: a line may have {longest:,} characters at most.")


def delimited(text: Iterator[str], separator: str, width: int = 0, *, is_padded: bool = False) -> Iterator[Cells]:
    """Split the lines of a CSV or TSV file into rows, numbered as a spreadsheet does.

    A stray quote spoils only one row. If such a quote joins several lines, the lines after the first are put back and
    read again.

    Args:
        text: The lines, each with its line end.
        separator: The character between cells.
        width: The number of columns, or 0 if that is not known.
        is_padded: Whether spaces follow the separator.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    put_back: deque[str] = deque()
    row_lines: list[str] = []

    def feed_row() -> Iterator[str]:
        """Yield lines to the CSV reader, which stops asking at the end of a row, and record them in `row_lines`."""
        length = 0
        # Stop when an unclosed quote has swallowed too much text, but always allow two lines.
        while length <= LONGEST_CELL or len(row_lines) < 2:
            line = put_back.popleft() if put_back else next(text, "")
            if not line:
                return
            row_lines.append(line)
            length += len(line)
            yield line

    for number in count(1):
        row_lines.clear()
        reader = csv.reader(feed_row(), delimiter=separator, strict=True, skipinitialspace=is_padded)
        try:
            values = next(reader)
        except StopIteration:
            return
        except csv.Error:
            values = None
        if values is not None and not _joined_by_stray_quotes(row_lines, values, separator, width):
            yield Cells(number, values)
        else:
            put_back.extendleft(reversed(row_lines[1:]))
            yield _row_with_stray_quotes(number, row_lines[0], separator, width, is_padded=is_padded)


def _joined_by_stray_quotes(row_lines: list[str], values: list[str], separator: str, width: int) -> bool:
    """Tell whether stray quotes made the CSV reader join several lines into one row.

    That is assumed if the joined row has the wrong width or, in TSV, if each line is a full row by itself.
    """
    if len(row_lines) == 1 or not width:
        return False
    if len(values) != width:
        return True
    fewest_cells = min(line.count(separator) + 1 for line in row_lines)
    return separator == "\t" and width > 1 and fewest_cells >= width


def _row_with_stray_quotes(number: int, line: str, separator: str, width: int, *, is_padded: bool) -> Cells:
    """Parse one line that is not valid CSV, because it has literal quotes or spaces after a closing quote."""
    quote_then_spaces = rf'(?<!")" +(?={re.escape(separator)}|$)'
    tidied = re.sub(quote_then_spaces, '"', line)
    try:
        values = next(csv.reader([tidied], delimiter=separator, strict=True, skipinitialspace=is_padded))
    except csv.Error:
        values = line.rstrip("\n").split(separator)
    quotes_are_harmless = separator == "\t" or line.count('"') % 2 == 0
    if len(values) == width and quotes_are_harmless:
        return Cells(number, values)
    return Cells(number, values, "it has a quote that is not closed, or not doubled inside a cell")


def json_lines(text: Iterable[str]) -> Iterator[tuple[str, object]]:
    """Yield each line's place, such as "line 7", and its JSON value, which is None if the line is not valid."""
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield f"line {number}", _DECODER.decode(line.strip().removesuffix(","))
            except (ValueError, RecursionError):
                yield f"line {number}", None


def json_items(chunks: Iterator[str], path: Path) -> Iterator[tuple[str, object]]:
    """Yield the place and value of each item of one JSON list, without holding the whole list in memory."""
    _, _, text = next(chunks).partition("[")
    position = 0
    number = 1
    while True:
        gap = _BETWEEN_ITEMS.match(text, position)
        if gap:
            position = gap.end()
        if text.startswith("]", position):
            if text[position + 1 :].strip() or any(chunk.strip() for chunk in chunks):
                raise WicexpError(f"{path} goes on after its JSON list has ended. Give one list a file.")
            return
        try:
            item, position = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            # The item may continue in later chunks. Doubling the text keeps a long item from being parsed too often.
            unparsed = text[position:]
            chunks_to_add = 1 + len(unparsed) // CHUNK_CHARACTERS
            more = "".join(islice(chunks, chunks_to_add))
            if not more or len(unparsed) > LONGEST_LINE:
                cause = f"it is cut short, is not valid JSON, or has over {LONGEST_LINE:,} characters"
                raise WicexpError(f"{path}, item {number}: {cause}.") from error
            text = unparsed + more
            position = 0
        else:
            yield f"item {number}", item
            number += 1


@contextmanager
def workbook(file: BinaryIO, path: Path) -> Iterator[dict[str, Iterator[Cells]]]:
    """Open an xlsx file as the rows of each sheet, by the sheet's name. A formula gives its saved value."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    refusal = WicexpError(f"{path} is not an xlsx workbook, or is damaged. Save it again as xlsx or CSV.")

    def rows(name: str) -> Iterator[Cells]:
        try:
            sheet = book[name]
            sheet.reset_dimensions()  # Some programs store wrong dimensions.
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                texts = [unescape(as_cell(value)).replace("\r\n", "\n") for value in values]
                yield Cells(number, texts)
        except Exception as error:
            raise refusal from error

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns about styles and extensions, which we do not read.
        try:
            file = file if file.seekable() else io.BytesIO(file.read())
            with zipfile.ZipFile(file) as archive:
                refuse_expansion(sum(member.file_size for member in archive.infolist()), path)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except WicexpError:
            raise
        except Exception as error:
            raise refusal from error
    with closing(book):
        yield {sheet.title: rows(sheet.title) for sheet in book.worksheets}
