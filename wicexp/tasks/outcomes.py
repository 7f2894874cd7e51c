"""Take any object as a task, and check and complete what it returns."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from wicexp.components import registry
from wicexp.components.component import plain
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.results.records import ABOUT_THE_MODEL, TITLES, Record, TaskInfo
from wicexp.tasks.base import Outcome, Task
from wicexp.tasks.coverage import unread_caveat
from wicexp.tasks.scores import SPLITS

log = logging.getLogger(__name__)

_BORROWED = ("name", "title", "metric", "path", "prepare", "digest", "run", "plots")


class BorrowedTask(Task):
    """Stands for an object that has a task's methods without being a `Task`."""

    def __init__(self, original: Any) -> None:
        self.original = original
        vars(self).update({name: getattr(original, name) for name in _BORROWED if hasattr(original, name)})


def definition(task: Task) -> Any:
    """The object that the user wrote."""
    return task.original if isinstance(task, BorrowedTask) else task


def as_task(value: Any, name: str | None = None, title: str | None = None) -> Task:
    """`name` and `title` come from its YAML file."""
    task = value if isinstance(value, Task) else BorrowedTask(value)
    label = registry.short_name(value)
    if "run" not in vars(task) and type(task).run is Task.run:
        raise WicexpError(f"The task {label} has no method run(encoder).")
    if not task.name:
        task.name = name or label
    if title and not task.title:
        task.title = title
    is_free = task.name not in ABOUT_THE_MODEL or registry.is_ours(value)
    if not (is_free and re.fullmatch(r"\w[\w.-]*", task.name)):
        raise WicexpError(
            f"{task.name!r} cannot name a task. Use letters, digits, _ and -, and none of {', '.join(ABOUT_THE_MODEL)}."
        )
    return task


def run_task(task: Task, encoder: Encoder) -> tuple[Outcome, TaskInfo]:
    """The outcome has its controls and then its parts last, and exactly one chosen record."""
    outcome = _as_outcome(task, task.run(encoder))
    name = outcome.records[0].task
    if not outcome.records[0].is_scored:
        return outcome, TaskInfo(name)
    metric = outcome.metric or _main_metric(task, outcome.records)
    parts = [_checked(record, name, metric) for record in outcome.records if record.is_subset]
    outcome = replace(outcome, records=[record for record in outcome.records if not record.is_subset])
    order = sorted(range(len(outcome.records)), key=lambda at: "control" in outcome.records[at].params)
    records = [_checked(outcome.records[at], name, metric) for at in order]
    for split, answers in outcome.predictions.items():
        if len(answers.log_odds) != len(records):
            raise WicexpError(f"The task {name} must give predictions on {split} for each of its records.")
        answers.log_odds = [answers.log_odds[at] for at in order]
        answers.resampled = answers.resampled and [answers.resampled[at] for at in order]
        answers.choices = answers.choices and [answers.choices[at] for at in order]
    if sum(record.chosen for record in records) != 1:
        winner = _winner(records, metric)
        records = [replace(record, chosen=record is winner) for record in records]
    kind = next(filter(None, (registry.name_of("tasks", base) for base in type(task).__mro__)), None)
    draws_as_its_kind = kind and task.plots is getattr(registry.find("tasks", kind), "plots", None)
    title = outcome.title or task.title or TITLES.get(name, name)
    info = TaskInfo(title, metric.name, metric.higher_is_better, metric.in_percent, kind if draws_as_its_kind else None)
    published = [] if getattr(task, "path", None) or task.is_stand_in else getattr(task, "published", [])
    left_out = {what: count for what, count in task.left_out.items() if count}
    info = replace(info, published=published, left_out=left_out, is_stand_in=task.is_stand_in)
    caveats = outcome.caveats or list(filter(None, [unread_caveat(encoder, list(task.scored_uses()), title)]))
    for caveat in caveats:
        log.warning(caveat)
    info = replace(info, caveats=caveats)
    return replace(outcome, records=records + parts), info


def _as_outcome(task: Task, result: Any) -> Outcome:
    if isinstance(result, Mapping):
        metrics = {name if "/" in name else f"test/{name}": value for name, value in result.items()}
        result = [Record(task.name, {}, metrics)]
    outcome = Outcome(result) if isinstance(result, list) else result
    if not (isinstance(outcome, Outcome) and outcome.records and all(isinstance(r, Record) for r in outcome.records)):
        raise WicexpError(
            f"The task {task.name} returned {result!r:.60}. It must give self.outcome(...), a list of "
            "wicexp.Record, or a dictionary of metrics."
        )
    return outcome


def _main_metric(task: Task, records: list[Record]) -> Metric:
    if task.metric is not None:
        return Metric.of(task.metric)
    names = [name.partition("/")[2] for name in records[0].metrics if name.startswith(SPLITS)]
    names = list(dict.fromkeys(name for name in names if name != "n" and not name.endswith(("_low", "_high"))))
    if len(names) != 1 and "accuracy" not in names:
        raise WicexpError(f"The task {task.name} has no attribute metric. Set it to the name of its main one.")
    return Metric.of(names[0] if len(names) == 1 else "accuracy")


def _checked(record: Record, task: str, metric: Metric) -> Record:
    metrics = plain(record.metrics)
    for name, value in metrics.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise WicexpError(f"The task {task} returned {value!r:.40} as {name}, where a finite number is needed.")
    if record.task != task:
        raise WicexpError(f"The task {task} also returned a record of {record.task}. Make that a task of its own.")
    if not any(f"{split}/{metric.name}" in metrics for split in SPLITS):
        raise WicexpError(f"The task {task} returned a record with neither dev/{metric.name} nor test/{metric.name}.")
    return replace(record, params=plain(record.params), metrics=metrics)


def _winner(records: list[Record], metric: Metric) -> Record:
    """Without a dev split nothing is chosen by its figures: the first system stands."""
    systems = [record for record in records if "control" not in record.params] or records
    on_dev = [record for record in systems if f"dev/{metric.name}" in record.metrics]
    best = max if metric.higher_is_better else min
    return best(on_dev, key=lambda record: record.metrics[f"dev/{metric.name}"]) if on_dev else systems[0]
