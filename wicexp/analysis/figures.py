"""The figures of a corpus study. The page and the PDF files show the same ones."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from wicexp.analysis.change_results import WordChange
from wicexp.analysis.clustering import Clustering, InducedSense
from wicexp.data.index.periods import Periods
from wicexp.io.plotting import COLOURS, GREY

_WIDTH_INCHES = 7.5
_LEGEND_CHARACTERS = 105
_LEGEND_LINE_INCHES = 0.2
_MARKERS = "osD^vPX"
_MOST_LABELLED_PERIODS = 14
_MOST_UPRIGHT_LABEL_CHARACTERS = 70
_LONGEST_LABEL = 25
_DODGE = 0.3
"""The senses' points are spread over this share of the distance between two periods, so that none hides another."""

ShareLink = Callable[[int, int], str]
"""Gives the address behind a point, from the sense's number and the period's index."""


def colour_of(sense: InducedSense) -> str:
    """Return the colour that a sense has in every figure."""
    return COLOURS[(sense.number - 1) % len(COLOURS)]


def timeline_figure(clustering: Clustering, per_million: Mapping[str, float], link: ShareLink) -> Figure:
    """Draw each sense's share of each period, above the word's frequency."""
    figure = _new_figure(4.2, clustering)
    share_axes, frequency_axes = figure.subplots(nrows=2, sharex=True, height_ratios=[3, 1])
    _draw_shares(share_axes, clustering, link)
    positions = _positions(clustering.periods)
    frequency_axes.bar(positions, list(per_million.values()), width=0.6 * _spacing(positions), color=GREY)
    frequency_axes.set_ylabel("per million\nwords")
    _label_periods(frequency_axes, clustering.periods)
    _add_title_and_legend(figure, clustering)
    return figure


def senses_figure(clustering: Clustering, *, shows_shares: bool) -> Figure:
    """Draw the assigned uses on their first two principal components, and perhaps the senses' shares below."""
    figure = _new_figure(7.0 if shows_shares else 4.8, clustering)
    scatter_axes, *lower_axes = figure.subplots(nrows=2 if shows_shares else 1, squeeze=False)[:, 0]
    for sense in clustering.senses:
        scatter_axes.scatter(*sense.points.T, s=14, alpha=0.65, linewidths=0, color=colour_of(sense))
        centre = tuple(np.median(sense.points, axis=0))
        circle = {"boxstyle": "circle", "fc": "white"}
        scatter_axes.annotate(str(sense.number), centre, ha="center", va="center", bbox=circle)
    scatter_axes.set(xlabel="first principal component", ylabel="second principal component")
    for share_axes in lower_axes:
        _draw_shares(share_axes, clustering, link=None)
        _label_periods(share_axes, clustering.periods)
    _add_title_and_legend(figure, clustering)
    return figure


def ranking_figure(changes: Sequence[WordChange], links: Sequence[str]) -> Figure:
    """Draw each word's change with its interval, beside the change of its control words."""
    figure = Figure((_WIDTH_INCHES, 1.1 + 0.2 * len(changes)), layout="constrained")
    axes = figure.subplots()
    for row, (change, link) in enumerate(zip(changes, links, strict=True)):
        colour = COLOURS[0] if change.changed else GREY
        axes.hlines(row, change.change_low or 0, change.change_high or 0, color=colour)
        if change.control is not None:
            axes.plot(change.control, row, "|", color=COLOURS[1], markersize=9)
        axes.plot(change.change or 0, row, "o", color=colour, url=link, clip_on=False)
    axes.set_yticks(range(len(changes)), [change.word[:_LONGEST_LABEL] for change in changes])
    axes.set(xlabel="change, with its 95% interval", ylim=(len(changes) - 0.5, -0.5))
    axes.set_xlim(left=0)
    legend = [
        Line2D([], [], marker="o", color=COLOURS[0], label="flagged"),
        Line2D([], [], marker="o", color=GREY, label="not flagged"),
        Line2D([], [], marker="|", linestyle="", color=COLOURS[1], label="upper quartile of the control words"),
    ]
    figure.legend(handles=legend, loc="outside upper center", ncols=len(legend))
    return figure


def _new_figure(height_without_legend: float, clustering: Clustering) -> Figure:
    legend_lines = sum(_legend_label(sense).count("\n") + 1 for sense in clustering.senses)
    return Figure((_WIDTH_INCHES, height_without_legend + _LEGEND_LINE_INCHES * legend_lines), layout="constrained")


def _draw_shares(axes: Axes, clustering: Clustering, link: ShareLink | None) -> None:
    periods = clustering.periods
    positions = _positions(periods)
    shares_by_period = [clustering.shares_with_intervals(name) for name in periods.names]
    sense_count = len(clustering.senses)
    has_many_periods = len(positions) > 2 * _MOST_LABELLED_PERIODS
    for index, sense in enumerate(clustering.senses):
        offset = _DODGE * _spacing(positions) * (index - (sense_count - 1) / 2) / sense_count
        x = np.array(positions) + offset
        # A period without uses has no share. It becomes NaN, which leaves a gap in the line.
        _, shares, lows, highs = np.array([shares[index] for shares in shares_by_period], float).T
        colour = colour_of(sense)
        if periods.is_ordered:
            axes.plot(x, shares, color=colour, linewidth=1.3)
        axes.vlines(x, lows, highs, color=colour, alpha=0.15 if has_many_periods else 0.4)
        for period in np.flatnonzero(~np.isnan(shares)).tolist():
            (point,) = axes.plot(x[period], shares[period], _marker_of(sense), color=colour)
            point.set(markersize=3 if has_many_periods else 6, url=link(sense.number, period) if link else None)
    axes.set(ylabel="share of assigned uses,\nwith 95% interval", ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))


def _positions(periods: Periods) -> list[int]:
    return [int(name) for name in periods.names] if periods.are_years else list(range(len(periods.names)))


def _spacing(positions: list[int]) -> int:
    return int(np.diff(positions).min()) if len(positions) > 1 else 1


def _label_periods(axes: Axes, periods: Periods) -> None:
    positions = _positions(periods)
    if periods.are_years:
        axes.set_xlabel("first year of the period")
        if len(positions) > _MOST_LABELLED_PERIODS:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            return
    stride = math.ceil(len(positions) / (3 * _MOST_LABELLED_PERIODS))
    labels = [name[-_LONGEST_LABEL:] for name in periods.names[::stride]]
    axes.set_xticks(positions[::stride], labels)
    if sum(map(len, labels)) > _MOST_UPRIGHT_LABEL_CHARACTERS:
        axes.tick_params(axis="x", labelrotation=90)


def _add_title_and_legend(figure: Figure, clustering: Clustering) -> None:
    figure.suptitle(f"Senses of “{clustering.word[:_LEGEND_CHARACTERS]}”")
    legend = [
        Line2D([], [], marker=_marker_of(sense), linestyle="", color=colour_of(sense), label=_legend_label(sense))
        for sense in clustering.senses
    ]
    figure.legend(handles=legend, loc="outside lower left", fontsize=8.5)


def _legend_label(sense: InducedSense) -> str:
    return textwrap.fill(f"{sense.number}. {sense.label}", _LEGEND_CHARACTERS)


def _marker_of(sense: InducedSense) -> str:
    return _MARKERS[(sense.number - 1) % len(_MARKERS)]
