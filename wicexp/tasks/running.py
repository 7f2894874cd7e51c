"""Validate a task, run it, and validate and complete its outcome."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

from wicexp.components import registry
from wicexp.components.component import to_json_types
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.results.records import ABOUT_THE_MODEL, TITLES, Record, TaskInfo
from wicexp.results.selection import select_record
from wicexp.tasks.base import Task, own_data_path
from wicexp.tasks.coverage import language_caveat
from wicexp.tasks.scores import Outcome
from wicexp.tasks.splits import HELD_OUT_SPLITS

log = logging.getLogger(__name__)


def as_task(task: object, name: str | None = None, title: str | None = None) -> Task:
    """Check that an object can serve as a task. A task without a name or title is given `name` or `title`."""
    class_name = registry.short_name(task)
    if not isinstance(task, Task):
        raise WicexpError(f"The task {class_name} must be a subclass of wicexp.Task, with a method run(encoder).")
    implements_run = type(task).run is not Task.run or "run" in vars(task)
    if not implements_run:
        raise WicexpError(f"The task {class_name} has no method run(encoder).")
    if not task.name:
        task.name = name or class_name
    if title and not task.title:
        task.title = title
    is_reserved = task.name in ABOUT_THE_MODEL and not registry.is_builtin(task)
    if is_reserved or not re.fullmatch(r"\w[\w.-]*", task.name):
        raise WicexpError(
            f"{task.name!r} cannot name a task. Use letters, digits, _ and -, and none of {', '.join(ABOUT_THE_MODEL)}."
        )
    return task


def run_task(task: Task, encoder: Encoder) -> tuple[Outcome, TaskInfo]:
    """Score an encoder, and describe the task for reports.

    The outcome lists the model's records, then baseline records, then subset records. Exactly one record is `chosen`.
    """
    outcome = _as_outcome(task, task.run(encoder))
    name = outcome.records[0].task
    if not outcome.records[0].is_scored:
        return outcome, TaskInfo(name)

    metric = outcome.metric or _main_metric(task, outcome.records[0])
    all_records = [_checked_record(record, name, metric) for record in outcome.records]
    subset_records = [record for record in all_records if record.is_subset]
    records = [record for record in all_records if not record.is_subset]

    model_indices = [index for index, record in enumerate(records) if not record.is_control]
    baseline_indices = [index for index, record in enumerate(records) if record.is_control]
    order = model_indices + baseline_indices
    records = [records[index] for index in order]
    for split, answers in outcome.predictions.items():
        if len(answers.system_scores) != len(records):
            raise WicexpError(f"The task {name} must give predictions on {split} for each of its records.")
        answers.reorder_systems(order)

    chosen = [record for record in records if record.chosen]
    if len(chosen) != 1:
        selected = select_record(records, metric)
        records = [replace(record, chosen=record is selected) for record in records]

    info = _describe(task, outcome, metric, encoder)
    for caveat in info.caveats:
        log.warning(caveat)
    return replace(outcome, records=records + subset_records), info


def _as_outcome(task: Task, result: object) -> Outcome:
    """Convert the result of `Task.run` to an `Outcome`, from a list of records or a dictionary of metrics too."""
    if isinstance(result, Mapping):
        metrics = {}
        for name, value in result.items():
            names_a_split = "/" in name  # As in "dev/accuracy".
            key = name if names_a_split else f"test/{name}"
            metrics[key] = value
        return Outcome([Record(task.name, {}, metrics)])
    outcome = Outcome(result) if isinstance(result, list) else result
    if isinstance(outcome, Outcome) and outcome.records:
        are_records = all(isinstance(record, Record) for record in outcome.records)
        if are_records:
            return outcome
    raise WicexpError(
        f"The task {task.name} returned {result!r:.60}. It must give self.outcome(...), a list of "
        "wicexp.Record, or a dictionary of metrics."
    )


def _main_metric(task: Task, record: Record) -> Metric:
    """Return the metric that the task declares, or else the only metric in the record, or else accuracy."""
    if task.metric is not None:
        return Metric.of(task.metric)
    names = set()
    for key in record.metrics:
        name = key.partition("/")[2]
        is_count_or_interval = name == "n" or name.endswith(("_low", "_high"))
        if key.startswith(HELD_OUT_SPLITS) and not is_count_or_interval:
            names.add(name)
    if len(names) == 1:
        return Metric.of(names.pop())
    if "accuracy" in names:
        return Metric.of("accuracy")
    raise WicexpError(f"The task {task.name} has no attribute metric. Set it to the name of its main one.")


def _checked_record(record: Record, task: str, metric: Metric) -> Record:
    """Convert a record's values to JSON types. Raise an error for a record that a report could not show."""
    metrics = to_json_types(record.metrics)
    for name, value in metrics.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise WicexpError(f"The task {task} returned {value!r:.40} as {name}, where a finite number is needed.")
    if record.task != task:
        raise WicexpError(f"The task {task} also returned a record of {record.task}. Make that a task of its own.")
    if not any(f"{split}/{metric.name}" in metrics for split in HELD_OUT_SPLITS):
        raise WicexpError(f"The task {task} returned a record with neither dev/{metric.name} nor test/{metric.name}.")
    return replace(record, params=to_json_types(record.params), metrics=metrics)


def _describe(task: Task, outcome: Outcome, metric: Metric, encoder: Encoder) -> TaskInfo:
    """Collect what a report needs to know about the task, such as its title, metric and caveats."""
    name = outcome.records[0].task
    title = outcome.title or task.title or TITLES.get(name, name)
    is_published_data = own_data_path(task) is None and not task.is_stand_in
    caveats = outcome.caveats
    if not caveats:
        caveat = language_caveat(encoder, list(task.scored_uses()), title)
        caveats = [caveat] if caveat else []
    return TaskInfo(
        title=title,
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        in_percent=metric.in_percent,
        kind=_kind_for_plots(task),
        published=list(task.published) if is_published_data else [],
        left_out={reason: count for reason, count in task.left_out.items() if count},
        caveats=caveats,
        is_stand_in=task.is_stand_in,
    )


def _kind_for_plots(task: Task) -> str | None:
    """Return the name of the task's nearest registered class, or None if the task overrides that class's `plots`."""
    for base in type(task).__mro__:
        kind = registry.name_of("tasks", base)
        if kind:
            has_same_plots = task.plots is registry.find("tasks", kind).plots
            return kind if has_same_plots else None
    return None
