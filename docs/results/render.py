"""Write the tables of results into the README and the docs: python docs/results/render.py.

A page asks for a table with the lines `<!-- results: NAME -->` and `<!-- end -->`, and NAME.yaml here holds it.
Such a file has `columns`, and `groups` of `rows`. A group of our own figures has the `command` that gives them, the
`commit` that first recorded them, and the `hardware`. A group with published figures has their `source`.
"""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parents[1]
_PLACE = re.compile(r"<!-- results: (?P<name>[\w-]+) -->\n(?:\n|\|.*\n)*<!-- end -->")
_KEYS_OF_OUR_FIGURES = {"command", "commit", "hardware"}


class Table(NamedTuple):
    """The headings and the cells of a table. A row's first cell is its label."""

    columns: list[str]
    rows: list[list[str]]


def read_table(name: str) -> Table:
    """Read a file of results. A file with `excerpt_of` names some rows and columns of another, and has no figures."""
    # This loader leaves every cell as text, so that 0.70 keeps its last digit.
    content = yaml.load((FOLDER / f"{name}.yaml").read_text("utf-8"), yaml.BaseLoader)
    if "excerpt_of" in content:
        return _excerpt(read_table(content["excerpt_of"]), content["columns"], content["rows"])
    rows = []
    for group in content["groups"]:
        if not (group.keys() >= _KEYS_OF_OUR_FIGURES or "source" in group):
            raise ValueError(f"{name}.yaml: a group needs a command, a commit and the hardware, or a source.")
        rows += group["rows"]
    for row in rows:
        if len(row) != len(content["columns"]):
            raise ValueError(f"{name}.yaml: the row {row[0]!r} does not have a cell for each column.")
    return Table(content["columns"], rows)


def _excerpt(table: Table, columns: list[str], labels: list[str]) -> Table:
    column_indices = [table.columns.index(column) for column in columns]
    row_by_label = {row[0]: row for row in table.rows}
    rows = []
    for label in labels:
        rows.append([row_by_label[label][index] for index in column_indices])
    return Table(columns, rows)


def as_markdown(table: Table) -> str:
    """Return a table's lines in Markdown."""
    lines = [table.columns, ["---"] * len(table.columns), *table.rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def with_current_tables(page: str) -> str:
    """Return a page's text with each of its tables written anew."""

    def current_table(place: re.Match[str]) -> str:
        name = place["name"]
        return f"<!-- results: {name} -->\n\n{as_markdown(read_table(name))}\n\n<!-- end -->"

    updated_page, table_count = _PLACE.subn(current_table, page)
    if table_count != page.count("<!-- results:"):
        raise ValueError("Only a table may stand between `<!-- results: NAME -->` and `<!-- end -->`.")
    return updated_page


def main() -> None:
    """Update every page."""
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
