"""Turn each system's scores for the items into records with intervals, and into stored predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wicexp.components.arrays import checked_array
from wicexp.components.component import to_json_types
from wicexp.data.text.uses import Pair
from wicexp.errors import WicexpError
from wicexp.results.metrics import ACCURACY, Labels, Metric
from wicexp.results.predictions import Predictions, SplitPredictions
from wicexp.results.records import Params, Record, accuracy_metrics
from wicexp.results.selection import select_record
from wicexp.results.stats import bootstrap_interval
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.splits import HELD_OUT_SPLITS, SPLITS

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier

FEWEST_GROUPS = 5
"""Resampling fewer groups than this would give an interval that is far too narrow."""
_OPENING_LENGTH = 120
"""How many characters of each text are stored with the predictions."""


@dataclass(frozen=True, repr=False)
class Items:
    """The items of one split, which the systems are scored against. Only `labels` is needed.

    Attributes:
        labels: Each item's label. Give None for a test split without labels, whose predictions are stored but not
            measured. Such a split must have `ids`, `pairs` or `texts`.
        groups: Each item's group, such as its lemma. Intervals then resample whole groups, and a `Metric` can ask
            for the groups.
        ids: Each item's id in the file of predictions. By default the items are numbered from 1.
        pairs: The items, if they are pairs. The report and the file of predictions then show their sentences.
        texts: The items, if they are texts. The file of predictions then shows the start of each text.
        label_names: The names of the labels false and true, where the answer is yes or no.
        slices: For each way to divide the items, the name of each item's slice, as in
            `{"part of speech": ["noun", "verb", ...]}`. The report gives the accuracy on each slice.
    """

    labels: Labels | None
    groups: Sequence[str] = ()
    ids: Sequence[str] = ()
    _: KW_ONLY
    pairs: Sequence[Pair] = ()
    texts: Sequence[str] = ()
    label_names: tuple[str, str] = ("false", "true")
    slices: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of items."""
        if self.labels is not None:
            return len(self.labels)
        return max(len(self.ids), len(self.pairs), len(self.texts))

    def __repr__(self) -> str:
        kind = "unlabelled" if self.labels is None else "labelled"
        groups = f" in {len(set(self.groups)):,} groups" if len(self.groups) else ""
        return f"Items({self.size:,} {kind}{groups})"


