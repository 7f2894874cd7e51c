"""A score for a pair of vectors, and the threshold above which the word has the same sense."""

import copy
import logging
import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wicexp.components import registry
from wicexp.components.arrays import checked

log = logging.getLogger(__name__)

GRAINS = ("coarse", "fine")
PROVENANCE_FIELDS = ("fitted_on", "fitted_pairs")
"""The fields of a similarity that say what it was fitted on. They change no score."""
_LOWEST_EFFECTIVE_C = 1e-5
_MOST_ITERATIONS = 2000


@dataclass(frozen=True)
class Similarity:
    """A subclass needs only `scores`. It may override `fit` to learn more than a threshold."""

    state: str = ""
    kind: str = ""
    threshold: float = math.nan
    weights: list[float] | None = None
    C: float | None = None
    sharpness: float | None = None
    """The Platt slope, once calibrated: the log-odds of the same sense, for each unit of score above the threshold."""
    fitted_on: str | None = field(default=None, repr=False, compare=False, kw_only=True)
    """The title of the task whose pairs it was fitted on."""
    fitted_pairs: str = field(default="", repr=False, compare=False, kw_only=True)
    """A hash of each of those pairs, with spaces between, so that none of them counts towards its accuracy."""

    @staticmethod
    def of_grain(state: str, threshold: float, sharpness: float) -> "Similarity":
        return Similarity(state, "cosine", threshold, sharpness=sharpness)

    @property
    def states(self) -> list[str]:
        return [self.state]

    @property
    def is_fitted(self) -> bool:
        return not math.isnan(self.threshold)

    def changed(self, **values: Any) -> Self:
        """A copy with these attributes, whatever arguments a subclass takes."""
        other = copy.copy(self)
        vars(other).update(values)
        return other

    def scores(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        """Score (pairs, 2, width) vectors. A higher score speaks for the same sense."""
        first, second = vectors.astype(np.float64).swapaxes(0, 1)
        if self.kind == "weighted":
            return (first * second) @ np.array(self.weights)
        return registry.find("similarities", self.kind)(first, second)

    def __call__(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        """`scores`, checked to be one finite number for each pair."""
        return checked(self.scores(vectors), (len(vectors),), f"The similarity {self.kind}", "a score for each pair")

    def fit(self, vectors: NDArray[Any], labels: NDArray[np.bool_]) -> Self:
        """Set the threshold that gets the most labels right."""
        return self.changed(threshold=best_threshold(self(vectors), labels))

    def margins(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        return self(vectors) - self.threshold

    def same(self, vectors: NDArray[Any]) -> NDArray[np.bool_]:
        return self.margins(vectors) > 0


def best_threshold(scores: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """The one that gets the most labels right, midway between two scores. Of equals, the middle one."""
    values, ranks = np.unique(scores, return_inverse=True)
    gained = np.concatenate([[0], np.cumsum(np.bincount(ranks, np.where(labels, -1, 1)))])
    thresholds = np.concatenate([[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]])
    best = np.flatnonzero(gained == gained.max())
    return float(thresholds[best[len(best) // 2]])


def dot_products(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return (first * second).sum(-1)


def cosines(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(-1) / np.maximum(lengths, np.finfo(np.float64).tiny)


def joined(vectors: dict[str, NDArray[Any]], states: list[str]) -> NDArray[Any]:
    """These states' vectors, end to end."""
    return np.concatenate([vectors[state] for state in states], -1) if len(states) > 1 else vectors[states[0]]


def fit_threshold(state: str, kind: str, vectors: NDArray[Any], labels: NDArray[np.bool_]) -> Similarity:
    return Similarity(state, kind).fit(vectors, labels)


def C_grid(vectors: NDArray[Any]) -> list[float]:
    """What `C=auto` tries: five of ..., 0.02, 0.2, 2, ..., placed by the vectors' size, on which C's effect rests."""
    first = math.ceil(math.log10(_LOWEST_EFFECTIVE_C / _scaled_products(vectors)[1] ** 2 / 2))
    return [float(f"2e{power}") for power in range(first, first + 5)]


def _scaled_products(vectors: NDArray[Any]) -> tuple[NDArray[np.float64], float]:
    products = vectors.astype(np.float64).prod(1)
    scale = float(np.sqrt(np.mean(products**2))) or 1.0
    return products / scale, scale


def fit_weights(state: str, C: float, vectors: NDArray[Any], labels: NDArray[np.bool_]) -> Similarity:
    """L2 logistic regression on the two vectors' elementwise product."""
    # The same problem in other units. On very small products the solver would stop before it had begun.
    products, scale = _scaled_products(vectors)
    weights, bias = regression(products, labels, C * scale**2, f"state={state} C={C:g}")
    return Similarity(state, "weighted", -bias, (weights / scale).tolist(), C)


def regression(
    features: NDArray[np.float64], labels: NDArray[np.bool_], C: float, name: str
) -> tuple[NDArray[np.float64], float]:
    """The weights and the bias of an L2 logistic regression."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # One thread gives the same weights on any machine, and at this size it is also the fastest.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = LogisticRegression(C=C, max_iter=_MOST_ITERATIONS, tol=1e-6).fit(features, labels)
    if fit.n_iter_[0] >= _MOST_ITERATIONS:
        log.warning(f"The weights for {name} had not settled after {_MOST_ITERATIONS} iterations.")
    return fit.coef_[0], float(fit.intercept_[0])
