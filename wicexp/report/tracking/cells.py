"""The rows of a study's tables as W&B needs them. It compares runs, not rows, so each row becomes a small run."""

from statistics import fmean
from typing import Any, NamedTuple

from wicexp.report.study import Section, Study
from wicexp.report.systems import System
from wicexp.results.records import C_CURVE

SYSTEM, SERIES = "system", "series"
"""The columns that the dashboard groups by: a row's whole name, and that name without C."""
FIRST_TASK = "first_task"
"""Stands in keys for a sweep's first task too, for a dashboard that does not know its name."""


class RowRun(NamedTuple):
    system: System
    config: dict[str, Any]
    summary: dict[str, float]
    history: list[dict[str, float]]
    """Its series' figure on dev at each C."""


def figure_key(task: str, split: str, metric: str) -> str:
    """Only rows have these keys, so no panel mixes a row with the jobs that it was pooled from."""
    return f"table/{task}/{split}/{metric}"


def curve_key(task: str, metric: str) -> str:
    return f"table/{task}/dev/{metric}_over_C"


def all_cells(study: Study, source: str) -> list[RowRun]:
    """One for each row that a terminal shows, at every C. `source` names the sweep, to keep it apart from others."""
    return [
        _cell(study, section, system, source)
        for section in study.sections
        for system in section.systems
        if not system.recipe.control or system in section.main
    ]


def selected_cells(study: Study, source: str) -> list[RowRun]:
    """One for each task."""
    return [_cell(study, section, section.winner, source) for section in study.sections]


def _cell(study: Study, section: Section, system: System, source: str) -> RowRun:
    tasks, metric = [section.name], section.info.metric
    if section is study.sections[0] and not section.info.is_stand_in:
        tasks.append(FIRST_TASK)
    summary: dict[str, float] = {}
    for split in (split for split in section.sizes if system.figures(split)):
        low, high = system.interval(split) or (None, None)
        figures = {"": system.mean(split), "_low": low, "_high": high, "_sd": system.spread(split)}
        for task in tasks:
            key = figure_key(task, split, metric)
            summary |= {key + suffix: value for suffix, value in figures.items() if value is not None}
    history = [
        {"C": C} | {curve_key(task, metric): value for task in tasks} for C, value in _curve(section, system).items()
    ]
    return RowRun(system, _columns(section, system, source), summary, history)


def _columns(section: Section, system: System, source: str) -> dict[str, Any]:
    model, control, state, similarity, C = system.recipe
    method = " + ".join(filter(None, [state, similarity]))
    subject = f"baseline {control}" + (f" of {model}" if model else "") if control else str(model)
    series = f"{subject}: {method}" if method else subject
    name = f"{series}, C={C:g}" if isinstance(C, int | float) else series
    provenance, chosen_C = system.first.run.provenance, system.chosen_C
    return {
        SYSTEM: f"{name} [{source}]",
        SERIES: f"{series} [{source}]",
        "recipe": method,
        "state": state,
        "similarity": similarity,
        "C": chosen_C[0] if len(chosen_C) == 1 else None,
        "control": control,
        "is_selected": system is section.winner,
        "seeds": len(system.trials),
        "model_label": model,
        "model_name": provenance.name if model else None,
        "model_seed": provenance.seed if model and len(system.trials) == 1 else None,
        "objective": provenance.settings.get("model.objective") if model else None,
        "corpus": provenance.settings.get("data.name") if model else None,
        "task_name": section.name,
        "main_metric": section.info.metric,
    }


def _curve(section: Section, system: System) -> dict[float, float]:
    """A series' line, carried by its best row alone. One without C is level, across the others' range."""
    if system not in section.main or not system.figures("dev"):
        return {}
    if own_points := _points(section, system):
        return own_points
    all_C = [C for other in section.main for C in _points(section, other)]
    return dict.fromkeys([min(all_C), max(all_C)], system.mean("dev")) if all_C else {}


def _points(section: Section, system: System) -> dict[float, float]:
    """The mean dev figure at each C that was tried with this model, state and similarity."""
    if system.recipe.control:
        return {}
    points: dict[float, float] = {}
    for other in (other for other in section.systems if other.recipe[:4] == system.recipe[:4]):
        if isinstance(other.recipe.C, int | float) and other.figures("dev"):
            points[other.recipe.C] = other.mean("dev")
        for name in (name for name in other.first.record.metrics if name.startswith(C_CURVE)):
            if values := other.values(name):
                points.setdefault(float(name.removeprefix(C_CURVE)), fmean(values))
    return dict(sorted(points.items()))
