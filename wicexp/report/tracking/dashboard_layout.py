"""What a dashboard shows: the tasks that were scored and the keys that were swept, as the run folders tell them."""

import logging
from pathlib import Path
from typing import NamedTuple

from wicexp.errors import WicexpError
from wicexp.report.distinct import distinct
from wicexp.report.study import Study
from wicexp.report.study_tables import results_table
from wicexp.report.tracking.row_runs import FIRST_TASK, all_row_runs
from wicexp.results.stored_runs import find_runs, load_runs

log = logging.getLogger(__name__)

_RUNS = Path("runs")
_ROW_COLUMNS = ("model_label", "state", "similarity", "C")
_SHOWN_AS_ROW_COLUMNS = ("state", "similarity", "C", "seed", "model_dir")
"""The settings that get no axis, since `_ROW_COLUMNS` already shows them or a row pools over them."""


class TaskPanels(NamedTuple):
    """The facts that decide which panels one task gets."""

    name: str
    title: str
    metric: str
    splits: tuple[str, ...] = ("dev", "test")
    has_C: bool = False
    table: str | None = None
    """The key of the task's results table, where that is known."""


class DashboardLayout(NamedTuple):
    """What a dashboard shows: one W&B group (or all, if `group` is None), some tasks, and an axis per swept key."""

    group: str | None
    tasks: list[TaskPanels]
    swept: list[str]


_REST_OF_THE_SUITE = [
    TaskPanels("usim", "Usim", "spearman", ("test",)),
    TaskPanels("raw_c", "RAW-C", "spearman", ("test",)),
    TaskPanels("scws", "SCWS", "spearman", ("test",)),
    TaskPanels("wsd", "WSD", "f1"),
    TaskPanels("lexsub", "Substitution", "gap"),
    TaskPanels("dwug", "DWUG", "spearman", ("test",)),
]


def layout_for(group: str | None, metric: str | None) -> DashboardLayout:
    """Return the layout for one sweep, given by its folder or by its name in runs/, or else for all in runs/.

    With `metric`, the layout has only the tasks with that main metric. If no runs are found, it has each sweep's first
    task, with that metric, and the suite's other tasks.
    """
    if group:
        candidates = [folder for folder in (_RUNS / group, Path(group)) if folder.is_dir()]
        folders = candidates[:1]
        is_path = "/" in group
        if folders and is_path:
            group = folders[0].resolve().name
    else:
        folders = sorted(folder for folder in _RUNS.glob("*") if folder.is_dir())
    studies = _studies_in(folders)

    tasks: dict[str, TaskPanels] = {}
    for study in studies:
        for panels in _tasks_of(study):
            if metric in (None, panels.metric):
                earlier = tasks.get(panels.name, panels)
                splits = tuple(sorted({*earlier.splits, *panels.splits}))
                tasks[panels.name] = earlier._replace(splits=splits, has_C=earlier.has_C or panels.has_C)
    if not tasks:
        log.info("There is no such run folder here, so the dashboard shows each sweep's first task, and the suite.")
        first = TaskPanels(FIRST_TASK, "First task", metric or "accuracy", has_C=True)
        return DashboardLayout(group, [first, *_REST_OF_THE_SUITE], list(_ROW_COLUMNS))
    swept = distinct(key for study in studies for key in _swept_keys(study))
    return DashboardLayout(group, list(tasks.values()), swept or list(_ROW_COLUMNS))


def _studies_in(folders: list[Path]) -> list[Study]:
    studies = []
    for folder in folders:
        try:
            runs = [run for job in find_runs([folder]) for run in load_runs(job)]
            studies.append(Study(runs))
        except WicexpError:
            continue  # The folder holds no finished run.
    return studies


def _tasks_of(study: Study) -> list[TaskPanels]:
    """Describe the panels of each task in a study."""
    row_runs = all_row_runs(study, sweep_name="")
    return [
        TaskPanels(
            name=section.name,
            title=section.title,
            metric=section.info.metric,
            splits=tuple(section.sizes),
            has_C=any(row_run.history for row_run in row_runs if row_run.system in section.systems),
            table=results_table(section).name,
        )
        for section in study.sections
    ]


def _swept_keys(study: Study) -> list[str]:
    """Return the columns and the settings whose values differ between the models' rows."""
    rows: list[dict[str, object]] = []
    for row_run in all_row_runs(study, sweep_name=""):
        if row_run.system.recipe.baseline:
            continue
        settings = row_run.system.first.run.settings
        row = {key: row_run.config[key] for key in _ROW_COLUMNS}
        row |= {key: value for key, value in settings.items() if key not in _SHOWN_AS_ROW_COLUMNS}
        rows.append(row)
    if not rows:
        return []
    shared_keys = [key for key in rows[0] if all(key in row for row in rows)]
    return [key for key in shared_keys if len({str(row[key]) for row in rows}) > 1]
