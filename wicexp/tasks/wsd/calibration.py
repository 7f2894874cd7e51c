"""Fit the few numbers of the sense tagger on held-out uses from its training text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.wordnet import WordNetSense

_SIMILARITY_SCALE = 10
"""Cosines are scaled up, so that weights near 1 give a softmax that is neither flat nor saturated."""
_PRIOR_WEIGHTS = np.array([1.0, 1.0, 1.0, 0.0, 0.0])
"""The weights of `sense_features` start here, and are regularised towards it."""


class HeldOutUse(NamedTuple):
    """A tagged use beside its lemma's senses, whose vectors and counts were taken without it."""

    senses: Sequence[WordNetSense]
    similarities: NDArray[np.float64]
    counts: NDArray[np.int64]
    """The number of each sense's uses in the training text. A sense with none is called unseen."""
    is_right: NDArray[np.bool_]


def sense_features(
    senses: Sequence[WordNetSense], similarities: NDArray[np.float64], counts: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the (senses, 5) features that a softmax over one use's senses weighs."""
    is_unseen = counts == 0
    scaled = _SIMILARITY_SCALE * similarities
    similarity_if_seen = scaled * ~is_unseen
    similarity_if_unseen = scaled * is_unseen
    log_ranks = np.log([sense.rank for sense in senses])
    return np.column_stack([similarity_if_seen, similarity_if_unseen, np.log1p(counts), is_unseen, log_ranks])


def fit_softmax_weights(held_out: Sequence[HeldOutUse]) -> NDArray[np.float32]:
    """Fit the weights of `sense_features`, by the likelihood of the right senses with an L2 penalty."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    if not held_out:
        return _PRIOR_WEIGHTS.astype(np.float32)
    # The uses are padded to the same number of senses. A mask of minus infinity leaves a sense out of a sum.
    shape = (len(held_out), max(len(use.senses) for use in held_out))
    features = np.zeros((*shape, len(_PRIOR_WEIGHTS)))
    candidate_mask = np.full(shape, -np.inf)
    right_mask = np.full(shape, -np.inf)
    for row, use in enumerate(held_out):
        features[row, : len(use.senses)] = sense_features(use.senses, use.similarities, use.counts)
        candidate_mask[row, : len(use.senses)] = 0
        right_mask[row, np.flatnonzero(use.is_right)] = 0

    def loss(weights: NDArray[np.float64]) -> float:
        logits = features @ weights
        log_normaliser = logsumexp(logits + candidate_mask, axis=1).sum()
        log_right = logsumexp(logits + right_mask, axis=1).sum()
        penalty = ((weights - _PRIOR_WEIGHTS) ** 2).sum()
        return float(log_normaliser - log_right + penalty)

    return minimize(loss, _PRIOR_WEIGHTS, method="L-BFGS-B").x.astype(np.float32)


def fit_unseen_margin(held_out: Iterable[HeldOutUse]) -> float:
    """Find the lead that an unseen sense should need over a seen one, for the most uses to come out right."""
    # A margin as large as a use's lead changes its answer to the seen sense, which gains 1, 0 or -1 right answers.
    leads = [0.0]
    gains = [0]
    for use in held_out:
        is_seen = use.counts > 0
        if is_seen.all() or not is_seen.any():
            continue
        best_seen = int(np.argmax(np.where(is_seen, use.similarities, -np.inf)))
        best_unseen = int(np.argmax(np.where(is_seen, -np.inf, use.similarities)))
        lead = use.similarities[best_unseen] - use.similarities[best_seen]
        if lead > 0:
            leads.append(lead)
            gains.append(int(use.is_right[best_seen]) - int(use.is_right[best_unseen]))
    smallest_lead_first = np.argsort(leads)
    total_gains = np.cumsum(np.array(gains)[smallest_lead_first])
    return float(leads[smallest_lead_first[np.argmax(total_gains)]])
