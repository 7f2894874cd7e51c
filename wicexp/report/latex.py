"""A table as LaTeX floats that fit a column or a page of the ACL style, and need no package but booktabs.

Widths are estimated from Computer Modern, which is wider than the style's Times. So a table fits in either font.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from wicexp.report.table import ROW_NUMBER, SELECTED, WORSE, Cell, Number, NumberedName, Table, one_line
from wicexp.report.terminal import wrap_name

# Lengths are in points. A column is 7.7 cm wide, and the page's text is 16 cm by 24.7.
_COLUMN_WIDTH = 218.0
_PAGE_WIDTH = 454.0
_PAGE_HEIGHT = 690.0
_CELL_PADDING = 3
_RULES_AND_SKIPS = 40
_CAPTION_LINE_HEIGHT = 12
_CAPTION_CHARACTER_WIDTH = 5.4
_SPARE_CAPTION_LINES = 2
_FEWEST_LINES = 10
"""A float has room for this many lines, however long its caption is."""

_EMS = {"il.,:;'!|[] ": 0.34, "fjrst()-I": 0.45, "mw%#@&+=<>±": 0.85, "MW": 1.05, WORSE: 0.5}
"""The widths in ems of unusually narrow or wide characters. Each key lists the characters of one width."""
_DIGIT_EMS = 0.5
_CAPITAL_EMS = 0.8
_OTHER_ASCII_EMS = 0.56
_NON_ASCII_EMS = 1.0
_BOLD_STRETCH = 1.15
_MINUS_EXTRA_EMS = 0.35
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
    "±": r"$\pm$",
    "†": r"$\dagger$",
    WORSE: r"$\downarrow$",
}


class _Font(NamedTuple):
    """A size of type, measured in an 11-point document."""

    command: str
    em: float
    line_height: float


_SMALL = _Font("small", em=10.0, line_height=12.0)
_FOOTNOTE = _Font("footnotesize", em=9.25, line_height=11.0)


class _FloatLayout(NamedTuple):
    """One way to set a table. A stacked interval or standard deviation goes under its value, and not beside it."""

    max_width: float
    font: _Font
    text_width: int = 60
    """The most characters in a line of a text cell."""
    stacks_intervals: bool = False
    stacks_sd: bool = False


_LAYOUTS = [
    _FloatLayout(_COLUMN_WIDTH, _SMALL),
    _FloatLayout(_COLUMN_WIDTH, _FOOTNOTE),
    _FloatLayout(_PAGE_WIDTH, _SMALL),
    *(_FloatLayout(_PAGE_WIDTH, _FOOTNOTE, text_width) for text_width in (60, 36, 28, 22)),
    _FloatLayout(_PAGE_WIDTH, _SMALL, 36, stacks_intervals=True),
    *(_FloatLayout(_PAGE_WIDTH, _FOOTNOTE, text_width, stacks_intervals=True) for text_width in (28, 22, 17)),
    *(
        _FloatLayout(_PAGE_WIDTH, _FOOTNOTE, text_width, stacks_intervals=True, stacks_sd=True)
        for text_width in (28, 22, 17, 12)
    ),
]
"""The layouts, from the most readable down. A table that fits none is divided, and never set in smaller type."""


class _Line(NamedTuple):
    """One line of one cell, with its estimated width."""

    source: str
    ems: float


def latex_floats(table: Table) -> str:
    """Return the table as one float, or as several where it is too long or too wide for a page."""
    if table.brief and _first_fitting_layout(table) is None:
        table = table.brief
    table = _for_a_paper(table)
    label = "tab:" + re.sub(r"[^A-Za-z0-9-]+", "-", table.name)
    caption = _caption(table)
    floats: list[str] = []
    for block in _column_blocks(table):
        layout = _first_fitting_layout(block) or _LAYOUTS[-1]
        for page in _pages(block, layout, caption):
            if floats:
                floats.append(_float(page, layout, f"{table.title}, continued.", f"{label}-{len(floats) + 1}"))
            else:
                floats.append(_float(page, layout, caption, label))
    return "\n".join([r"% Needs \usepackage{booktabs}", *floats]) + "\n"


def _for_a_paper(table: Table) -> Table:
    """Drop the rows' numbers, and move the star of the row that was selected on dev to its first name."""
    rows = [[cell.name if isinstance(cell, NumberedName) else cell for cell in row] for row in table.rows]
    kept = [index for index, name in enumerate(table.columns) if name not in (ROW_NUMBER, SELECTED)]
    if SELECTED in table.columns:
        star_column = table.columns.index(SELECTED)
        for row in rows:
            name_columns = [index for index in kept if table.names_the_rows(index) and isinstance(row[index], str)]
            if row[star_column] and name_columns:
                first_name_column = name_columns[0]
                row[first_name_column] = f"{row[first_name_column]} {row[star_column]}"
    return replace(table, rows=[list(row) for row in rows]).with_columns(kept)


def _caption(table: Table) -> str:
    shown_sizes = {name: size for name, size in table.sizes.items() if size and name in table.columns}
    sizes = ", ".join(f"{name} n={size:,}" for name, size in shown_sizes.items())
    title = f"{table.title} ({sizes})." if sizes else f"{table.title}."
    bold_note = table.bold_note if table.has_bold else ""
    return " ".join(filter(None, [title, bold_note, table.note]))


def _first_fitting_layout(table: Table) -> _FloatLayout | None:
    return next((layout for layout in _LAYOUTS if _width(table, layout) <= layout.max_width), None)


