"""The page of `wicexp change`, which needs no other file."""

from importlib import resources
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined

from wicexp.analysis.change import WordChange
from wicexp.analysis.induction import Clustering
from wicexp.io.plotting import COLOURS

_EXAMPLES_SHOWN = 2
_CHARACTERS_EACH_SIDE = 90
_PLOT_CENTRE = 50
_PLOT_RADIUS = 46
"""Each scatter plot is an SVG square of 100 by 100, with a small margin."""


class _SenseCell(NamedTuple):
    """What the page shows of one cluster in one corpus."""

    colour: str
    share: float
    examples: list[tuple[str, str, str]]
    """The text before the target, the target, and the text after it, for the most typical uses."""
    dots: str
    """An SVG path with a dot for each use."""


def render_page(changes: list[WordChange], old: str, new: str, stamps: list[str]) -> bytes:
    """Render the page for the corpora `old` and `new`. The `stamps` go into its head, where a later run finds them."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("change.html").read_text("utf-8"))
    measured = [(change, _sense_cells(change.senses)) for change in changes if change.senses]
    others = [change for change in changes if change.note]
    page = template.render(measured=measured, others=others, old=old, new=new, stamps=stamps)
    return page.encode(errors="replace")


def _sense_cells(clustering: Clustering) -> list[dict[str, _SenseCell]]:
    """Return a row for each cluster, with a cell for each corpus."""
    largest_coordinate = max(np.abs(points).max() for points in clustering.points) or 1.0
    table = []
    for cluster, (uses, points) in enumerate(zip(clustering.clusters, clustering.points, strict=True)):
        cells = {}
        for corpus, sample in clustering.corpora.items():
            rows = [row for row, use in enumerate(uses) if use in sample]
            coordinates = _PLOT_CENTRE + _PLOT_RADIUS * points[rows] / largest_coordinate
            cells[corpus] = _SenseCell(
                colour=COLOURS[cluster % len(COLOURS)],
                share=clustering.shares(corpus)[cluster],
                examples=[uses[row].shortened(_CHARACTERS_EACH_SIDE) for row in rows[:_EXAMPLES_SHOWN]],
                dots="".join(f"M{x:.0f} {y:.0f}h0" for x, y in coordinates),
            )
        table.append(cells)
    return table
