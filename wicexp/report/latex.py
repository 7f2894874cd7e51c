"""A table as LaTeX floats that fit a column or a page of the ACL style, and need no package but booktabs.

Widths are estimated from Computer Modern, which is wider than the style's Times. So a table fits in either font.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from wicexp.report.table import Cell, Number, Table, one_line

_COLUMN, _PAGE, _HEIGHT = 218.0, 454.0, 690.0
"""In points: a column is 7.7 cm wide, and the page 16 cm by 24.7."""
_SIZES = {"small": (10.0, 12.0), "footnotesize": (9.25, 11.0), "scriptsize": (8.5, 9.5)}
"""The em and the line's height in an 11-point document."""
_PADDING = 3
_EMS = {"il.,:;'!|[] ": 0.34, "fjrst()-I": 0.45, "mw%#@&+=<>": 0.85, "MW": 1.05}
_BOLD = 1.15
_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


class _Layout(NamedTuple):
    is_wide: bool
    size: str
    wrap: int
    """The most characters in a line of a text cell."""
    stacks_intervals: bool = False


class _Line(NamedTuple):
    """One line of one cell."""

    source: str
    ems: float


_LAYOUTS = [
    _Layout(False, "small", 60),
    _Layout(False, "footnotesize", 60),
    _Layout(True, "small", 60),
    *(_Layout(True, "footnotesize", wrap) for wrap in (60, 36, 28, 22)),
    *(_Layout(True, "scriptsize", wrap) for wrap in (36, 28, 22, 17)),
    *(_Layout(True, "scriptsize", wrap, True) for wrap in (28, 22, 17, 12)),
]
"""From the most readable down."""


def latex_floats(table: Table) -> str:
    """One float, or several where the table is too long or has too many columns for a page."""
    label = "tab:" + re.sub(r"[^A-Za-z0-9-]+", "-", table.name)
    floats = [r"% Needs \usepackage{booktabs}"]
    for number, (part, layout, rows) in enumerate(_parts(table), 1):
        caption = _caption(table) if number == 1 else f"{table.title}, continued."
        floats.append(_float(part, layout, rows, caption, label if number == 1 else f"{label}-{number}"))
    return "\n".join(floats) + "\n"


def escaped(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in one_line(text))


def _parts(table: Table) -> Iterator[tuple[Table, _Layout, list[list[list[_Line]]]]]:
    layout = next(
        (layout for layout in _LAYOUTS if _width(table, layout) <= (_PAGE if layout.is_wide else _COLUMN)), None
    )
    texts = 2 if table.is_numeric[1:2] == [False] else 1  # The columns that name a row, which each part repeats.
    if layout is None and len(table.columns) > texts + 1:
        middle = (texts + len(table.columns)) // 2
        for kept in (range(middle), [*range(texts), *range(middle, len(table.columns))]):
            rows = [[row[at] for at in kept] for row in table.rows]
            yield from _parts(replace(table, columns=[table.columns[at] for at in kept], rows=rows))
        return
    layout = layout or _LAYOUTS[-1]
    caption_lines = 2 + len(_caption(table)) // (85 if layout.is_wide else 40)
    room = (_HEIGHT - 12 * caption_lines - 40) / _SIZES[layout.size][1] - max(map(len, _header(table, layout)))
    page: list[list[list[_Line]]] = []
    for row in table.rows:
        cells = [_lines(cell, layout) for cell in row]
        if page and sum(max(map(len, earlier)) for earlier in [*page, cells]) > room:
            yield table, layout, page
            page = []
        page.append(cells)
    yield table, layout, page


def _width(table: Table, layout: _Layout) -> float:
    rows = [_header(table, layout), *([_lines(cell, layout) for cell in row] for row in table.rows)]
    ems = sum(max(line.ems for cell in column for line in cell) for column in zip(*rows, strict=True))
    return ems * _SIZES[layout.size][0] + 2 * _PADDING * (len(table.columns) - 1)


def _header(table: Table, layout: _Layout) -> list[list[_Line]]:
    """A heading breaks between its words where it is longer than the cells under it."""
    headings = []
    for at, name in enumerate(table.columns):
        longest = max((len(str(row[at] or "")) for row in table.rows), default=0)
        words = textwrap.wrap(one_line(name), max(1, min(longest, layout.wrap)), break_long_words=False)
        headings.append([_text(line) for line in words or [""]])
    return headings


def _lines(cell: Cell, layout: _Layout) -> list[_Line]:
    if not isinstance(cell, Number):
        return [_text(line) for line in textwrap.wrap(one_line(cell or ""), layout.wrap) or [""]]
    value = _number(format(cell.value, cell.style))
    if cell.is_best:
        value = _Line(rf"\textbf{{{value.source}}}", _BOLD * value.ems)
    if not cell.interval:
        return [value]
    low, high = (_number(format(end, cell.style)) for end in cell.interval)
    interval = _Line(f"{{[}}{low.source}, {high.source}{{]}}", low.ems + high.ems + _text("[, ]").ems)
    if layout.stacks_intervals:
        return [value, interval]
    return [_Line(f"{value.source} {interval.source}", value.ems + _text(" ").ems + interval.ems)]


def _number(text: str) -> _Line:
    source, ems = _text(text)
    return _Line("$-$" + source[1:], ems + 0.35) if text.startswith("-") else _Line(source, ems)


def _text(text: str) -> _Line:
    def ems(character: str) -> float:
        usual = 0.5 if character.isdigit() else 0.8 if character.isupper() else 0.56 if character.isascii() else 1.0
        return next((width for characters, width in _EMS.items() if character in characters), usual)

    return _Line(escaped(text), sum(map(ems, text)))


def _caption(table: Table) -> str:
    sizes = ", ".join(f"{name} n={n:,}" for name, n in table.sizes.items() if n and name in table.columns)
    has_best = any(isinstance(cell, Number) and cell.is_best for row in table.rows for cell in row)
    sentences = [f"{table.title} ({sizes})." if sizes else f"{table.title}.", table.note]
    return " ".join(filter(None, [*sentences, "Bold is the best in its column." if has_best else ""]))


def _float(table: Table, layout: _Layout, rows: list[list[list[_Line]]], caption: str, label: str) -> str:
    def source(cells: list[list[_Line]]) -> list[str]:
        depths = range(max(map(len, cells)))
        return [" & ".join(cell[at].source if at < len(cell) else "" for cell in cells) + r" \\" for at in depths]

    environment = "table*" if layout.is_wide else "table"
    columns = "".join("r" if is_numeric else "l" for is_numeric in table.is_numeric)
    return "\n".join(
        [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\{layout.size}\setlength{{\tabcolsep}}{{{_PADDING}pt}}",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            r"\toprule",
            *source(_header(table, layout)),
            r"\midrule",
            *(line for cells in rows for line in source(cells)),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{escaped(caption)}}}",
            rf"\label{{{label}}}",
            rf"\end{{{environment}}}",
        ]
    )
