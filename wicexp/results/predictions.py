"""Each system's score for each item, and the file that stores them. Paired tests and lists of mistakes need these."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Pair
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.stored_keys import from_stored, to_stored

FORMAT = 3
"""The latest version of predictions.json. A file is written in the lowest version that can hold its content."""


@dataclass(repr=False)
class SplitPredictions:
    """The items of one split, and every system's predictions for them. The systems are in the order of the records.

    Attributes:
        labels: Each item's label, or None for a test split whose labels are not published.
        system_scores: Each system's score for each item. Where the answer is yes or no, a score above zero says yes.
        pairs: The items, where they are pairs.
        slices: For each way to divide the items, such as by part of speech, the name of each item's slice.
        ids: The items' ids, if the task's file has ids.
        openings: How each item begins, where the items are texts.
        names: The names of the labels false and true.
        groups: Each item's group, where whole groups are resampled.
        resampled: Each system's main metric on the same bootstrap samples, unless that metric is accuracy.
        choices: Each system's answer for each item, where that is a name, such as a sense key. The item's score then
            says how correct that answer is, from 0 to 1.
        has_idx: Whether the ids are SuperGLUE's `idx` values, which a submission to SuperGLUE needs.
        folds: Each item's fold, where this split both selects a system and reports it.
        selection_accuracies: For each fold, the accuracy of the fold's selected system on the other folds. A sweep
            selects among its runs by these accuracies.
    """

    labels: list[Any] | None
    system_scores: list[list[float]]
    pairs: list[Pair] = field(default_factory=list)
    slices: dict[str, list[str]] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    openings: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=lambda: ["false", "true"])
    groups: list[str] = field(default_factory=list)
    resampled: list[list[float]] = field(default_factory=list)
    choices: list[list[str]] = field(default_factory=list)
    has_idx: bool = False
    folds: list[int] = field(default_factory=list)
    selection_accuracies: list[float] = field(default_factory=list)

    def __repr__(self) -> str:
        item_count = max(map(len, self.system_scores), default=0)
        return f"SplitPredictions({len(self.system_scores)} systems, {item_count:,} items)"

    @property
    def is_yes_or_no(self) -> bool:
        """Whether each item's answer is yes or no, so that the scores are log-odds and the metric is accuracy."""
        return not self.resampled and all(isinstance(label, bool) for label in self.labels or ())

    def scores(self, system: int) -> NDArray[np.float64]:
        """Return one system's scores.

        Args:
            system: The index of the system's record.

        Returns:
            An (items,) array.
        """
        return np.array(self.system_scores[system])

    def right(self, system: int) -> NDArray[np.bool_]:
        """Return whether a system answered each item rightly, where the answer is yes or no."""
        return (self.scores(system) > 0) == np.array(self.labels)

    def with_scores(self, scores: list[list[float]]) -> "SplitPredictions":
        """Return a copy with the same items, and with these systems' scores in place of the stored ones."""
        return replace(self, system_scores=scores)

    def reorder_systems(self, order: list[int]) -> None:
        """Put the systems in a new order, which lists their present indices."""
        self.system_scores = [self.system_scores[index] for index in order]
        if self.resampled:
            self.resampled = [self.resampled[index] for index in order]
        if self.choices:
            self.choices = [self.choices[index] for index in order]


Predictions = dict[str, SplitPredictions]
"""A task's predictions, by the name of the split."""

# Each version's stored keys, in the file's order, with the attributes that they hold.
_KEYS_OF_YES_OR_NO = {
    "labels": "labels",
    "log_odds": "system_scores",
    "pairs": "pairs",
    "slices": "slices",
    "ids": "ids",
    "openings": "openings",
    "names": "names",
}
_KEYS_OF_ANY_METRIC = {"groups": "groups", "resampled": "resampled", "choices": "choices"}
_KEY_OF_SUPERGLUE = {"has_idx": "has_idx"}
_KEYS_OF_NESTED_CROSS_VALIDATION = {"folds": "folds", "selection_accuracies": "selection_accuracies"}
_KEYS_OF_VERSION = {
    1: _KEYS_OF_YES_OR_NO | _KEY_OF_SUPERGLUE,
    2: _KEYS_OF_YES_OR_NO | _KEYS_OF_ANY_METRIC | _KEY_OF_SUPERGLUE,
    3: _KEYS_OF_YES_OR_NO | _KEYS_OF_ANY_METRIC | _KEY_OF_SUPERGLUE | _KEYS_OF_NESTED_CROSS_VALIDATION,
}


def rounded(scores: NDArray[np.float64]) -> list[float]:
    """Round scores to five significant digits, which makes them short to store and never changes their sign."""
    return [float(f"{score:.5g}") for score in scores.tolist()]


def save_predictions(path: Path, predictions: Predictions) -> None:
    """Write a task's predictions in the lowest version that can hold them, for earlier releases' sake."""
    if any(split.folds for split in predictions.values()):
        version = 3
    elif all(split.is_yes_or_no for split in predictions.values()):
        version = 1
    else:
        version = 2
    splits = {}
    for name, split in predictions.items():
        splits[name] = to_stored(split, _KEYS_OF_VERSION[version])
        if version == 1 and not split.has_idx:  # Version 1 was first written without this key.
            del splits[name]["has_idx"]
    write_json(path, version, {"splits": splits}, indent=None)


def load_predictions(path: Path) -> Predictions:
    """Read a task's predictions in any version, and check that their columns are equally long."""
    stored = typed(read_json(path, FORMAT).get("splits"), dict[str, dict[str, Any]], path, "splits")
    arguments = {name: from_stored(split, _KEYS_OF_VERSION[FORMAT]) for name, split in stored.items()}
    predictions = typed(arguments, dict[str, SplitPredictions], path, "splits")
    for split in predictions.values():
        columns = [*split.system_scores, *split.slices.values(), split.labels, split.pairs, split.ids, split.folds]
        lengths = {len(column) for column in columns if column}
        has_system_without_scores = not all(split.system_scores)
        if len(lengths) > 1 or has_system_without_scores:
            raise WicexpError(f"{path} is damaged. Score the model again, in a new run_dir.")
    return predictions
