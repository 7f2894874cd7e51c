"""The plots of a study. Each function gives None where it has nothing to draw."""

from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator
from numpy.typing import NDArray

from wicexp.components import registry
from wicexp.io.plotting import COLOURS, GREY, new_figure
from wicexp.report.leaderboard import standings
from wicexp.report.study import Section, Study
from wicexp.report.study_tables import figure as shown_figure
from wicexp.report.study_tables import metric_name, number, percent, slice_accuracies
from wicexp.report.table import Number, one_line

_LINES = ["-", "--", ":", "-."]


def main_metric(section: Section) -> Figure:
    split, info = section.last_split, section.info
    systems = [system for system in section.main if system.figures(split)]
    figure, (axes,) = new_figure(1, 1.1 + 0.24 * len(systems))
    has_intervals = any(system.interval(split) for system in systems)
    marks = {"mean, with its 95% interval": Line2D([], [], color=GREY, marker="o")} if has_intervals else {}
    for row, system in enumerate(systems):
        model, control = system.recipe[:2]
        _interval(
            axes, row, shown_figure(system, split), GREY if control else _colour(section.models.index(str(model)))
        )
        if len(seeds := [number(info, value).value for value in system.figures(split)]) > 1:
            (marks["a seed"],) = axes.plot(seeds, [row] * len(seeds), "|", color="black", markersize=8)
        if paper := section.paper(system):
            (marks["Ansell et al. 2019"],) = axes.plot(
                paper[split == "test"], row, "D", color="black", mfc="none", ms=5
            )
    axes.set_yticks(range(len(systems)), [_short(section.describe(system)) for system in systems])
    label = f"{split} {metric_name(info)}"
    if section.has_dev and section.winner in systems:
        axes.get_yticklabels()[systems.index(section.winner)].set_fontweight("bold")
        label += " (bold: the figure to quote)" if section.winner.is_nested else " (bold: the winner on dev)"
    axes.set(xlabel=label, ylim=(len(systems) - 0.4, -0.6))
    if marks:
        figure.legend(marks.values(), marks, loc="outside upper right", ncols=3)
    return figure


