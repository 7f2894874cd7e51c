"""The plots of a study. Each function returns None where it has nothing to draw."""

import math
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from wicexp.components import registry
from wicexp.io.plotting import COLOURS, GREY, new_figure
from wicexp.report.ablations import published_ablation, published_score
from wicexp.report.distinct import distinct
from wicexp.report.leaderboard import Standing, column_title
from wicexp.report.number_formats import metric_name, metric_number, system_score
from wicexp.report.section import Curve, Section
from wicexp.report.study import Study
from wicexp.report.subsets import slice_scores
from wicexp.report.systems import System
from wicexp.report.table import Number, one_line
from wicexp.report.terminal import wrap_name
from wicexp.results.provenance import Provenance

_LINE_STYLES = ["-", "--", ":", "-."]
_MARKERS = "os^D"
_LABEL_WIDTH = 44
"""The most characters in one line of a label."""
_LINE_HEIGHT = 0.17
"""The height of a line of text, in inches."""
_AXIS_HEIGHT = 1.1
"""The inches that a plot of rows needs for its axis and its legend."""
_FILLED_SHARE_OF_ROW = 0.7
_FEW_POINTS = 30
"""A learning curve with fewer points has a marker on each point."""
_RIGHT_MARGIN = 0.05
"""The space after a learning curve's last point, as a share of the tokens read."""
_MOST_C_LABELS = 7
_LOSS_SETTINGS = ("model.objective", "model.softmax", "model.negatives")
"""The settings that decide what the loss of a built-in model measures."""


def main_metric(section: Section) -> Figure:
    """Draw each main row's score on the reported split, with its interval and its seeds."""
    split = section.reported_split
    systems = [system for system in section.main if system.seed_scores(split)]
    labels = [_wrap_label(section.describe(system)) for system in systems]
    figure, (axes,) = new_figure(1, _AXIS_HEIGHT + _rows_height(labels))
    ablation = published_ablation(section)
    legend: dict[str, Artist] = {}
    if any(system.interval(split) for system in systems):
        legend["mean, with its 95% interval"] = Line2D([], [], color=GREY, marker="o")
    for row, system in enumerate(systems):
        recipe = system.recipe
        colour = GREY if recipe.baseline else _colour(section.models.index(str(recipe.model)))
        _draw_interval(axes, row, system_score(system, split), colour)
        if len(system.trials) > 1:
            legend["a seed"] = _draw_seeds(axes, row, system, split)
        published = published_score(section, system, split)
        if ablation and published is not None:
            value = metric_number(section.info, published).value
            legend[ablation.source] = axes.plot(value, row, "D", color="black", fillstyle="none", markersize=5)[0]
    _label_rows(axes, labels)

    axis_label = f"{split} {metric_name(section.info)}"
    if section.has_dev and section.selected in systems:
        axes.get_yticklabels()[systems.index(section.selected)].set_fontweight("bold")
        axis_label += " (bold: the score to quote)" if section.selected.is_nested else " (bold: selected on dev)"
    axes.set_xlabel(axis_label)
    if legend:
        figure.legend(legend.values(), legend.keys(), loc="outside upper right", ncols=3)
    return figure


def models_by_tasks(study: Study, standings: list[Standing]) -> Figure | None:
    """Draw the leaderboard, with a row for each model and a separately scaled panel for each task."""
    if not standings:
        return None
    labels = [_wrap_label(standing.name, width=30) for standing in standings]
    panel_height = 0.95 + _rows_height(labels)
    figure, panels = _new_grid(len(study.sections), most_columns=4, panel_height=panel_height, share_rows=True)
    legend: dict[str, Artist] = {"mean, with its 95% interval": Line2D([], [], color=GREY, marker="o")}
    for index, (section, axes) in enumerate(zip(study.sections, panels, strict=True)):
        for row, standing in enumerate(standings):
            number = standing.scores[index]
            system = standing.systems[index]
            if not (number and system):
                continue
            _draw_interval(axes, row, number, GREY if standing.is_baseline else _colour(row))
            if len(system.trials) > 1:
                legend["a seed"] = _draw_seeds(axes, row, system, section.reported_split)
            if number.is_worse:
                hollow = Line2D([], [], color=GREY, marker="o", markerfacecolor="white")
                legend["significantly worse than the task's best"] = hollow
        _label_rows(axes, labels)
        axes.set_title(_wrap_label(column_title(section), width=20), fontsize="medium", fontweight="bold")
        direction = "" if section.info.higher_is_better else "\n(lower is better)"
        axes.set_xlabel(f"{section.reported_split} {metric_name(section.info)}{direction}")
        axes.xaxis.set_major_locator(MaxNLocator(nbins=4, steps=[1, 2, 5, 10]))
        axes.margins(x=0.08)
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    return figure


