"""Lay out columns of text so that they fit a terminal, without leaving anything out."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH = 100
_CONTINUATION = "  "
"""The indent of a wrapped cell's further lines, which keeps them from being read as rows."""
_UP_TO_A_BREAK = re.compile(r"[^ /_-]*[ /_-]|[^ /_-]+")
"""A piece of a name, up to and including the next character after which a line may break."""


@dataclass(frozen=True)
class TextColumn:
    """A table's column, with its cells already formatted."""

    heading: str
    cells: list[str]
    intervals: list[str]
    """Each cell's interval, or an empty string. It goes beside the cell, or under it where space is short."""
    is_numeric: bool
    names_the_row: bool
    """Whether every block repeats this column, where a table is too wide for one."""


class _Layout(NamedTuple):
    """One way to lay out a table. A stacked interval goes under its value, and not beside it."""

    text_width: int
    """The most characters in one line of a text cell."""
    wraps_headings: bool = True
    stacks_intervals: bool = False
    gap: str = "  "


class _LaidOutColumn(NamedTuple):
    """The lines of a column's heading and of each of its cells."""

    heading: list[str]
    cells: list[list[str]]
    width: int
    is_numeric: bool


_LAYOUTS = [
    _Layout(WIDTH, wraps_headings=False),
    *(_Layout(text_width) for text_width in (60, 44, 34, 26)),
    *(_Layout(text_width, stacks_intervals=True) for text_width in (44, 34, 26, 20)),
    *(_Layout(text_width, stacks_intervals=True, gap=" ") for text_width in (20, 16, 13)),
]
"""The layouts that keep a table in one block, from the most readable down."""
_BLOCK_LAYOUTS = [_Layout(text_width, stacks_intervals=True) for text_width in (26, 20, 12)]
"""The layouts for a table that must be divided into blocks."""


def fit_columns(columns: Sequence[TextColumn]) -> str:
    """Return the columns as lines of at most `WIDTH` characters.

    Where they are too wide, headings and long text are wrapped first, then intervals move under their scores, and as a
    last resort the columns are divided into blocks, one below the other.
    """
    for layout in _LAYOUTS:
        if _fits(columns, layout):
            return _draw(columns, layout)
    naming = [column for column in columns if column.names_the_row]
    others = [column for column in columns if not column.names_the_row]
    layout = _block_layout(naming, others)
    blocks = [[*naming, *others[:1]]]
    for column in others[1:]:
        if _fits([*blocks[-1], column], layout):
            blocks[-1].append(column)
        else:
            blocks.append([*naming, column])
    return "\n\n".join(_draw(block, layout) for block in blocks)


def wrap_paragraphs(text: str) -> str:
    """Wrap each line of the text to `WIDTH`, and indent what continues it."""
    lines = []
    for paragraph in text.split("\n"):
        indent = " " * (len(paragraph) - len(paragraph.lstrip(" "))) + _CONTINUATION
        lines.append(textwrap.fill(paragraph, WIDTH, subsequent_indent=indent, break_on_hyphens=False))
    return "\n".join(lines)


def wrap_name(text: str, width: int) -> list[str]:
    """Divide a name into lines, after a space, slash, underscore or hyphen where it has one."""
    lines = [""]
    for chunk in _UP_TO_A_BREAK.findall(text):
        if lines[-1] and len(lines[-1] + chunk.rstrip()) > width:
            lines.append("")
        lines[-1] += chunk
        while len(lines[-1].rstrip()) > width:
            too_long = lines.pop()
            lines += [too_long[:width], too_long[width:]]
    return [line.rstrip() for line in lines]


def _block_layout(naming: Sequence[TextColumn], others: Sequence[TextColumn]) -> _Layout:
    """Return the first layout in which each of the `others` fits beside the columns that name the rows."""
    for layout in _BLOCK_LAYOUTS:
        if all(_fits([*naming, column], layout) for column in others):
            return layout
    return _BLOCK_LAYOUTS[-1]


def _fits(columns: Sequence[TextColumn], layout: _Layout) -> bool:
    gaps = len(layout.gap) * (len(columns) - 1)
    return gaps + sum(_lay_out(column, layout).width for column in columns) <= WIDTH


def _lay_out(column: TextColumn, layout: _Layout) -> _LaidOutColumn:
    """Divide a column's heading and cells into lines, and measure the column's width."""
    interval_width = max(map(len, column.intervals), default=0)
    cells = []
    for text, interval in zip(column.cells, column.intervals, strict=True):
        if not interval_width:
            cells.append(_text_lines(text, layout.text_width))
        elif layout.stacks_intervals:
            cells.append([text, interval] if interval else [text])
        else:
            cells.append([f"{text} {interval.ljust(interval_width)}"])
    cell_width = max((len(line) for cell in cells for line in cell), default=0)
    heading = [column.heading]
    if layout.wraps_headings:
        longest_word = max(map(len, column.heading.split()), default=1)
        heading = wrap_name(column.heading, max(cell_width, min(longest_word, layout.text_width)))
    width = max(cell_width, *map(len, heading))
    return _LaidOutColumn(heading, cells, width, column.is_numeric)


def _text_lines(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    first, *rest = wrap_name(text, width - len(_CONTINUATION))
    return [first, *(_CONTINUATION + line for line in rest)]


def _draw(columns: Sequence[TextColumn], layout: _Layout) -> str:
    """Return the columns side by side, with a rule under their headings."""
    laid_out = [_lay_out(column, layout) for column in columns]
    header_height = max(len(column.heading) for column in laid_out)
    # Headings sit on the rule, so a short one gets blank lines above it.
    headings = [[""] * (header_height - len(column.heading)) + column.heading for column in laid_out]
    rule = [["-" * column.width] for column in laid_out]
    body = zip(*(column.cells for column in laid_out), strict=True)
    lines = []
    for row in [headings, rule, *body]:
        for depth in range(max(map(len, row))):
            padded = []
            for column, cell in zip(laid_out, row, strict=True):
                text = cell[depth] if depth < len(cell) else ""
                padded.append(text.rjust(column.width) if column.is_numeric else text.ljust(column.width))
            lines.append(layout.gap.join(padded).rstrip())
    return "\n".join(lines)
