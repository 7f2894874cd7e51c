"""Turn another system's scores into predictions of yes or no. Its threshold is given or fitted, and never guessed."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.calibration import fit_platt_slope
from wicexp.similarity.fitted import best_threshold
from wicexp.tasks.pairs.folds import lemma_folds

log = logging.getLogger(__name__)

_FOLDS = 5
_CERTAIN = 13.8
"""The log-odds given to a prediction that has no score: a million to one."""


class LabelledScores(NamedTuple):
    """A system's scores on one split, with the items' labels."""

    scores: list[float]
    labels: list[bool]


def margins(
    path: Path,
    scores: dict[str, list[float]],
    saved: dict[str, SplitPredictions],
    train: LabelledScores | None,
    threshold: float | None,
) -> dict[str, list[float]]:
    """Return, for each split, numbers that are above zero where the system says yes.

    Args:
        path: The system's file, for messages.
        scores: The system's scores on dev, on test or on both.
        saved: The study's predictions on those splits, which have the labels.
        train: The system's scores on the training split with their labels, if the file has such rows.
        threshold: The threshold that the user gave, if any.
    """
    if threshold is not None:
        return {split: [score - threshold for score in values] for split, values in scores.items()}
    distinct_scores = {score for values in scores.values() for score in values}
    is_already_yes_or_no = distinct_scores <= {0.0, 1.0}
    if is_already_yes_or_no:
        return {split: [_CERTAIN if score else -_CERTAIN for score in values] for split, values in scores.items()}

    if train:
        fitted_split = "train"
        fitted_scores = np.array(train.scores)
        labels = np.array(train.labels)
    elif "dev" in scores:
        fitted_split = "dev"
        fitted_scores = np.array(scores["dev"])
        labels = np.array(saved["dev"].labels)
    else:
        raise WicexpError(
            f"{path} has scores, and nothing to fit their threshold on. Give the system's own with --threshold, or "
            "answers of true and false, or add its dev rows, or its train rows with a label, under a column split."
        )
    threshold = best_threshold(fitted_scores, labels)
    log.info(f"In {path}, a score above {threshold:g} says yes, as fitted on its {fitted_split} rows.")
    unscaled = {split: np.array(values) - threshold for split, values in scores.items()}
    if fitted_split == "dev":
        folds = _folds(saved["dev"], fitted_scores, labels)
        unscaled["dev"] = _cross_validated_margins(fitted_scores, labels, folds)
    platt_slope = fit_platt_slope(fitted_scores - threshold, labels)
    return {split: (platt_slope * values).tolist() for split, values in unscaled.items()}


def _folds(dev: SplitPredictions, scores: NDArray[np.float64], labels: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return each item's fold, whatever the order of the items. Pairs get the folds that our own systems get."""
    if dev.folds:
        return np.array(dev.folds)
    has_enough_pairs = len(dev.pairs) >= 2 * _FOLDS
    if has_enough_pairs:
        return np.array(lemma_folds(Split(dev.pairs, labels.tolist()), _FOLDS))
    # Texts have no lemmas, and a few pairs cannot be stratified. So take turns, in order of label and score.
    order = np.lexsort((scores, labels))
    ranks = np.argsort(order)
    return ranks % _FOLDS


def _cross_validated_margins(
    scores: NDArray[np.float64], labels: NDArray[np.bool_], folds: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return each score minus a threshold from the other folds, so that no item affects its threshold."""
    held_out_margins = np.empty(len(scores))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        threshold = best_threshold(scores[~is_held_out], labels[~is_held_out])
        held_out_margins[is_held_out] = scores[is_held_out] - threshold
    return held_out_margins