def quality_and_speed(standings: list[Standing]) -> Figure | None:
    """Draw each model's mean over the tasks against its speed."""
    if not any(standing.speed and standing.mean for standing in standings):
        return None
    figure, (axes,) = new_figure(1, 4 + 0.1 * len(standings))
    legend: dict[str, Artist] = {}
    for index, standing in enumerate(standings):
        if standing.speed and standing.mean:
            marker = _MARKERS[index // len(COLOURS) % len(_MARKERS)]  # The marker changes when the colours run out.
            (point,) = axes.plot(standing.speed, standing.mean, marker, color=_colour(index), markersize=8)
            legend[_wrap_label(standing.name)] = point
    axes.set(xscale="log", xlabel="words encoded a second", ylabel="mean over the tasks, out of 100")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.margins(y=0.1)
    speeds = [standing.speed for standing in standings if standing.speed]
    axes.set_xlim(min(speeds) / 2, max(speeds) * 2)  # Wide enough for two ticks, however close the speeds are.
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=2)
    return figure


def over_C(section: Section) -> Figure | None:
    """Draw the main metric at each C, with a panel for each split and a line for each model and state."""
    curves_by_split = {split: section.curves_over_C(split) for split in section.sizes}
    curves_by_split = {split: curves for split, curves in curves_by_split.items() if curves}
    if not curves_by_split:
        return None
    figure, panels = new_figure(len(curves_by_split), 3.6, sharey=True)
    states = distinct(state for curves in curves_by_split.values() for _, state in curves)
    legend: dict[str, Artist] = {}
    for axes, (split, curves) in zip(panels, curves_by_split.items(), strict=True):
        for (model, state), curve in curves.items():
            if len(section.models) == 1:
                label = state
                colour = _colour(states.index(state))
            else:
                label = f"{section.printed(model)}: {state}"
                colour = _colour(section.models.index(model))
            line_style = _LINE_STYLES[states.index(state) % len(_LINE_STYLES)]
            legend[_wrap_label(label)] = _draw_curve_over_C(axes, section, curve, colour, line_style)
        axes.set(xscale="log", xlabel="C", ylabel=f"{split} {metric_name(section.info)}")
        C_values = sorted({C for curve in curves.values() for C in curve})
        ticks = _spaced_ticks(C_values)
        axes.set_xticks(ticks, [f"{C:g}" for C in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    return figure


def drawn_by_the_task(section: Section) -> dict[str, Figure]:
    """Return a registered task's plots of the selected system's first seed, by caption."""
    kind = section.info.kind
    trial = section.selected.first
    predictions = trial.labelled_predictions(section.reported_split)
    if predictions is None or not kind or not registry.is_registered("tasks", kind):
        return {}
    return registry.find("tasks", kind).plots(predictions, trial.position, section.reported_split)


def by_slice(section: Section) -> Figure | None:
    """Draw the accuracy of each model's selected system on each slice."""
    split = section.reported_split
    systems = section.selected_of_each_model
    scores_of_systems = [slice_scores(system, split) for system in systems]
    rows = distinct(item_slice for scores in scores_of_systems for item_slice in scores)
    if not rows:
        return None
    row_height = 0.16 + 0.07 * len(systems)
    figure, (axes,) = new_figure(1, _AXIS_HEIGHT + row_height * len(rows))
    for index, scores in enumerate(scores_of_systems):
        # The systems lie side by side, spread evenly around the middle of a slice's row.
        offset = _FILLED_SHARE_OF_ROW * ((index + 0.5) / len(systems) - 0.5)
        for item_slice, score in scores.items():
            _draw_interval(axes, rows.index(item_slice) + offset, score.accuracy, _colour(index))
    _label_rows(axes, [_wrap_label(f"{item_slice.attribute}: {item_slice.value}") for item_slice in rows])
    axes.set_xlabel(f"{split} accuracy, %, with 95% intervals")
    handles = [Line2D([], [], color=_colour(index), marker="o") for index in range(len(systems))]
    names = [_wrap_label(section.describe(system)) for system in systems]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    return figure


class _CurveScale(NamedTuple):
    """Learning curves share a panel only where all of this is the same."""

    metric: str
    corpus: str | None
    loss_definition: str


def learning_curves(study: Study) -> Figure | None:
    """Draw a line for each seed over the tokens read. Metrics that cannot be compared get separate panels."""
    curves: dict[_CurveScale, list[tuple[str, Provenance]]] = {}
    for label, seeds in study.models.items():
        for provenance in seeds:
            for metric in provenance.curves:
                scale = _curve_scale(metric, label, provenance)
                curves.setdefault(scale, []).append((label, provenance))
    if not curves:
        return None
    scales = sorted(curves, key=lambda scale: scale.metric)
    figure, panels = _new_grid(len(scales), most_columns=3, panel_height=2.9, share_rows=False)
    legend: dict[str, Artist] = {}
    for axes, scale in zip(panels, scales, strict=True):
        most_tokens = 1.0
        for label, provenance in curves[scale]:
            tokens, values = np.array(provenance.curves[scale.metric]).T
            most_tokens = max(most_tokens, tokens.max())
            colour = _colour(list(study.models).index(label))
            marker = "o" if len(tokens) < _FEW_POINTS else ""
            (line,) = axes.plot(tokens, values, color=colour, marker=marker, markersize=3, linewidth=1)
            legend[_wrap_label(study.printed(label))] = line
        axes.set(xlabel="tokens read", ylabel=scale.metric.replace("/", " ").replace("_perplexity", "-perplexity"))
        # Matplotlib's own margin is a share of the points' range, which is almost zero for the lone dots of short runs.
        axes.set_xlim(0, (1 + _RIGHT_MARGIN) * most_tokens)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    return figure


def _curve_scale(metric: str, label: str, provenance: Provenance) -> _CurveScale:
    """Return the key of the panel that a model's curve of this metric belongs in."""
    settings = provenance.settings
    is_built_in_model = "model.objective" in settings and "model.class" not in settings
    if metric.endswith("perplexity"):
        definition = ""
    elif is_built_in_model:
        definition = str([settings.get(key) for key in _LOSS_SETTINGS])
    else:  # Any setting of another kind of model may change what its loss measures.
        definition = label
    return _CurveScale(metric, provenance.corpus, definition)


def _spaced_ticks(values: list[float]) -> list[float]:
    """Thin out rising values on a logarithmic axis, where two interleaved grids would have overlapping labels."""
    smallest_ratio = (values[-1] / values[0]) ** (1 / _MOST_C_LABELS)
    ticks = values[:1]
    for value in values[1:]:
        if value >= smallest_ratio * ticks[-1]:
            ticks.append(value)
    return ticks


def _new_grid(count: int, *, most_columns: int, panel_height: float, share_rows: bool) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` panels, spread evenly over as few rows as hold them."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure, (single_panel,) = new_figure(1, rows * panel_height + 0.4)
    single_panel.remove()
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=share_rows).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def _draw_interval(axes: Axes, row: float, number: Number | None, colour: str) -> None:
    if number is None:
        return
    if number.interval:
        axes.plot(number.interval, [row, row], color=colour, linewidth=1.5)
    face = "white" if number.is_worse else colour
    axes.plot(number.value, row, "o", color=colour, markerfacecolor=face, markersize=5.5, zorder=3)


def _draw_seeds(axes: Axes, row: int, system: System, split: str) -> Line2D:
    values = [metric_number(system.info, value).value for value in system.seed_scores(split)]
    return axes.plot(values, [row] * len(values), "|", color="black", markersize=9)[0]


def _draw_curve_over_C(axes: Axes, section: Section, curve: Curve, colour: str, line_style: str) -> Line2D:
    """Draw the mean over the seeds as a line, and their range as a band."""
    seeds = [[metric_number(section.info, value).value for value in values] for values in curve.values()]
    means = [fmean(values) for values in seeds]
    lows = [min(values) for values in seeds]
    highs = [max(values) for values in seeds]
    axes.fill_between(list(curve), lows, highs, color=colour, alpha=0.12, linewidth=0)
    return axes.plot(list(curve), means, line_style, marker="o", markersize=4, color=colour)[0]


def _label_rows(axes: Axes, labels: list[str]) -> None:
    """Label the rows from the top down."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def _rows_height(labels: list[str]) -> float:
    """Return the inches that rows of equal height need for these labels."""
    most_lines = max((len(label.splitlines()) for label in labels), default=1)
    return len(labels) * (0.07 + _LINE_HEIGHT * most_lines)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _wrap_label(label: str, width: int = _LABEL_WIDTH) -> str:
    return "\n".join(wrap_name(one_line(label), width))
