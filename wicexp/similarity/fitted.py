"""A score for a pair of vectors, and the threshold above which the word has the same sense."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)

C_GRID = (0.0002, 0.002, 0.02, 0.2, 2.0, 20.0)
"""What `C=auto` tries."""
_MOST_ITERATIONS = 2000


@dataclass(frozen=True)
class Similarity:
    state: str
    kind: str
    threshold: float
    weights: list[float] | None = None
    C: float | None = None

    def scores(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        """Score (pairs, 2, width) vectors."""
        first, second = vectors.astype(np.float64).swapaxes(0, 1)
        products = first * second
        if self.kind == "weighted":
            return products @ np.array(self.weights)
        if self.kind == "dot":
            return products.sum(1)
        lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        return products.sum(1) / np.maximum(lengths, np.finfo(np.float64).tiny)

    def same(self, vectors: NDArray[Any]) -> NDArray[np.bool_]:
        return self.scores(vectors) > self.threshold


def fit_threshold(state: str, kind: str, vectors: NDArray[Any], labels: NDArray[np.bool_]) -> Similarity:
    """The threshold that gets the most labels right, midway between two scores. Among equals, the middle one."""
    values, ranks = np.unique(Similarity(state, kind, 0.0).scores(vectors), return_inverse=True)
    gained = np.concatenate([[0], np.cumsum(np.bincount(ranks, np.where(labels, -1, 1)))])
    thresholds = np.concatenate([[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]])
    best = np.flatnonzero(gained == gained.max())
    return Similarity(state, kind, float(thresholds[best[len(best) // 2]]))


def fit_weights(state: str, C: float, vectors: NDArray[Any], labels: NDArray[np.bool_]) -> Similarity:
    """L2 logistic regression on the two vectors' elementwise product."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # One thread gives the same weights on any machine, and at this size it is also the fastest.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        regression = LogisticRegression(C=C, max_iter=_MOST_ITERATIONS)
        regression.fit(vectors.astype(np.float64).prod(1), labels)
    if regression.n_iter_[0] >= _MOST_ITERATIONS:
        log.warning(f"The weights for state={state} C={C:g} had not settled after {_MOST_ITERATIONS} iterations.")
    return Similarity(state, "weighted", -float(regression.intercept_[0]), regression.coef_[0].tolist(), C)
