"""The page of `wicexp change`. It has no script and needs no other file: a click shows sentences through CSS alone."""

from collections.abc import Sequence
from functools import partial
from importlib import resources
from typing import NamedTuple

import matplotlib
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from wicexp.analysis.change_results import Changes, WordChange
from wicexp.analysis.controls import CONTROL_WORDS
from wicexp.analysis.figures import colour_of, ranking_figure, timeline_figure
from wicexp.io import plotting
from wicexp.io.outputs import file_name_for

MOST_WORDS_DRAWN = 100
"""The page and the figures show the words with the largest change. The tables have all."""
RANKING = "ranking"


class StudyFigures(NamedTuple):
    """The figures of a study, as SVG for the page, and as PDF files by their names without a suffix."""

    ranking: Markup
    timelines: list[Markup]
    pdfs: dict[str, bytes]


def draw_figures(changes: Changes) -> StudyFigures:
    """Draw the ranking, and a timeline for each of the first words."""
    drawn = _drawn_words(changes)
    with plotting.style():
        ranking = ranking_figure(drawn, links=[f"#word-{number}" for number in range(1, len(drawn) + 1)])
        figures = StudyFigures(_inline_svg(ranking), timelines=[], pdfs={RANKING: plotting.render(ranking, "pdf")})
        for number, change in enumerate(drawn, 1):
            assert change.senses
            timeline = timeline_figure(change.senses, change.per_million, link=partial(_link_to_uses, number))
            figures.timelines.append(_inline_svg(timeline))
            name = file_name_for(change.word)
            while name.casefold() in map(str.casefold, figures.pdfs):
                name += "_"
            figures.pdfs[name] = plotting.render(timeline, "pdf")
    return figures


def render_page(changes: Changes, figures: StudyFigures, corpora: Sequence[str], stamps: list[str]) -> bytes:
    """Render the page. The `stamps` go into its head, where a later run finds them."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("change.html").read_text("utf-8"))
    page = template.render(
        changes=changes,
        drawn=list(zip(_drawn_words(changes), figures.timelines, strict=True)),
        ranking=figures.ranking,
        corpora=corpora,
        control_words=CONTROL_WORDS,
        colour_of=colour_of,
        stamps=stamps,
    )
    return page.encode(errors="replace")


def _drawn_words(changes: Changes) -> list[WordChange]:
    return [change for change in changes if change.senses][:MOST_WORDS_DRAWN]


def _link_to_uses(word_number: int, sense_number: int, period: int) -> str:
    return f"#uses-{word_number}-{sense_number}-{period}"


def _inline_svg(figure: Figure) -> Markup:
    """Render a figure for the page. Matplotlib escapes its text, and would open its links in a new tab."""
    # The browser's fonts have more scripts than Matplotlib's. A fixed salt gives the same ids in every run.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wicexp"}):
        svg = plotting.render(figure, "svg").decode()
    return Markup(svg[svg.index("<svg") :].replace(' target="_blank"', ""))
