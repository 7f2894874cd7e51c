"""A table, and its forms: terminal text, CSV, Markdown and LaTeX. In each of them, text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wicexp.io.terminal import escape_control_characters

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Number(NamedTuple):
    value: float
    style: str = ".1f"
    interval: tuple[float, float] | None = None
    is_best: bool = False
    """Of its column. The page and LaTeX set it in bold."""

    def __str__(self) -> str:
        ends = ", ".join(format(end, self.style) for end in self.interval or ())
        return format(self.value, self.style) + (f" [{ends}]" if ends else "")


Cell = str | Number | None


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files."""
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    """For the columns that are splits, their number of items."""

    def compact(self) -> "Table":
        """Without the columns that hold nothing."""
        kept = [at for at in range(len(self.columns)) if any(row[at] is not None for row in self.rows)]
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, columns=[self.columns[at] for at in kept], rows=rows)

    def with_best(self, columns: Iterable[str], *, higher_is_better: bool = True) -> "Table":
        """Mark the best figure in each of these columns, and any that reads the same."""
        rows = [list(row) for row in self.rows]
        for at in (self.columns.index(name) for name in columns if name in self.columns):
            numbers = [(row, cell) for row in rows if isinstance(cell := row[at], Number)]
            if len(numbers) > 1:
                best = (max if higher_is_better else min)(cell.value for _, cell in numbers)
                for row, cell in numbers:
                    row[at] = cell._replace(is_best=format(cell.value, cell.style) == format(best, cell.style))
        return replace(self, rows=rows)

    @property
    def is_numeric(self) -> list[bool]:
        return [any(isinstance(row[at], Number) for row in self.rows) for at in range(len(self.columns))]

    @property
    def shown(self) -> list[list[str]]:
        """The header and the rows, as a reader sees them."""
        header = [f"{name} (n={self.sizes[name]:,})" if self.sizes.get(name) else name for name in self.columns]
        rows: list[Sequence[Cell]] = [header, *self.rows]
        return [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]

    def text(self) -> str:
        return "\n".join(filter(None, [one_line(self.title), aligned(self.shown, is_right=self.is_numeric), self.note]))

    def plain(self) -> tuple[list[str], list[list[str | float | None]]]:
        """For programs: numbers in full, and each end of an interval in a column of its own."""
        columns: list[str] = []
        rows: list[list[str | float | None]] = [[] for _ in self.rows]
        for name, cells in zip(self.columns, zip(*self.rows, strict=True), strict=True):
            has_interval = any(isinstance(cell, Number) and cell.interval for cell in cells)
            columns += [name, f"{name} low", f"{name} high"] if has_interval else [name]
            for row, cell in zip(rows, cells, strict=True):
                values = [cell.value, *(cell.interval or (None, None))] if isinstance(cell, Number) else [cell] * 3
                row += values[: 3 if has_interval else 1]
        return columns, rows

    def csv(self) -> str:
        columns, rows = self.plain()
        return csv_text([columns, *rows])

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in self.shown)
        rule = ["---:" if is_numeric else "---" for is_numeric in self.is_numeric]
        body = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
        return f"**{_markdown(self.title)}**\n\n{body}" + (f"\n{_markdown(self.note)}\n" if self.note else "")

    def latex(self) -> str:
        from wicexp.report.latex import latex_floats

        return latex_floats(self)


def aligned(rows: Sequence[Sequence[str]], left: int = 1, *, is_right: Sequence[bool] = ()) -> str:
    """Columns with a rule under the first row. By default all but the first `left` are set right."""
    is_right = is_right or [at >= left for at in range(len(rows[0]))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        cells = [cell.rjust(widths[i]) if is_right[i] else cell.ljust(widths[i]) for i, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def csv_text(rows: Iterable[Sequence[str | float | None]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def one_line(text: str) -> str:
    """Without line breaks, or anything that a terminal would act on."""
    return _CONTROL.sub(" ", text)


def _inert(cell: str | float | None) -> str | float | None:
    if not isinstance(cell, str):
        return float(f"{cell:.10g}") if isinstance(cell, float) else cell
    cell = escape_control_characters(cell.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n"))
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>&$~]|\](?=[(\[:])", r"\\\g<0>", one_line(text))
