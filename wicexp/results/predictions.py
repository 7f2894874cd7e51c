"""What each system said about each item: the ground for paired tests, slices and lists of mistakes."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Pair
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json

FORMAT = 3
"""A file takes the lowest format that holds it: 1 has only answers of yes or no, and 2 no nested cross-validation."""


@dataclass
class SplitPredictions:
    """One split's. The systems are in the order of the task's records."""

    labels: list[Any] | None
    log_odds: list[list[float]]
    """Each system's score for each item. Where the answer is yes or no, a score above zero says yes."""
    pairs: list[Pair] = field(default_factory=list)
    slices: dict[str, list[str]] = field(default_factory=dict)
    """For each way to divide the items, each item's part."""
    ids: list[str] = field(default_factory=list)
    """Where the file has its own."""
    openings: list[str] = field(default_factory=list)
    """Where the items are texts, how each begins."""
    names: list[str] = field(default_factory=lambda: ["false", "true"])
    groups: list[str] = field(default_factory=list)
    resampled: list[list[float]] = field(default_factory=list)
    """Each system's main metric on the same bootstrap samples, where that metric is not the accuracy of yes or no."""

    choices: list[list[str]] = field(default_factory=list)
    """Each system's answer for each item, where that is a name, such as a sense's key. Its score is then its credit."""
    has_idx: bool = False
    """Whether the ids are SuperGLUE's own, without which no submission to it can be written."""
    folds: list[int] = field(default_factory=list)
    """Each item's fold, where this split both selects and reports."""
    selection_accuracies: list[float] = field(default_factory=list)
    """For each fold, the accuracy outside it of the system that was selected for it. A sweep compares its runs so."""

    @property
    def is_yes_or_no(self) -> bool:
        return not self.resampled and all(isinstance(label, bool) for label in self.labels or ())

    def scores(self, system: int) -> NDArray[np.float64]:
        return np.array(self.log_odds[system])

    def with_scores(self, scores: list[list[float]]) -> "SplitPredictions":
        """Return a copy with the same items, and with these systems' scores in place of the stored ones."""
        return replace(self, log_odds=scores)

    def right(self, system: int) -> NDArray[np.bool_]:
        return (self.scores(system) > 0) == np.array(self.labels)


Predictions = dict[str, SplitPredictions]
"""By split."""


def rounded(log_odds: NDArray[np.float64]) -> list[float]:
    """Short to store, and never across zero."""
    return [float(f"{value:.5g}") for value in log_odds.tolist()]


def save_predictions(path: Path, predictions: Predictions) -> None:
    splits = {
        name: {key.name: getattr(answers, key.name) for key in fields(answers)} for name, answers in predictions.items()
    }
    if any(answers.folds for answers in predictions.values()):
        version = FORMAT
    elif all(answers.is_yes_or_no for answers in predictions.values()):
        version = 1
    else:
        version = 2
    for content in splits.values():  # A file has only the keys of its own format.
        if version < 3:
            del content["folds"], content["selection_accuracies"]
        if version < 2:
            del content["groups"], content["resampled"], content["choices"]
            if not content["has_idx"]:
                del content["has_idx"]
    write_json(path, version, {"splits": splits}, indent=None)


def load_predictions(path: Path) -> Predictions:
    predictions = typed(read_json(path, FORMAT).get("splits"), dict[str, SplitPredictions], path, "splits")
    for answers in predictions.values():
        columns = [
            *answers.log_odds,
            *answers.slices.values(),
            answers.labels,
            answers.pairs,
            answers.ids,
            answers.folds,
        ]
        if len({len(column) for column in columns if column}) > 1 or not all(answers.log_odds):
            raise WicexpError(f"{path} is damaged. Score the model again, in a new run_dir.")
    return predictions
