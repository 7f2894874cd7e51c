"""The plots of a study. Each function gives None where it has nothing to draw."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullLocator
from numpy.typing import NDArray

from wicexp.report.study import Section, Study
from wicexp.report.study_tables import slice_accuracies
from wicexp.report.table import one_line
from wicexp.stats import calibration_error, logistic, reliability, wilson_interval

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_GREY = "#777777"
_LINES = ["-", "--", ":", "-."]
_WIDTH = 9.0
_STYLE: Any = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Hold this while drawing and rendering."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=130, metadata={"CreationDate": None} if kind == "pdf" else None)
    figure.set_layout_engine("none")  # Laying out is half the cost, and once is enough.
    return content.getvalue()


def accuracies(section: Section) -> Figure:
    split, systems = section.last_split, section.main
    figure, (axes,) = _figure(1, 1.1 + 0.24 * len(systems))
    marks = {"mean, with its 95% interval": Line2D([], [], color=_GREY, marker="o")}
    for row, system in enumerate(systems):
        model, control = system.recipe[:2]
        colour = _GREY if control else _colour(section.models.index(str(model)))
        _interval(axes, row, system.accuracy(split), section.sizes[split], colour)
        if len(seeds := system.values(f"{split}/accuracy")) > 1:
            (marks["a seed"],) = axes.plot(100 * np.array(seeds), [row] * len(seeds), "|", color="black", markersize=8)
        if paper := section.paper(system):
            (marks["Ansell et al. 2019"],) = axes.plot(
                paper[split == "test"], row, "D", color="black", mfc="none", ms=5
            )
    axes.set_yticks(range(len(systems)), [_short(section.describe(system)) for system in systems])
    if section.winner in systems:
        axes.get_yticklabels()[systems.index(section.winner)].set_fontweight("bold")
    axes.set(xlabel=f"{split} accuracy, % (bold: the winner on dev)", ylim=(len(systems) - 0.4, -0.6))
    figure.legend(marks.values(), marks, loc="outside upper right", ncols=3)
    return figure


def over_C(section: Section) -> Figure | None:
    curves = {split: own for split in section.sizes if (own := section.over_C(split))}
    if not curves:
        return None
    figure, panels = _figure(len(curves), 3.6, sharey=True)
    states = list(dict.fromkeys(state for own in curves["dev"].values() for state in own))
    is_alone, lines = len(section.models) == 1, {}
    for axes, (split, models) in zip(panels, curves.items(), strict=True):
        for model, state, points in ((m, s, points) for m, own in models.items() for s, points in own.items()):
            colour = _colour(states.index(state) if is_alone else section.models.index(model))
            mean, low, high = ([100 * sum_up(seeds) for seeds in points.values()] for sum_up in (fmean, min, max))
            dashes = _LINES[states.index(state) % len(_LINES)]
            label = _short(state if is_alone else f"{model}: {state}")
            (lines[label],) = axes.plot(list(points), mean, dashes, marker="o", markersize=4, color=colour)
            axes.fill_between(list(points), low, high, color=colour, alpha=0.12, linewidth=0)
        values = sorted({C for own in models.values() for points in own.values() for C in points})
        axes.set(xscale="log", xlabel="C", ylabel=f"{split} accuracy, %")
        # Where two grids interleave, their labels would overlap.
        spaced = [C for C, following in zip(values, [*values[1:], np.inf], strict=True) if following >= 1.9 * C]
        axes.set_xticks(spaced, [f"{C:g}" for C in spaced])
        axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3)
    return figure


def scores(section: Section) -> Figure | None:
    """The winner's first seed: how its scores fall, and whether its probabilities come true."""
    split, trial = section.last_split, section.winner.first
    if (answers := trial.answers(split)) is None:
        return None
    figure, (left, right) = _figure(2, 3.4)
    log_odds, labels = np.array(answers.log_odds[trial.position]), np.array(answers.labels)
    edges = np.histogram_bin_edges(log_odds, 40)
    names = ("same sense", "different sense") if answers.pairs else answers.names[::-1]
    for own, name, colour in zip((labels, ~labels), names, _COLOURS, strict=False):
        left.hist(log_odds[own], edges, histtype="stepfilled", alpha=0.45, color=colour, label=name)
    left.axvline(0, color="black", linewidth=1)
    left.set(xlabel=f"score, as log-odds of {names[0]}", ylabel=f"{split} items")
    left.legend()
    right.plot([0, 1], [0, 1], color=_GREY, linewidth=1)
    for said, seen, size in reliability(logistic(log_odds), labels):
        right.plot([said, said], wilson_interval(seen, size), color=_COLOURS[0], linewidth=1)
        right.plot(said, seen, "o", color=_COLOURS[0], markersize=3 + 9 * (size / len(labels)) ** 0.5)
    title = f"expected calibration error {calibration_error(logistic(log_odds), labels):.3f}"
    right.set(xlabel="probability given", ylabel=f"share that is {names[0]}, on {split}", xlim=(0, 1), ylim=(0, 1))
    right.set_title(title, fontsize="medium")
    return figure


