"""From another system's scores to its answers of yes or no. Its threshold is given or fitted, and never guessed."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wicexp.errors import WicexpError
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.calibration import fit_platt_slope
from wicexp.similarity.fitted import best_threshold

log = logging.getLogger(__name__)

_FOLDS = 5
_SURE = 13.8
"""The log-odds that stand for an answer without a score: a million to one."""


class Labelled(NamedTuple):
    scores: list[float]
    labels: list[bool]


def margins(
    path: Path,
    scores: dict[str, list[float]],
    saved: dict[str, SplitPredictions],
    train: Labelled | None,
    threshold: float | None,
) -> dict[str, list[float]]:
    """For each split, numbers that are above zero where the system says yes.

    Args:
        path: The system's file, for messages.
        scores: Its scores on dev, on test or on both.
        saved: The study's own answers on those splits, which have the labels.
        train: Its scores on the training split with their labels, if the file has those.
        threshold: The one that the user gave, if any.
    """
    if threshold is not None:
        return {split: [score - threshold for score in values] for split, values in scores.items()}
    if {score for values in scores.values() for score in values} <= {0.0, 1.0}:
        return {split: [_SURE if score else -_SURE for score in values] for split, values in scores.items()}
    fitted_on = train or (Labelled(scores["dev"], saved["dev"].labels or []) if "dev" in scores else None)
    if fitted_on is None:
        raise WicexpError(
            f"{path} has scores, and nothing to fit their threshold on. Give the system's own with --threshold, or "
            "answers of true and false, or add its dev rows, or its train rows with a label, under a column split."
        )
    values, labels = np.array(fitted_on.scores), np.array(fitted_on.labels)
    threshold = best_threshold(values, labels)
    log.info(f"In {path}, a score above {threshold:g} says yes, as fitted on its {'train' if train else 'dev'} rows.")
    above = {split: np.array(split_scores) - threshold for split, split_scores in scores.items()}
    if not train:
        above["dev"] = _cross_validated(values, labels, saved["dev"].folds)
    slope = fit_platt_slope(values - threshold, labels)
    return {split: (slope * split_margins).tolist() for split, split_margins in above.items()}


def _cross_validated(scores: np.ndarray, labels: np.ndarray, known_folds: list[int]) -> np.ndarray:
    """Each score less a threshold from the other folds, so that the rows it was fitted on do not flatter it."""
    folds = np.array(known_folds)
    if not known_folds:  # Dealt out by label and score, whatever the order of the rows.
        folds = np.argsort(np.lexsort((scores, labels))) % _FOLDS
    above = np.empty(len(scores))
    for fold in np.unique(folds):
        is_held = folds == fold
        above[is_held] = scores[is_held] - best_threshold(scores[~is_held], labels[~is_held])
    return above
