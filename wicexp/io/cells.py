"""The lines, cells and objects of a file, before any of them has a name."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from wicexp.errors import WicexpError
from wicexp.io.archives import refuse_expansion

LONGEST_CELL = 1_000_000
LONGEST_LINE = 10_000_000
"""In characters. A spreadsheet's cell holds 32,767 at most."""

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class Cells(NamedTuple):
    number: int
    values: list[str]
    fault: str | None = None


def as_cell(value: object) -> str:
    if isinstance(value, float) and (value != value or value.is_integer()):
        return "" if value != value else str(int(value))
    return "" if value is None else str(value)


def lines(pieces: Iterable[str], path: Path, longest: int = LONGEST_LINE) -> Iterator[str]:
    """Each with its line end."""
    number, begun, size = 1, list[str](), 0
    for piece in pieces:
        *whole, rest = piece.split("\n")
        for line in whole:
            if size + len(line) > longest:
                raise _too_long(path, number, longest)
            yield "".join([*begun, line, "\n"]).lstrip("\ufeff")
            number, begun, size = number + 1, [], 0
        begun.append(rest)
        if (size := size + len(rest)) > longest:
            raise _too_long(path, number, longest)
    if size:
        yield "".join([*begun, "\n"])


def _too_long(path: Path, number: int, longest: int) -> WicexpError:
    return WicexpError(f"{path}, line {number}: a line may have {longest:,} characters at most.")


def delimited(text: Iterator[str], mark: str, width: int = 0, *, is_padded: bool = False) -> Iterator[Cells]:
    """Rows, numbered as a spreadsheet does. A stray quote spoils its own row, and never swallows the next ones."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    waiting: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while (size <= LONGEST_CELL or len(taken) < 2) and (line := waiting.popleft() if waiting else next(text, "")):
            taken.append(line)
            size += len(line)
            yield line

    for number in count(1):
        taken.clear()
        try:
            values = next(csv.reader(feed(), delimiter=mark, strict=True, skipinitialspace=is_padded))
            # Lines were joined by two stray quotes if they make no whole row or, in TSV, if each is one by itself.
            are_rows = mark == "\t" and 1 < width <= min(line.count(mark) for line in taken) + 1
            if len(taken) == 1 or (width in (0, len(values)) and not are_rows):
                yield Cells(number, values)
                continue
        except StopIteration:
            return
        except csv.Error:
            pass
        waiting.extendleft(reversed(taken[1:]))
        values = _loose(taken[0], mark, is_padded=is_padded)
        is_sound = len(values) == width and (mark == "\t" or taken[0].count('"') % 2 == 0)
        yield Cells(
            number, values, None if is_sound else "it has a quote that is not closed, or not doubled inside a cell"
        )


def _loose(line: str, mark: str, *, is_padded: bool) -> list[str]:
    """A row whose quotes are part of its text, or have spaces after them."""
    tidied = re.sub(rf'(?<!")" +(?={re.escape(mark)}|$)', '"', line)
    try:
        return next(csv.reader([tidied], delimiter=mark, strict=True, skipinitialspace=is_padded))
    except csv.Error:
        return line.rstrip("\n").split(mark)


def json_lines(text: Iterable[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield f"line {number}", _DECODER.decode(line.strip().removesuffix(","))
            except (ValueError, RecursionError):
                yield f"line {number}", None


def json_items(pieces: Iterator[str], path: Path) -> Iterator[tuple[str, Any]]:
    """The items of one JSON list, however long it is."""
    text, at, number = next(pieces).partition("[")[2], 0, 1
    while True:
        at = _BETWEEN_ITEMS.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]", at):
            if text[at + 1 :].strip() or any(map(str.strip, pieces)):
                raise WicexpError(f"{path} goes on after its JSON list has ended. Give one list a file.")
            return
        try:
            item, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # As much again, so that a long item is not parsed over and over.
            more = "".join(next(pieces, "") for _ in range(1 + (len(text) - at >> 16)))
            if not more or len(text) - at > LONGEST_LINE:
                cause = f"it is cut short, is not valid JSON, or has over {LONGEST_LINE:,} characters"
                raise WicexpError(f"{path}, item {number}: {cause}.") from error
            text, at = text[at:] + more, 0
        else:
            yield f"item {number}", item
            number += 1


@contextmanager
def workbook(file: BinaryIO, path: Path) -> Iterator[dict[str, Iterator[Cells]]]:
    """The rows of each sheet, by its name. A formula gives its saved value."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    refusal = WicexpError(f"{path} is not an xlsx workbook, or is damaged. Save it again as xlsx or CSV.")

    def rows(sheet: Any) -> Iterator[Cells]:
        try:
            sheet.reset_dimensions()  # Some programs state them wrongly.
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                yield Cells(number, [unescape(as_cell(value)).replace("\r\n", "\n") for value in values])
        except Exception as error:
            raise refusal from error

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of styles and extensions, which are not read.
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
        yield {sheet.title: rows(sheet) for sheet in book.worksheets}
