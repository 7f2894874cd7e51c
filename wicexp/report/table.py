"""A table, and its forms as terminal text, CSV, Markdown and HTML. Each form escapes the user's text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple

from wicexp.io.terminal import escape_control_characters
from wicexp.report.terminal import TextColumn, fit_columns, wrap_paragraphs

ROW_NUMBER = "#"
"""The column of the numbers that `--compare` takes."""
SELECTED = "won"
"""The column that has a star in the row selected on dev. It has this name in CSV files, and no printed heading."""
WORSE = "↓"
"""The mark of a score that is significantly worse than the best in its column."""

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_|<>&$~]|\](?=[(\[:])")


class Number(NamedTuple):
    """A score in a table, with what is known of its uncertainty."""

    value: float
    style: str = ".1f"
    """The format of the value, of its interval and of its standard deviation."""
    interval: tuple[float, float] | None = None
    sd: float | None = None
    """The standard deviation over seeds."""
    is_best: bool = False
    """Whether the value is the best in its column. The page and LaTeX set such a value in bold."""
    corrected_p: float | None = None
    """The p-value of its difference from the best in its column, where that was tested."""
    is_worse: bool = False
    """Whether that difference is significant."""

    @property
    def value_text(self) -> str:
        """The value alone, as it is printed."""
        return format(self.value, self.style)

    @property
    def mark(self) -> str:
        """The mark that follows the value, or an empty string."""
        return WORSE if self.is_worse else ""

    @property
    def sd_text(self) -> str:
        """The standard deviation as in `±0.4`, or an empty string."""
        return "" if self.sd is None else f"±{self.sd:{self.style}}"

    @property
    def interval_text(self) -> str:
        """The interval as in `[52.0, 56.1]`, or an empty string."""
        if self.interval is None:
            return ""
        low, high = self.interval
        return f"[{low:{self.style}}, {high:{self.style}}]"

    def __str__(self) -> str:
        return " ".join(filter(None, [self.value_text + self.mark, self.sd_text, self.interval_text]))


class NumberedName(NamedTuple):
    """A system's name after its row's number. LaTeX has no such numbers, and shows the name alone."""

    number: int
    name: str

    def __str__(self) -> str:
        return f"{self.number}. {self.name}"


Cell = str | Number | NumberedName | None
PlainValue = str | float | None


@dataclass(frozen=True)
class Table:
    """A table of results, in no particular form."""

    name: str
    """The name of the table's files, without a suffix."""
    title: str
    columns: list[str]
    """The columns' names in CSV files and in W&B."""
    rows: list[list[Cell]]
    note: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    """The number of items, for the columns that are splits."""
    headings: dict[str, str] = field(default_factory=dict)
    """The printed heading, by the column's name, where the two differ."""
    naming_columns: Sequence[str] = ()
    """The columns that tell the rows apart, besides the first column. Each block of a divided table repeats them."""
    bold_note: str = "Bold is the best in its column."
    """The sentence that the forms with bold type add to the note."""
    brief: "Table | None" = None
    """A narrower table, which LaTeX uses if the full table does not fit across a page."""

    def column(self, index: int) -> list[Cell]:
        """Return one column's cells."""
        return [row[index] for row in self.rows]

    def heading(self, index: int) -> str:
        """Return a column's printed heading, without its number of items."""
        name = self.columns[index]
        return "" if name == SELECTED else self.headings.get(name, name)

    def is_numeric(self, index: int) -> bool:
        """Return whether a column holds numbers, which are aligned on the right."""
        return any(isinstance(cell, Number) for cell in self.column(index))

    def names_the_rows(self, index: int) -> bool:
        """Return whether a column helps to tell the rows apart."""
        return index == 0 or self.columns[index] in self.naming_columns

    @property
    def has_bold(self) -> bool:
        """Whether any score is marked as the best in its column."""
        return any(isinstance(cell, Number) and cell.is_best for row in self.rows for cell in row)

    def with_columns(self, indices: Sequence[int]) -> "Table":
        """Return the table with only these columns."""
        rows = [[row[index] for index in indices] for row in self.rows]
        return replace(self, columns=[self.columns[index] for index in indices], rows=rows)

    def compact(self) -> "Table":
        """Return the table without the columns that hold nothing."""
        filled_columns = []
        for index in range(len(self.columns)):
            if any(cell is not None for cell in self.column(index)):
                filled_columns.append(index)
        return self.with_columns(filled_columns)

    def with_best(self, columns: Iterable[str], *, higher_is_better: bool = True) -> "Table":
        """Return the table with the best score marked in each of these columns."""
        rows = [list(row) for row in self.rows]
        indices = [self.columns.index(name) for name in columns if name in self.columns]
        for index in indices:
            marked = mark_best(self.column(index), higher_is_better=higher_is_better)
            for row, cell in zip(rows, marked, strict=True):
                row[index] = cell
        return replace(self, rows=rows)

    def text(self) -> str:
        """Return the title, the table and the note for a terminal, with no line over 100 characters."""
        columns = [self._text_column(index) for index in range(len(self.columns))]
        note = escape_control_characters(self.note)
        blocks = [wrap_paragraphs(one_line(self.title)), fit_columns(columns), wrap_paragraphs(note)]
        return "\n".join(filter(None, blocks))

    def plain(self) -> tuple[list[str], list[list[PlainValue]]]:
        """Return the names of the columns and the rows for programs, with numbers in full.

        Each end of an interval, a standard deviation and a p-value get columns of their own.
        """
        names: list[str] = []
        rows: list[list[PlainValue]] = [[] for _ in self.rows]
        for index, name in enumerate(self.columns):
            cells = [_plain_values(cell) for cell in self.column(index)]
            for suffix in ("", " low", " high", " sd", " corrected p"):
                is_main_value = suffix == ""
                if is_main_value or any(suffix in values for values in cells):
                    names.append(name + suffix)
                    for row, values in zip(rows, cells, strict=True):
                        row.append(values.get(suffix))
        return names, rows

    def csv(self) -> str:
        """Return the plain form as the text of a CSV file."""
        columns, rows = self.plain()
        return csv_text([columns, *rows])

    def markdown(self) -> str:
        """Return the title, the table and the note as Markdown."""
        indices = range(len(self.columns))
        header = [_escape_markdown(self._heading_with_size(index)) for index in indices]
        rule = ["---:" if self.is_numeric(index) else "---" for index in indices]
        rows = [[_escape_markdown(_cell_text(cell)) for cell in row] for row in self.rows]
        body = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
        note = f"\n{_escape_markdown(self.note)}\n" if self.note else ""
        return f"**{_escape_markdown(self.title)}**\n\n{body}{note}"

    def html(self, *, with_title: bool = True) -> str:
        """Return the table and its note as a fragment of HTML."""
        classes = [' class="number"' if self.is_numeric(index) else "" for index in range(len(self.columns))]
        lines = ['<div class="scroll"><table>']
        if with_title:
            lines.append(f"<caption>{escape(self.title)}</caption>")
        header = ""
        for index, css_class in enumerate(classes):
            header += f'<th scope="col"{css_class}>{escape(self._heading_with_size(index))}</th>'
        lines.append(f"<thead><tr>{header}</tr></thead><tbody>")
        for row in self.rows:
            is_selected = SELECTED in self.columns and row[self.columns.index(SELECTED)]
            row_class = ' class="selected"' if is_selected else ""
            cells = [f"<td{css_class}>{_cell_html(cell)}</td>" for css_class, cell in zip(classes, row, strict=True)]
            lines.append(f"<tr{row_class}>{''.join(cells)}</tr>")
        lines.append("</tbody></table></div>")
        notes = self.note.splitlines()
        if self.has_bold:
            notes.insert(0, self.bold_note)
        lines += [f'<p class="note">{escape(note)}</p>' for note in notes]
        return "\n".join(lines)

    def _heading_with_size(self, index: int) -> str:
        heading = one_line(self.heading(index))
        size = self.sizes.get(self.columns[index])
        return f"{heading} (n={size:,})" if size else heading

    def _text_column(self, index: int) -> TextColumn:
        """Format a column so that its values, marks and standard deviations each line up."""
        cells = self.column(index)
        numbers = [cell for cell in cells if isinstance(cell, Number)]
        mark_width = max((len(number.mark) for number in numbers), default=0)
        sd_width = max((len(number.sd_text) for number in numbers), default=0)
        texts = []
        for cell in cells:
            if not isinstance(cell, Number):
                texts.append(_cell_text(cell))
                continue
            text = cell.value_text + cell.mark.ljust(mark_width)
            texts.append(f"{text} {cell.sd_text.ljust(sd_width)}" if sd_width else text)
        return TextColumn(
            heading=self._heading_with_size(index),
            cells=texts,
            intervals=[cell.interval_text if isinstance(cell, Number) else "" for cell in cells],
            is_numeric=bool(numbers),
            names_the_row=self.names_the_rows(index),
        )


