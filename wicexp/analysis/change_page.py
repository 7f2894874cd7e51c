"""The page of `wicexp change`, which needs no other file."""

from importlib import resources
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from wicexp.analysis.change import WordChange
from wicexp.io.plotting import COLOURS

_EXAMPLES, _REACH = 2, 90


def render_page(changes: list[WordChange], old: str, new: str, stamps: list[str]) -> bytes:
    """The `stamps` go into the page's head, where a later run looks for them."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("change.html").read_text("utf-8"))
    measured = [(change, _senses(change)) for change in changes if change.senses]
    others = [change for change in changes if change.note]
    page = template.render(measured=measured, others=others, old=old, new=new, stamps=stamps)
    return page.encode(errors="replace")


def _senses(change: WordChange) -> list[dict[str, dict[str, Any]]]:
    """For each cluster and corpus: its share, its most typical sentences, and its points in a square of 100."""
    found = change.senses
    assert found
    reach, senses = max(np.abs(points).max() for points in found.points) or 1.0, []
    for number, (uses, points) in enumerate(zip(found.clusters, found.points, strict=True)):
        sides = {}
        for side, sample in found.corpora.items():
            rows = [at for at, use in enumerate(uses) if use in sample]
            sides[side] = {
                "colour": COLOURS[number % len(COLOURS)],
                "share": found.shares(side)[number],
                "examples": [uses[at].shortened(_REACH) for at in rows[:_EXAMPLES]],
                "dots": "".join(f"M{x:.0f} {y:.0f}h0" for x, y in 50 + 46 * points[rows] / reach),
            }
        senses.append(sides)
    return senses