def quality_and_speed(study: Study) -> Figure | None:
    models = [
        (standing.speed, standing.mean, standing.name)
        for standing in standings(study)
        if standing.speed and standing.mean
    ]
    if not models:
        return None
    figure, (axes,) = new_figure(1, 4 + 0.1 * len(models))
    for at, (speed, mean, name) in enumerate(models):
        axes.plot(speed, mean, "os^D"[at // len(COLOURS) % 4], color=_colour(at), markersize=8, label=_short(name))
    axes.set(xscale="log", xlabel="words encoded a second", ylabel="mean over the tasks, out of 100")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.margins(0.1)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def over_C(section: Section) -> Figure | None:
    curves = {split: models for split in section.sizes if (models := section.over_C(split))}
    if not curves:
        return None
    figure, panels = new_figure(len(curves), 3.6, sharey=True)
    states = list(
        dict.fromkeys(state for models in curves.values() for by_state in models.values() for state in by_state)
    )
    is_alone, lines = len(section.models) == 1, {}
    for axes, (split, models) in zip(panels, curves.items(), strict=True):
        for model, state, points in (
            (m, s, points) for m, by_state in models.items() for s, points in by_state.items()
        ):
            colour = _colour(states.index(state) if is_alone else section.models.index(model))
            mean, low, high = (
                [number(section.info, sum_up(seeds)).value for seeds in points.values()] for sum_up in (fmean, min, max)
            )
            dashes = _LINES[states.index(state) % len(_LINES)]
            label = _short(state if is_alone else f"{model}: {state}")
            (lines[label],) = axes.plot(list(points), mean, dashes, marker="o", markersize=4, color=colour)
            axes.fill_between(list(points), low, high, color=colour, alpha=0.12, linewidth=0)
        values = sorted({C for by_state in models.values() for points in by_state.values() for C in points})
        axes.set(xscale="log", xlabel="C", ylabel=f"{split} {metric_name(section.info)}")
        # Where two grids interleave, their labels would overlap.
        spaced = [C for C, following in zip(values, [*values[1:], np.inf], strict=True) if following >= 1.9 * C]
        axes.set_xticks(spaced, [f"{C:g}" for C in spaced])
        axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3)
    return figure


def of_the_kind(section: Section) -> dict[str, Figure]:
    """What the task's registered kind draws of the winner's first seed, by caption."""
    split, trial, kind = section.last_split, section.winner.first, section.info.kind
    if not (kind and registry.is_registered("tasks", kind)) or (answers := trial.answers(split)) is None:
        return {}
    return registry.find("tasks", kind).plots(answers, trial.position, split)


def by_slice(section: Section) -> Figure | None:
    split = section.last_split
    found = [list(slice_accuracies(system, split)) for system in section.best_of_each_model]
    rows = list(dict.fromkeys((way, part) for slices in found for way, part, *_ in slices))
    if not rows:
        return None
    figure, (axes,) = new_figure(1, 1.1 + (0.16 + 0.07 * len(found)) * len(rows))
    for at, slices in enumerate(found):
        for way, part, n, share in slices:
            shift = 0.7 * ((at + 0.5) / len(found) - 0.5)
            _interval(axes, rows.index((way, part)) + shift, percent(share, n), _colour(at))
    axes.set_yticks(range(len(rows)), [_short(f"{way}: {part}") for way, part in rows])
    axes.set(xlabel=f"{split} accuracy, %, with 95% intervals", ylim=(len(rows) - 0.4, -0.6))
    handles = [Line2D([], [], color=_colour(at), marker="o") for at in range(len(found))]
    names = [_short(section.describe(system)) for system in section.best_of_each_model]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    return figure


def learning_curves(study: Study) -> Figure | None:
    origins = [(label, provenance) for label, seeds in study.models.items() for provenance in seeds]
    metrics = list(dict.fromkeys(name for _, provenance in origins for name in provenance.curves))
    if not metrics:
        return None
    (figure, panels), lines = new_figure(len(metrics), 3.3), {}
    for axes, metric in zip(panels, metrics, strict=True):
        for label, provenance in (pair for pair in origins if metric in pair[1].curves):
            tokens, values = np.array(provenance.curves[metric]).T
            colour, marker = _colour(list(study.models).index(label)), "o" if len(tokens) < 30 else ""
            (lines[_short(label)],) = axes.plot(tokens, values, color=colour, marker=marker, ms=3, linewidth=1)
        axes.set(xlabel="tokens read", ylabel=metric.replace("/", " ").replace("_", "-"), xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3)
    return figure


def clusters(word: str, points: list[NDArray[np.float64]], names: list[str]) -> Figure:
    figure, (axes,) = new_figure(1, 5.2 + 0.2 * len(names))
    for at, (cluster, name) in enumerate(zip(points, names, strict=True)):
        axes.scatter(*cluster.T, s=14, alpha=0.65, linewidths=0, color=_colour(at), label=_short(name))
        axes.annotate(
            str(at + 1), np.median(cluster, 0), ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"}
        )
    axes.set(title=_short(f"Uses of “{word}”"), xlabel="first principal component", ylabel="second principal component")
    figure.legend(loc="outside lower center", markerscale=2)
    return figure


def _interval(axes: Any, row: float, shown: Number | None, colour: str) -> None:
    assert shown
    if shown.interval:
        axes.plot(shown.interval, [row, row], color=colour, linewidth=1.5)
    axes.plot(shown.value, row, "o", color=colour, markersize=5)


def _colour(at: int) -> str:
    return COLOURS[at % len(COLOURS)]


def _short(label: str) -> str:
    return one_line(label if len(label) <= 72 else f"{label[:35]}…{label[-36:]}")
