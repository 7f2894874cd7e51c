"""Turn each row of a study's tables into a small W&B run, since W&B's panels can compare runs but not table rows."""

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
"""A second name for a sweep's first task, so that a dashboard can show that task without knowing its real name."""


class RowRun(NamedTuple):
    """The content of the W&B run for one row."""

    system: System
    config: dict[str, object]
    summary: dict[str, float]
    history: list[dict[str, float]]
    """The points of the row's line in the panel over C. Each point has a value of C and the dev score there."""


def score_key(task: str, split: str, metric: str) -> str:
    """Return the key of a row's score, such as `table/wic/dev/accuracy`.

    A sweep's jobs log under other keys, so no panel shows both a pooled row and the jobs that it was pooled from.
    """
    return f"table/{task}/{split}/{metric}"


def curve_key(task: str, metric: str) -> str:
    """Return the key under which the dev score is logged at each C."""
    return f"table/{task}/dev/{metric}_over_C"


def all_row_runs(study: Study, sweep_name: str) -> list[RowRun]:
    """Return a run for each of the models' rows at every C, and for each baseline's row that was selected on dev."""
    row_runs = []
    for section in study.sections:
        for system in section.systems:
            is_model = not system.recipe.baseline
            is_selected_baseline = not is_model and system in section.main
            if is_model or is_selected_baseline:
                row_runs.append(_row_run(study, section, system, sweep_name))
    return row_runs


def selected_row_runs(study: Study, sweep_name: str) -> list[RowRun]:
    """Return a run for each task's row that was selected on dev."""
    return [_row_run(study, section, section.selected, sweep_name) for section in study.sections]


def _row_run(study: Study, section: Section, system: System, sweep_name: str) -> RowRun:
    """Return the config, the summary and the history of one row's run."""
    metric = section.info.metric
    task_names = _logged_task_names(study, section)
    summary: dict[str, float] = {}
    for split in section.sizes:
        for suffix, value in _scores_by_suffix(system, split).items():
            for task_name in task_names:
                summary[score_key(task_name, split, metric) + suffix] = value
    history = []
    for C, value in _curve(section, system).items():
        point = {"C": C}
        for task_name in task_names:
            point[curve_key(task_name, metric)] = value
        history.append(point)
    return RowRun(system, _config(section, system, sweep_name), summary, history)


def _logged_task_names(study: Study, section: Section) -> list[str]:
    """Return the task's name, and `FIRST_TASK` too for the first task, unless a sample was scored in its place."""
    is_first_task = section is study.sections[0]
    if is_first_task and not section.info.is_stand_in:
        return [section.name, FIRST_TASK]
    return [section.name]


def _scores_by_suffix(system: System, split: str) -> dict[str, float]:
    """Return a system's mean, the ends of its interval and its standard deviation, by the suffixes of their keys."""
    if not system.seed_scores(split):
        return {}
    scores = {"": system.mean(split)}
    interval = system.interval(split)
    if interval:
        scores["_low"], scores["_high"] = interval
    sd = system.sd(split)
    if sd is not None:
        scores["_sd"] = sd
    return scores


def _config(section: Section, system: System, sweep_name: str) -> dict[str, object]:
    """Return a row's columns. Row names end with the sweep's name, so that they are unique across sweeps."""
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
    seeds_share_one_C = len(system.C_values) == 1
    has_one_seed = len(system.trials) == 1
    return {
        SYSTEM: f"{name} [{sweep_name}]",
        SERIES: f"{series} [{sweep_name}]",
        "recipe": method,
        "state": recipe.state,
        "similarity": recipe.similarity,
        "C": system.C_values[0] if seeds_share_one_C else None,
        "control": recipe.baseline,
        "is_selected": system is section.selected,
        "seeds": len(system.trials),
        "model_label": recipe.model,
        "model_name": provenance.name if recipe.model else None,
        "model_seed": provenance.seed if recipe.model and has_one_seed else None,
        "objective": provenance.settings.get("model.objective") if recipe.model else None,
        "corpus": provenance.settings.get("data.name") if recipe.model else None,
        "task_name": section.name,
        "main_metric": section.info.metric,
    }


def _curve(section: Section, system: System) -> dict[float, float]:
    """Return the dev score at each C, for the line of a system's series.

    Only the row that was selected on dev logs the line, so that it is drawn once. A system without C gets a horizontal
    line over the range of C.
    """
    if system not in section.main or not system.seed_scores("dev"):
        return {}
    own_points = _points(section, system)
    if own_points:
        return own_points
    all_C = [C for other in section.main for C in _points(section, other)]
    if not all_C:
        return {}
    dev_score = system.mean("dev")
    return {min(all_C): dev_score, max(all_C): dev_score}


def _points(section: Section, system: System) -> dict[float, float]:
    """Return the mean score on dev at each C that was tried with this model, state and similarity."""
    if system.recipe.baseline:
        return {}
    points: dict[float, float] = {}
    for other in section.systems:
        if other.recipe.without_C != system.recipe.without_C:
            continue
        if isinstance(other.recipe.C, int | float) and other.seed_scores("dev"):
            points[other.recipe.C] = other.mean("dev")
        # `C=auto` records the dev score of each C that it tried. A row with that very C takes precedence.
        for name in other.first.record.metrics:
            if name.startswith(C_CURVE) and other.values(name):
                C = float(name.removeprefix(C_CURVE))
                if C not in points:
                    points[C] = fmean(other.values(name))
    return dict(sorted(points.items()))