def mark_best(cells: Sequence[Cell], *, higher_is_better: bool) -> list[Cell]:
    """Mark the best of two or more scores, and any that is printed the same."""
    values = [cell.value for cell in cells if isinstance(cell, Number)]
    if len(values) < 2:
        return list(cells)
    best = max(values) if higher_is_better else min(values)
    marked = list(cells)
    for index, cell in enumerate(cells):
        if isinstance(cell, Number):
            is_printed_as_best = cell.value_text == format(best, cell.style)
            marked[index] = cell._replace(is_best=is_printed_as_best)
    return marked


def align_columns(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Return rows as aligned text, with a rule under the first row.

    Args:
        rows: The headings, and then each row's cells.
        left: The number of leading columns that are aligned on the left. The other columns are aligned on the right.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width for width in widths]
    lines = []
    for row in [rows[0], rule, *rows[1:]]:
        cells = []
        for index, cell in enumerate(row):
            cells.append(cell.ljust(widths[index]) if index < left else cell.rjust(widths[index]))
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def csv_text(rows: Iterable[Sequence[PlainValue]]) -> str:
    """Return rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([csv_value(cell) for cell in row])
    return text.getvalue()


def one_line(text: str) -> str:
    """Replace line breaks, and anything else that a terminal would act on, with spaces."""
    return _CONTROL_CHARACTER.sub(" ", text)


def _cell_text(cell: Cell) -> str:
    return "" if cell is None else one_line(str(cell))


def _cell_html(cell: Cell) -> str:
    if not isinstance(cell, Number):
        return escape(_cell_text(cell))
    value = f"<strong>{cell.value_text}</strong>" if cell.is_best else cell.value_text
    interval = f"<small>{cell.interval_text}</small>" if cell.interval else ""
    return " ".join(filter(None, [value + cell.mark, cell.sd_text, interval]))


def _plain_values(cell: Cell) -> dict[str, PlainValue]:
    """Return a cell's values, by the suffixes of the columns that they go into."""
    if not isinstance(cell, Number):
        return {"": None if cell is None else str(cell)}
    values: dict[str, PlainValue] = {"": cell.value}
    if cell.interval:
        values[" low"], values[" high"] = cell.interval
    if cell.sd is not None:
        values[" sd"] = cell.sd
    if cell.corrected_p is not None:
        values[" corrected p"] = cell.corrected_p
    return values


def csv_value(cell: PlainValue) -> PlainValue:
    """Round a float to ten digits, and make text safe for a terminal and for a spreadsheet."""
    if isinstance(cell, float):
        return float(f"{cell:.10g}")
    if not isinstance(cell, str):
        return cell
    encodable = cell.encode(errors="replace").decode()  # This replaces lone surrogates, which UTF-8 cannot hold.
    text = escape_control_characters(encodable.replace("\r\n", "\n").replace("\r", "\n"))
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))
