"""Show a result as a table in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table in which every cell is plain text."""
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
    for row in rows:
        lines.append("".join(f"<td>{escape(str(cell))}</td>" for cell in row))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    # The classes keep a notebook from reading the text between two dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