def _column_blocks(table: Table) -> list[Table]:
    """Halve a table's columns until each block fits across a page. Every block has the columns that name the rows."""
    naming = [index for index in range(len(table.columns)) if table.names_the_rows(index)]
    others = [index for index in range(len(table.columns)) if index not in naming]
    if len(others) < 2 or _first_fitting_layout(table):
        return [table]
    middle = len(others) // 2
    left = table.with_columns(naming + others[:middle])
    right = table.with_columns(naming + others[middle:])
    return _column_blocks(left) + _column_blocks(right)


def _pages(table: Table, layout: _FloatLayout, caption: str) -> list[Table]:
    """Divide a table's rows so that each group, with the header and the caption, fits down a page."""
    caption_lines = _SPARE_CAPTION_LINES + len(caption) * _CAPTION_CHARACTER_WIDTH // layout.max_width
    free_height = _PAGE_HEIGHT - _CAPTION_LINE_HEIGHT * caption_lines - _RULES_AND_SKIPS
    header_lines = max(map(len, _header(table, layout)))
    available_lines = max(_FEWEST_LINES, free_height / layout.font.line_height - header_lines)
    pages: list[list[list[Cell]]] = [[]]
    used_lines = 0
    for row in table.rows:
        row_lines = max(len(_cell_lines(cell, layout)) for cell in row)
        if pages[-1] and used_lines + row_lines > available_lines:
            pages.append([])
            used_lines = 0
        pages[-1].append(row)
        used_lines += row_lines
    return [replace(table, rows=rows) for rows in pages]


def _width(table: Table, layout: _FloatLayout) -> float:
    """Estimate a table's width in points."""
    ems = 0.0
    for index, heading in enumerate(_header(table, layout)):
        lines = [line for cell in table.column(index) for line in _cell_lines(cell, layout)]
        ems += max(line.ems for line in heading + lines)
    return ems * layout.font.em + 2 * _CELL_PADDING * (len(table.columns) - 1)


def _header(table: Table, layout: _FloatLayout) -> list[list[_Line]]:
    """Return each heading's lines. A heading breaks between its words where it is longer than the cells under it."""
    headings = []
    for index in range(len(table.columns)):
        heading = one_line(table.heading(index))
        longest_cell = max((len(str(cell or "")) for cell in table.column(index)), default=0)
        longest_word = max(map(len, heading.split()), default=1)
        width = min(max(longest_cell, longest_word), layout.text_width)
        headings.append([_text_line(line) for line in wrap_name(heading, width)])
    return headings


def _cell_lines(cell: Cell, layout: _FloatLayout) -> list[_Line]:
    """Return a cell's lines. Text is wrapped, and a number is followed by its standard deviation and its interval."""
    if not isinstance(cell, Number):
        wrapped = wrap_name(one_line(str(cell or "")), layout.text_width)
        return [_text_line(line) for line in wrapped]
    value = _number_line(cell.value_text)
    if cell.is_best:
        value = _Line(rf"\textbf{{{value.source}}}", _BOLD_STRETCH * value.ems)
    lines = [_Line(value.source + _escape(cell.mark), value.ems + _text_line(cell.mark).ems)]
    for text, is_stacked in [(cell.sd_text, layout.stacks_sd), (cell.interval_text, layout.stacks_intervals)]:
        if not text:
            continue
        addition = _number_line(text)
        if is_stacked:
            lines.append(addition)
        else:
            last = lines.pop()
            lines.append(_Line(f"{last.source} {addition.source}", last.ems + _character_ems(" ") + addition.ems))
    return lines


def _number_line(text: str) -> _Line:
    """Set numbers with real minus signs. The hyphen of an exponent stays."""
    line = _text_line(text)
    source, minus_signs = re.subn(r"(?<!e)-", "$-$", line.source)
    return _Line(source, line.ems + minus_signs * _MINUS_EXTRA_EMS)


def _text_line(text: str) -> _Line:
    return _Line(_escape(text), sum(map(_character_ems, text)))


def _character_ems(character: str) -> float:
    """Estimate a character's width in ems."""
    for characters, ems in _EMS.items():
        if character in characters:
            return ems
    if character.isdigit():
        return _DIGIT_EMS
    if character.isupper():
        return _CAPITAL_EMS
    return _OTHER_ASCII_EMS if character.isascii() else _NON_ASCII_EMS


def _escape(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in one_line(text))


def _float(table: Table, layout: _FloatLayout, caption: str, label: str) -> str:
    """Return the source of one float. It spans both of the page's columns if the layout needs that."""
    environment = "table*" if layout.max_width > _COLUMN_WIDTH else "table"
    alignments = "".join("r" if table.is_numeric(index) else "l" for index in range(len(table.columns)))
    body = []
    for row in table.rows:
        body += _row_source([_cell_lines(cell, layout) for cell in row])
    return "\n".join(
        [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\{layout.font.command}\setlength{{\tabcolsep}}{{{_CELL_PADDING}pt}}",
            rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}",
            r"\toprule",
            *_row_source(_header(table, layout)),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{_escape(caption)}}}",
            rf"\label{{{label}}}",
            rf"\end{{{environment}}}",
        ]
    )


def _row_source(cells: list[list[_Line]]) -> list[str]:
    """Return a row of the tabular for each line of the tallest cell."""
    rows = []
    for depth in range(max(map(len, cells))):
        sources = [cell[depth].source if depth < len(cell) else "" for cell in cells]
        rows.append(" & ".join(sources) + r" \\")
    return rows
