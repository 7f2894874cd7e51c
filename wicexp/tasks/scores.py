"""From each system's score for each item to records with intervals, and to predictions for paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wicexp.components.arrays import checked
from wicexp.components.component import plain
from wicexp.errors import WicexpError
from wicexp.results.metrics import ACCURACY, Metric
from wicexp.results.predictions import Predictions, SplitPredictions
from wicexp.results.records import Record, accuracy_metrics
from wicexp.results.stats import bootstrap_interval

SPLITS = ("dev", "test")
FEWEST_GROUPS = 5
"""Resampling fewer groups than this would give an interval that is far too narrow."""


@dataclass(frozen=True)
class Items:
    """What one split is scored against."""

    labels: Sequence[Any]
    groups: Sequence[str] = ()
    """Items of one group, such as a lemma, are resampled together."""
    ids: Sequence[str] = ()
    """What another system's predictions call the items. By default they count from 1."""


@dataclass(frozen=True)
class Scores:
    """One system's."""

    params: dict[str, Any]
    """What sets it apart: `state` and `similarity`, or the name of a `control`."""
    splits: Mapping[str, Any]
    """A score for each item."""


def measure(
    task: str, metric: Metric, items: Mapping[str, Items], systems: Sequence[Scores]
) -> tuple[list[Record], Predictions]:
    if not items or items.keys() - set(SPLITS) or not all(len(split.labels) for split in items.values()):
        raise WicexpError(f"The task {task} must give some items for dev, for test, or for both, and no other split.")
    records, predictions = [Record(task, dict(system.params), {}) for system in systems], {}
    for split in (split for split in SPLITS if split in items):
        labels, groups, ids = (list(values) for values in vars(items[split]).values())
        if {len(groups), len(ids)} - {0, len(labels)}:
            raise WicexpError(f"The task {task} needs as many groups and ids as labels on {split}.")
        answers = SplitPredictions(plain(labels), [], ids=list(map(str, ids)), groups=list(map(str, groups)))
        for record, system in zip(records, systems, strict=True):
            scores = checked(
                system.splits.get(split), (len(labels),), f"The task {task}", f"a score for each {split} item"
            )
            record.metrics |= add_system(answers, scores.tolist(), metric, split)
        predictions[split] = answers
    return records, predictions


def add_system(answers: SplitPredictions, scores: list[float], metric: Metric, split: str) -> dict[str, float]:
    """Add one system's scores to the answers, and give its metrics."""
    assert answers.labels
    answers.log_odds.append(scores)
    if metric == ACCURACY:
        answers.labels = list(map(bool, answers.labels))
        return accuracy_metrics(split, int(np.sum(answers.right(-1))), len(scores))
    groups = answers.groups if len(set(answers.groups)) > 1 else []  # One group would give an interval of no width.
    answers.resampled.append(metric.resampled(scores, answers.labels, groups))
    figure = with_interval(f"{split}/{metric.name}", metric.value(scores, answers.labels), answers.resampled[-1])
    return figure | {f"{split}/n": len(scores)}


def without_noise(scores: Any) -> Any:
    """Scores that differ only by rounding must tie, or that noise would be ranked."""
    return np.array([float(f"{score:.7g}") for score in scores.tolist()])


def measured(name: str, metric: Metric, scores: Any, labels: Any, groups: Sequence[str] = ()) -> dict[str, float]:
    """A further figure beside the main one, with its interval."""
    return with_interval(name, metric.value(scores, labels), metric.resampled(scores, labels, groups))


def with_interval(name: str, value: float, resampled: list[float]) -> dict[str, float]:
    low, high = bootstrap_interval(resampled)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
