"""The rows of a study's tables as W&B needs them. It compares runs, not rows, so each row becomes a small run."""

from statistics import fmean
from typing import NamedTuple

from wicexp.report.section import Section
from wicexp.report.study import Study
from wicexp.report.systems import System
from wicexp.results.records import C_CURVE

SYSTEM = "system"
"""The column that the dashboard's bars are grouped by: a row's whole name."""
SERIES = "series"
"""The column that the dashboard's lines are grouped by: a row's name without C."""
FIRST_TASK = "first_task"
"""A sweep's first task is also logged under this name, for a dashboard that does not know its own."""


class RowRun(NamedTuple):
    """The content of the W&B run that stands for one row."""

    system: System
    config: dict[str, object]
    summary: dict[str, float]
    history: list[dict[str, float]]
    """The figure on dev at each C, of the series that the row belongs to."""


def figure_key(task: str, split: str, metric: str) -> str:
    """Return the key of a row's figure. No job of a sweep has it, so no panel mixes a row with the jobs it pools."""
    return f"table/{task}/{split}/{metric}"


def curve_key(task: str, metric: str) -> str:
    """Return the key of a series' figure on dev, in a history over C."""
    return f"table/{task}/dev/{metric}_over_C"


def all_row_runs(study: Study, sweep_name: str) -> list[RowRun]:
    """Return a run for each of the models' rows at every C, and for each baseline in its best form."""
    row_runs = []
    for section in study.sections:
        for system in section.systems:
            if not system.recipe.baseline or system in section.main:
                row_runs.append(_row_run(study, section, system, sweep_name))
    return row_runs


def selected_row_runs(study: Study, sweep_name: str) -> list[RowRun]:
    """Return a run for each task's row that was selected on dev."""
    return [_row_run(study, section, section.selected, sweep_name) for section in study.sections]


def _row_run(study: Study, section: Section, system: System, sweep_name: str) -> RowRun:
    metric = section.info.metric
    tasks = [section.name]
    if section is study.sections[0] and not section.info.is_stand_in:
        tasks.append(FIRST_TASK)
    summary: dict[str, float] = {}
    for split in section.sizes:
        for suffix, value in _figures_by_suffix(system, split).items():
            summary |= {figure_key(task, split, metric) + suffix: value for task in tasks}
    history = []
    for C, value in _curve(section, system).items():
        history.append({"C": C} | {curve_key(task, metric): value for task in tasks})
    return RowRun(system, _config(section, system, sweep_name), summary, history)


def _figures_by_suffix(system: System, split: str) -> dict[str, float]:
    if not system.figures(split):
        return {}
    figures = {"": system.mean(split)}
    interval = system.interval(split)
    if interval:
        figures["_low"], figures["_high"] = interval
    sd = system.sd(split)
    if sd is not None:
        figures["_sd"] = sd
    return figures


def _config(section: Section, system: System, sweep_name: str) -> dict[str, object]:
    """Return a row's columns. Its names end with the sweep's, which keeps them apart from those of other sweeps."""
    recipe = system.recipe
    if recipe.baseline and recipe.model:
        subject = f"baseline {recipe.baseline} of {recipe.model}"
    elif recipe.baseline:
        subject = f"baseline {recipe.baseline}"
    else:
        subject = str(recipe.model)
    method = " + ".join(filter(None, [recipe.state, recipe.similarity]))
    series = f"{subject}: {method}" if method else subject
    name = f"{series}, C={recipe.C:g}" if isinstance(recipe.C, int | float) else series
    provenance = system.first.run.provenance
    return {
        SYSTEM: f"{name} [{sweep_name}]",
        SERIES: f"{series} [{sweep_name}]",
        "recipe": method,
        "state": recipe.state,
        "similarity": recipe.similarity,
        "C": system.C_values[0] if len(system.C_values) == 1 else None,
        "control": recipe.baseline,
        "is_selected": system is section.selected,
        "seeds": len(system.trials),
        "model_label": recipe.model,
        "model_name": provenance.name if recipe.model else None,
        "model_seed": provenance.seed if recipe.model and len(system.trials) == 1 else None,
        "objective": provenance.settings.get("model.objective") if recipe.model else None,
        "corpus": provenance.settings.get("data.name") if recipe.model else None,
        "task_name": section.name,
        "main_metric": section.info.metric,
    }


def _curve(section: Section, system: System) -> dict[float, float]:
    """Return a series' line, which its best row alone carries. One without C is level, across the others' range."""
    if system not in section.main or not system.figures("dev"):
        return {}
    own_points = _points(section, system)
    if own_points:
        return own_points
    all_C = [C for other in section.main for C in _points(section, other)]
    return dict.fromkeys([min(all_C), max(all_C)], system.mean("dev")) if all_C else {}


def _points(section: Section, system: System) -> dict[float, float]:
    """Return the mean figure on dev at each C that was tried with this model, state and similarity."""
    if system.recipe.baseline:
        return {}
    points: dict[float, float] = {}
    for other in section.systems:
        if other.recipe.without_C != system.recipe.without_C:
            continue
        if isinstance(other.recipe.C, int | float) and other.figures("dev"):
            points[other.recipe.C] = other.mean("dev")
        for name in other.first.record.metrics:
            if name.startswith(C_CURVE) and other.values(name):
                points.setdefault(float(name.removeprefix(C_CURVE)), fmean(other.values(name)))
    return dict(sorted(points.items()))
