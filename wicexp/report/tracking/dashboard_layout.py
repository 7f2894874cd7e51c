"""What a dashboard shows: the tasks that were scored and the keys that were swept, as the run folders tell them."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wicexp.errors import WicexpError
from wicexp.report.study import Study
from wicexp.report.study_tables import results_table
from wicexp.report.tracking.cells import FIRST_TASK, all_cells
from wicexp.results.stored_runs import find_runs, load_runs

log = logging.getLogger(__name__)

_RUNS = Path("runs")
_ROW_COLUMNS = ("model_label", "state", "similarity", "C")
_SHOWN_AS_ROW_COLUMNS = ("state", "similarity", "C", "seed", "model_dir")
"""Settings that those columns tell better, or that a row pools over."""


class TaskPanels(NamedTuple):
    name: str
    title: str
    metric: str
    splits: tuple[str, ...] = ("dev", "test")
    has_C: bool = False
    table: str | None = None


class Layout(NamedTuple):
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


def layout_for(group: str | None, metric: str | None) -> Layout:
    """For one sweep, given by its folder or by its name in runs/, or else for all in runs/.

    With `metric`, only the tasks that have it. Where there is no such folder, it is that of each sweep's first task.
    """
    if group:
        folders = [folder for folder in (_RUNS / group, Path(group)) if folder.is_dir()][:1]
        group = folders[0].resolve().name if folders and "/" in group else group
    else:
        folders = sorted(filter(Path.is_dir, _RUNS.glob("*")))
    studies = list(filter(None, map(_study_in, folders)))
    tasks: dict[str, TaskPanels] = {}
    for panels in (panels for study in studies for panels in _tasks_of(study) if metric in (None, panels.metric)):
        earlier = tasks.get(panels.name, panels)
        splits = tuple(sorted({*earlier.splits, *panels.splits}))
        tasks[panels.name] = earlier._replace(splits=splits, has_C=earlier.has_C or panels.has_C)
    if not tasks:
        log.info("There is no such run folder here, so the dashboard shows each sweep's first task, and the suite.")
        first = TaskPanels(FIRST_TASK, "First task", metric or "accuracy", has_C=True)
        return Layout(group, [first, *_REST_OF_THE_SUITE], list(_ROW_COLUMNS))
    swept = list(dict.fromkeys(key for study in studies for key in _swept_keys(study)))
    return Layout(group, list(tasks.values()), swept or list(_ROW_COLUMNS))


def _study_in(folder: Path) -> Study | None:
    with suppress(WicexpError):  # It holds no finished run.
        return Study([run for job in find_runs([folder]) for run in load_runs(job)])
    return None


def _tasks_of(study: Study) -> list[TaskPanels]:
    rows, tasks = all_cells(study, ""), []
    for section in study.sections:
        has_C = any(row.history for row in rows if row.system in section.systems)
        table = results_table(section).name
        tasks.append(TaskPanels(section.name, section.title, section.info.metric, tuple(section.sizes), has_C, table))
    return tasks


def _swept_keys(study: Study) -> list[str]:
    """The columns and the settings whose values differ between the models' rows."""
    rows = [row for row in all_cells(study, "") if not row.system.recipe.control]
    values: list[dict[str, Any]] = []
    for row in rows:
        settings = row.system.first.run.settings
        own_settings = {key: value for key, value in settings.items() if key not in _SHOWN_AS_ROW_COLUMNS}
        values.append({key: row.config[key] for key in _ROW_COLUMNS} | own_settings)
    shared_keys = [key for key in values[0] if all(key in other for other in values)] if values else []
    return [key for key in shared_keys if len({str(row[key]) for row in values}) > 1]