@dataclass(frozen=True, repr=False)
class Scores:
    """The score that one system gives each item. A system is one way to score the encoder, or a baseline.

    Attributes:
        params: The system's settings, such as `{"state": "hidden", "similarity": "cosine"}`. A baseline has its
            name under the key "control", and is never selected.
        splits: The (items,) scores for each split, as a list, an array or a tensor. Under the metric accuracy, a score
            above zero answers yes.
        metrics: Further metrics for the system's record, under names such as "test/coverage".
    """

    params: Params
    splits: Mapping[str, ArrayLike]
    _: KW_ONLY
    metrics: Mapping[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Scores({self.params}, splits={list(self.splits)})"


@dataclass(frozen=True, repr=False)
class Outcome:
    """The result of a task's `run`. Create it with `Task.outcome`, and add fields with `dataclasses.replace`.

    Attributes:
        records: One record for each system, and then any records on subsets of the items.
        similarity: The similarity that was selected on dev, if the task fits any. It is saved with the model.
        predictions: Every system's score for each item, for dev and for test.
        classifier: The text classifier that the task trained, if any. It is saved with the model.
        title: The title in tables, if different from `Task.title`.
        metric: The main metric, if different from `Task.metric`.
        caveats: Sentences that say why the encoder's scores cannot be taken at face value.
    """

    records: list[Record]
    similarity: Similarity | None = None
    predictions: Predictions = field(default_factory=dict)
    classifier: "Classifier | None" = None
    title: str | None = None
    metric: Metric | None = None
    caveats: list[str] = field(default_factory=list)

    @property
    def selected_index(self) -> int:
        """The index of the selected system, both in `records` and in the `Scores` given to `Task.outcome`."""
        return [record.chosen for record in self.records].index(True)

    def __repr__(self) -> str:
        selected = [record.params for record in self.records if record.chosen]
        selection = f", selected={selected[0]}" if selected else ""
        return f"Outcome({len(self.records)} records{selection}, predictions={list(self.predictions)})"


def measure_systems(task: str, metric: Metric, items: Mapping[str, Items], systems: Sequence[Scores]) -> Outcome:
    """Measure each system on each split, and select a system on dev. This implements `Task.outcome`."""
    _check_items(task, items)
    if not systems:
        raise WicexpError(f"The task {task} must give the Scores of one system or more.")
    records = [Record(task, dict(system.params), {}) for system in systems]
    predictions = {}
    for split in SPLITS:
        if split not in items:
            continue
        answers = _empty_predictions(items[split])
        for record, system in zip(records, systems, strict=True):
            expected = f"a score for each {split} item"
            scores = checked_array(system.splits.get(split), (items[split].size,), f"The task {task}", expected)
            record.metrics |= add_system(answers, scores.tolist(), metric, split)
        if split in HELD_OUT_SPLITS:
            predictions[split] = answers
    for record, system in zip(records, systems, strict=True):
        record.metrics |= system.metrics
    select_record(records, metric).chosen = True
    return Outcome(records, predictions=predictions)


def _check_items(task: str, items: Mapping[str, Items]) -> None:
    """Refuse unknown or empty splits, a lack of held-out labels, and columns of the wrong length."""
    can_be_measured = any(items[split].labels is not None for split in HELD_OUT_SPLITS if split in items)
    has_other_split = any(split not in SPLITS for split in items)
    has_empty_split = any(split_items.size == 0 for split_items in items.values())
    if not can_be_measured or has_other_split or has_empty_split:
        raise WicexpError(
            f"The task {task} must give some items for dev, for test, or for both, and no other split but train."
        )
    for split, split_items in items.items():
        columns: dict[str, Sequence[object]] = {
            "groups": split_items.groups,
            "ids": split_items.ids,
            "pairs": split_items.pairs,
            "texts": split_items.texts,
        }
        for attribute, names in split_items.slices.items():
            columns[f"names in the slices by {attribute}"] = names
        for name, column in columns.items():
            if len(column) not in (0, split_items.size):
                raise WicexpError(
                    f"The task {task} gave {len(column):,} {name} for the {split_items.size:,} items of {split}."
                )


def _empty_predictions(items: Items) -> SplitPredictions:
    """Return a split's predictions with the items but no systems yet. `add_system` adds each system's scores."""
    return SplitPredictions(
        labels=None if items.labels is None else to_json_types(list(items.labels)),
        system_scores=[],
        pairs=list(items.pairs),
        slices={attribute: list(map(str, names)) for attribute, names in items.slices.items()},
        ids=list(map(str, items.ids)),
        openings=[text[:_OPENING_LENGTH] for text in items.texts],
        names=list(items.label_names),
        groups=list(map(str, items.groups)),
    )


def add_system(answers: SplitPredictions, scores: list[float], metric: Metric, split: str) -> dict[str, float]:
    """Add one system's scores to a split's predictions, and return the main metric, its interval and the count."""
    answers.system_scores.append(scores)
    if answers.labels is None:
        return {}
    if metric == ACCURACY:  # Accuracy has an exact interval and an exact paired test, so it needs no bootstrap.
        answers.labels = list(map(bool, answers.labels))
        new_system = len(answers.system_scores) - 1
        right_count = int(np.sum(answers.right(new_system)))
        return accuracy_metrics(split, right_count, len(scores))
    value = metric.value(scores, answers.labels, answers.groups)
    resampled = metric.resampled(scores, answers.labels, answers.groups)
    answers.resampled.append(resampled)
    metrics = _with_interval(f"{split}/{metric.name}", value, resampled)
    metrics[f"{split}/n"] = len(scores)
    return metrics


def measure_with_interval(
    name: str, metric: Metric, scores: ArrayLike, labels: Labels, groups: Sequence[str] = ()
) -> dict[str, float]:
    """Return a metric's value under `name`, and the ends of its 95% interval under NAME_low and NAME_high."""
    return _with_interval(name, metric.value(scores, labels, groups), metric.resampled(scores, labels, groups))


def _with_interval(name: str, value: float, resampled: list[float]) -> dict[str, float]:
    low, high = bootstrap_interval(resampled)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def without_rounding_noise(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    """Round scores to seven significant digits, so that scores that differ only by rounding error tie in rank."""
    return np.array([float(f"{score:.7g}") for score in scores.tolist()])