def by_slice(section: Section) -> Figure | None:
    split = section.last_split
    found = [list(slice_accuracies(system, split)) for system in section.best_of_each_model]
    rows = list(dict.fromkeys((way, part) for own in found for way, part, *_ in own))
    if not rows:
        return None
    figure, (axes,) = _figure(1, 1.1 + (0.16 + 0.07 * len(found)) * len(rows))
    for number, own in enumerate(found):
        for way, part, n, share in own:
            shift = 0.7 * ((number + 0.5) / len(found) - 0.5)
            _interval(axes, rows.index((way, part)) + shift, share, n, _colour(number))
    axes.set_yticks(range(len(rows)), [_short(f"{way}: {part}") for way, part in rows])
    axes.set(xlabel=f"{split} accuracy, %, with 95% intervals", ylim=(len(rows) - 0.4, -0.6))
    handles = [Line2D([], [], color=_colour(number), marker="o") for number in range(len(found))]
    names = [_short(section.describe(system)) for system in section.best_of_each_model]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    return figure


def learning_curves(study: Study) -> Figure | None:
    origins = [(label, origin) for label, own in study.models.items() for origin in own]
    metrics = list(dict.fromkeys(name for _, origin in origins for name in origin.curves))
    if not metrics:
        return None
    (figure, panels), lines = _figure(len(metrics), 3.3), {}
    for axes, metric in zip(panels, metrics, strict=True):
        for label, origin in (pair for pair in origins if metric in pair[1].curves):
            tokens, values = np.array(origin.curves[metric]).T
            colour, marker = _colour(list(study.models).index(label)), "o" if len(tokens) < 30 else ""
            (lines[_short(label)],) = axes.plot(tokens, values, color=colour, marker=marker, ms=3, linewidth=1)
        axes.set(xlabel="tokens read", ylabel=metric.replace("/", " ").replace("_", "-"), xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3)
    return figure


def clusters(word: str, points: list[NDArray[np.float64]], names: list[str]) -> Figure:
    figure, (axes,) = _figure(1, 5.2 + 0.2 * len(names))
    for number, (own, name) in enumerate(zip(points, names, strict=True)):
        axes.scatter(*own.T, s=14, alpha=0.65, linewidths=0, color=_colour(number), label=_short(name))
        axes.annotate(
            str(number + 1), np.median(own, 0), ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"}
        )
    axes.set(title=_short(f"Uses of “{word}”"), xlabel="first principal component", ylabel="second principal component")
    figure.legend(loc="outside lower center", markerscale=2)
    return figure


def _figure(panels: int, height: float, sharey: bool = False) -> tuple[Figure, list[Any]]:
    figure = Figure((_WIDTH, min(height, 100)), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False, sharey=sharey)[0])


def _interval(axes: Any, row: float, share: float, n: int, colour: str) -> None:
    axes.plot(100 * np.array(wilson_interval(share, n)), [row, row], color=colour, linewidth=1.5)
    axes.plot(100 * share, row, "o", color=colour, markersize=5)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _short(label: str) -> str:
    return one_line(label if len(label) <= 72 else f"{label[:35]}…{label[-36:]}")
