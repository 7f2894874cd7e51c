"""Scores on some of a task's items: the subsets that the task scored itself, and slices of its saved predictions."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from wicexp.report.distinct import distinct
from wicexp.report.number_formats import metric_name, metric_number
from wicexp.report.section import Section
from wicexp.report.systems import System, Trial
from wicexp.report.table import Cell, Number, Table
from wicexp.results.records import Record
from wicexp.results.stats import wilson_interval
from wicexp.tasks.pairs import slices

TARGET_WORD_SLICES = "focus word"
"""The stored name of the slices by whether the target word is in the model's vocabulary."""


class Slice(NamedTuple):
    """A slice is the items that have one value of an attribute, such as "verb" for "part of speech"."""

    attribute: str
    value: str


class SliceScore(NamedTuple):
    """A slice's number of items, and a system's accuracy on them in percent."""

    size: int
    accuracy: Number


def subsets_table(section: Section) -> Table:
    """Return each model's selected system, and each baseline without a model, on the subsets and further metrics."""
    systems = section.selected_of_each_model + [system for system in section.main if not system.recipe.model]
    scores_of = {section.describe(system): _further_scores(system) for system in systems}
    scores_of = {name: scores for name, scores in scores_of.items() if scores}
    labels = distinct(label for scores in scores_of.values() for label in scores)
    name = f"{section.name}-parts"
    title = f"{section.title}: {metric_name(section.info)} in detail"
    rows: list[list[Cell]]
    has_many_subsets = len(labels) > 2 * len(scores_of)
    if has_many_subsets:  # The table is transposed, so that it has a row for each subset.
        rows = [[label, *(scores.get(label) for scores in scores_of.values())] for label in labels]
        return Table(name, title, ["part", *scores_of], rows, headings={"part": "subset"})
    rows = [[system_name, *map(scores.get, labels)] for system_name, scores in scores_of.items()]
    return Table(name, title, ["system", *labels], rows)


def _further_scores(system: System) -> dict[str, Number]:
    """Return the mean over seeds of each score with an interval that the main table lacks, by its label."""
    values: dict[str, list[float]] = {}
    lows: dict[str, list[float]] = {}
    highs: dict[str, list[float]] = {}
    for trial in system.trials.values():
        for record in _own_and_subset_records(trial):
            keys_by_label = _further_metrics(record, system.info.metric)
            for label, key in keys_by_label.items():
                values.setdefault(label, []).append(record.metrics[key])
                lows.setdefault(label, []).append(record.metrics[f"{key}_low"])
                highs.setdefault(label, []).append(record.metrics[f"{key}_high"])
    numbers = {}
    for label, seed_values in values.items():
        interval = (fmean(lows[label]), fmean(highs[label]))
        numbers[label] = metric_number(system.info, fmean(seed_values), interval)
    return numbers


def _own_and_subset_records(trial: Trial) -> list[Record]:
    """Return a trial's record, and the records of the same system on subsets of the items."""
    params = {key: value for key, value in trial.record.params.items() if key != "language"}
    records = []
    for record in trial.run.records:
        is_same_system = params.items() <= record.params.items()  # A subset's record has further params.
        if record is trial.record or (record.is_subset and is_same_system):
            records.append(record)
    return records


def _further_metrics(record: Record, main_metric: str) -> dict[str, str]:
    """Return the keys of a record's metrics that have an interval and are not in the main table, by their labels."""
    keys = {}
    for key in record.metrics:
        split, _, metric = key.partition("/")
        if split not in ("dev", "test") or f"{key}_low" not in record.metrics:
            continue
        if record.is_subset:
            keys[f"{record.subset}, {split}"] = key
        elif metric != main_metric:
            keys[metric.replace("_", " ")] = key
    return keys


def slice_scores(system: System, split: str) -> dict[Slice, SliceScore]:
    """Return a system's mean accuracy over seeds on each slice, where it predicts yes or no."""
    predictions = system.first.labelled_predictions(split)
    correct = system.correct(split)
    if predictions is None or correct is None:
        return {}
    scores = {}
    for stored_attribute, item_values in predictions.slices.items():
        attribute = "target word" if stored_attribute == TARGET_WORD_SLICES else stored_attribute
        ordered_values = [value for value in slices.ORDER if value in item_values]
        ordered_values += sorted(set(item_values) - set(slices.ORDER))
        for value in ordered_values:
            size = item_values.count(value)
            accuracy = float(correct[:, np.array(item_values) == value].mean())
            low, high = wilson_interval(accuracy, size)
            in_percent = Number(100 * accuracy, interval=(100 * low, 100 * high))
            scores[Slice(attribute, value)] = SliceScore(size, in_percent)
    return scores


def slices_table(section: Section) -> Table:
    """Return the accuracy of each model's selected system on each slice."""
    rows = []
    for system in section.selected_of_each_model:
        by_split = [slice_scores(system, split) for split in section.sizes]
        item_slices = [item_slice for scores in by_split for item_slice in scores]
        for item_slice in _grouped_by_attribute(item_slices):
            row: list[Cell] = [section.describe(system), item_slice.attribute, item_slice.value]
            for scores in by_split:
                score = scores.get(item_slice)
                row += [Number(score.size, ",d"), score.accuracy] if score else [None, None]
            rows.append(row)
    naming_columns = ["system", "by", "part"]
    columns = list(naming_columns)
    for split in section.sizes:
        columns += [f"{split} n", split]
    return Table(
        name=f"{section.name}-slices",
        title=f"{section.title}: accuracy in % by slice, for each model's best system on dev",
        columns=columns,
        rows=rows,
        headings={"part": "slice"},
        naming_columns=naming_columns,
    )


def _grouped_by_attribute(item_slices: list[Slice]) -> list[Slice]:
    """Return each slice once, with the slices of one attribute together."""
    attributes = [item_slice.attribute for item_slice in item_slices]
    return sorted(distinct(item_slices), key=lambda item_slice: attributes.index(item_slice.attribute))
