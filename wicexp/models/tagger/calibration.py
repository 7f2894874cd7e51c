"""Fit the weights that turn similarities into a choice of sense, on held-out uses of the tagged text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.wordnet import WordNetSense
from wicexp.models.encoder import Vectors
from wicexp.similarity.fitted import fit_logistic_regression

_SIMILARITY_SCALE = 10
"""Cosines are scaled up, so that weights near 1 give a softmax that is neither flat nor saturated."""
_INITIAL_WEIGHTS = np.array([1.0, -1.0, 1.0, 0.0, 0.5, 0.0, 0.0])
"""The weights of `sense_features` start at these values, and are regularised towards them."""
_USES_FOR_HALF_TRUST = 3
"""With this many uses, the mean of a sense's uses counts as much as its definition."""
_MISFIT_PRIOR = 0.02
"""The assumed share of uses whose sense WordNet lacks, though it has their word in that part of speech."""
_FEWEST_USES_FOR_MISFITS = 50
_MISFIT_C = 1.0


class HeldOutUse(NamedTuple):
    """A training use, scored against its lemma's senses. The senses' vectors and counts exclude this use."""

    vector: Vectors
    senses: Sequence[WordNetSense]
    similarities: NDArray[np.float64]
    counts: NDArray[np.int64]
    """The number of each sense's uses in the training text. A sense with no uses is called unseen."""
    is_right: NDArray[np.bool_]


def sense_features(
    senses: Sequence[WordNetSense],
    similarities: NDArray[np.float64],
    definition_similarities: NDArray[np.float64],
    counts: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Return the (senses, 7) features of one use's candidate senses. Their weighted sums are the softmax's logits.

    The mean of a few uses is noisy, so the weight moves from a sense's definition to that mean as its count grows.
    """
    trust = counts / (counts + _USES_FOR_HALF_TRUST)
    to_uses = _SIMILARITY_SCALE * similarities
    to_definition = _SIMILARITY_SCALE * definition_similarities
    log_ranks = np.log([sense.rank for sense in senses])
    columns = [trust * to_uses, trust * to_definition, to_definition, trust, np.log1p(counts), counts == 0, log_ranks]
    return np.column_stack(columns)


def fit_softmax_weights(
    held_out: Sequence[HeldOutUse], definition_similarities: Sequence[NDArray[np.float64]]
) -> NDArray[np.float32]:
    """Fit the weights of `sense_features`, by the likelihood of the right senses with an L2 penalty."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    if not held_out:
        return _INITIAL_WEIGHTS.astype(np.float32)
    # The uses are padded to the same number of senses. A mask of minus infinity leaves a sense out of a sum.
    shape = (len(held_out), max(len(use.senses) for use in held_out))
    features = np.zeros((*shape, len(_INITIAL_WEIGHTS)))
    candidate_mask = np.full(shape, -np.inf)
    right_mask = np.full(shape, -np.inf)
    for row, (use, to_definitions) in enumerate(zip(held_out, definition_similarities, strict=True)):
        features[row, : len(use.senses)] = sense_features(use.senses, use.similarities, to_definitions, use.counts)
        candidate_mask[row, : len(use.senses)] = 0
        right_mask[row, np.flatnonzero(use.is_right)] = 0

    def loss(weights: NDArray[np.float64]) -> float:
        logits = features @ weights
        log_normaliser = logsumexp(logits + candidate_mask, axis=1).sum()
        log_right = logsumexp(logits + right_mask, axis=1).sum()
        penalty = ((weights - _INITIAL_WEIGHTS) ** 2).sum()
        return float(log_normaliser - log_right + penalty)

    solution = minimize(loss, _INITIAL_WEIGHTS, method="L-BFGS-B")
    return solution.x.astype(np.float32)


def misfit_features(similarities: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return 3 features of the nearest sense of a use. Their weighted sum is the log-odds that no sense fits."""
    nearest = int(np.argmax(similarities))
    scaled = _SIMILARITY_SCALE * similarities[nearest]
    is_unseen = counts[nearest] == 0
    return np.array([scaled, is_unseen, 1.0])


def fit_misfit_weights(held_out: Sequence[HeldOutUse]) -> NDArray[np.float32] | None:
    """Fit the weights of `misfit_features`, or return None if there are too few uses.

    A tagged text has no uses that WordNet lacks. So each use is also shown without its right sense, and without the
    other senses of the same coarse class, which are often close enough to stand in for it.
    """
    fitting = []
    misfitting = []
    for use in held_out:
        right_class = use.senses[int(np.argmax(use.is_right))].supersense
        is_unrelated = np.array([sense.supersense != right_class for sense in use.senses]) & ~use.is_right
        fitting.append(misfit_features(use.similarities, use.counts))
        if is_unrelated.any():
            misfitting.append(misfit_features(use.similarities[is_unrelated], use.counts[is_unrelated]))
    if len(misfitting) < _FEWEST_USES_FOR_MISFITS:
        return None
    features = np.array(fitting + misfitting)
    is_misfit = np.arange(len(features)) >= len(fitting)
    weights, bias = fit_logistic_regression(features[:, :-1], is_misfit, C=_MISFIT_C, name="the senses that misfit")
    odds_in_sample = len(misfitting) / len(fitting)
    prior_odds = _MISFIT_PRIOR / (1 - _MISFIT_PRIOR)
    return np.append(weights, bias + np.log(prior_odds / odds_in_sample)).astype(np.float32)


def fit_unseen_margin(held_out: Iterable[HeldOutUse]) -> float:
    """Return the penalty on unseen senses' similarities that maximises the accuracy on the held-out uses."""
    # A use's "lead" is how far its best unseen sense scores above its best seen sense. A margin of that size switches
    # the prediction to the seen sense. The use's "gain" is the resulting change in right answers: 1, 0 or -1.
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
    best_index = smallest_lead_first[np.argmax(total_gains)]
    return float(leads[best_index])
