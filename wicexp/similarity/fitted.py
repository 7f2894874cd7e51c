"""A score for a pair of vectors, and the threshold above which the word has the same sense."""

import copy
import logging
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from wicexp.components import registry
from wicexp.components.arrays import checked_array

log = logging.getLogger(__name__)

FloatArray = NDArray[np.floating]
"""An array of float32, as encoders give, or of float64."""
_Float = TypeVar("_Float", bound=np.floating)

GRAINS = ("coarse", "fine")
"""The granularities of sense that a sense-tuned model has a threshold for."""
_LOWEST_EFFECTIVE_C = 1e-5
_C_GRID_SIZE = 5
_MAX_ITERATIONS = 2000
_SHORTEST_LENGTH = 1e-12


@dataclass(frozen=True)
class Similarity:
    """A way to score two vectors of a word, with the threshold above which the word has the same sense.

    A subclass needs only `scores`. It may override `fit` to learn more than a threshold.

    Attributes:
        state: The encoder's state whose vectors are compared.
        kind: The similarity's name, such as `cosine`.
        threshold: The score above which a pair has the same sense. The value is NaN before `fit`.
        weights: The learned weights of `weighted` and `best`.
        C: The inverse strength of the regularisation under which the weights were fitted.
        platt_slope: Once calibrated, the log-odds of the same sense for each unit of score above the
            threshold.
        fitted_on: The title of the task whose pairs the similarity was fitted on.
        fitted_pairs: The space-separated hashes of those pairs, so that evaluation can exclude the pairs.
    """

    state: str = ""
    kind: str = ""
    threshold: float = math.nan
    weights: list[float] | None = None
    C: float | None = None
    platt_slope: float | None = None
    fitted_on: str | None = field(default=None, repr=False, compare=False, kw_only=True)
    fitted_pairs: str = field(default="", repr=False, compare=False, kw_only=True)

    @property
    def states(self) -> list[str]:
        """The states whose vectors are scored, concatenated in this order."""
        return [self.state]

    @property
    def is_fitted(self) -> bool:
        """Whether the threshold has been set."""
        return not math.isnan(self.threshold)

    def changed(self, **attributes: object) -> Self:
        """Return a copy with these attributes. Unlike `dataclasses.replace`, this calls no subclass's constructor."""
        duplicate = copy.copy(self)
        vars(duplicate).update(attributes)
        return duplicate

    def scores(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Score pairs of vectors.

        Args:
            vectors: The target word's vector in both sentences of each pair, as (pairs, 2, width).

        Returns:
            A score for each pair, which is higher for the same sense.
        """
        first, second = vectors.astype(np.float64).swapaxes(0, 1)
        if self.kind == "weighted":
            return (first * second) @ np.array(self.weights)
        return registry.find("similarities", self.kind)(first, second)

    def __call__(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Return the `scores` of (pairs, 2, width) vectors, checked to be one finite number for each pair."""
        return checked_array(
            self.scores(vectors), (len(vectors),), f"The similarity {self.kind}", "a score for each pair"
        )

    def fit(self, vectors: FloatArray, labels: NDArray[np.bool_]) -> Self:
        """Find the threshold that predicts the most labels correctly.

        Args:
            vectors: The training pairs, as (pairs, 2, width).
            labels: Whether each pair has the same sense.

        Returns:
            A fitted copy. The similarity itself is not changed.
        """
        return self.changed(threshold=best_threshold(self(vectors), labels))

    def margins(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Return each pair's score minus the threshold. A positive margin predicts the same sense."""
        return self(vectors) - self.threshold


def best_threshold(scores: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the threshold that predicts the most labels correctly, midway between two scores.

    If several thresholds tie, return the median threshold.
    """
    distinct_scores, ranks = np.unique(scores, return_inverse=True)
    midpoints = (distinct_scores[:-1] + distinct_scores[1:]) / 2
    thresholds = np.concatenate([[distinct_scores[0] - 1], midpoints, [distinct_scores[-1] + 1]])
    # Raising the threshold past a pair loses a correct prediction if its label is true, and gains one if it is false.
    gain_at_score = np.bincount(ranks, weights=np.where(labels, -1, 1))
    total_gains = np.concatenate([[0], np.cumsum(gain_at_score)])
    best = np.flatnonzero(total_gains == total_gains.max())
    return float(thresholds[best[len(best) // 2]])


def unit_vectors(vectors: NDArray[_Float]) -> NDArray[_Float]:
    """Scale the vectors along the last axis to length 1. A vector of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _SHORTEST_LENGTH)


def dot_products(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the dot products along the last axis."""
    return (first * second).sum(-1)


def cosines(first: FloatArray, second: FloatArray) -> NDArray[np.float64]:
    """Return the cosines along the last axis. The cosine with a zero vector is 0."""
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(-1) / np.maximum(lengths, np.finfo(np.float64).tiny)


def concatenate_states(vectors: Mapping[str, NDArray[_Float]], states: list[str]) -> NDArray[_Float]:
    """Concatenate the vectors of these states along the last axis. A single state is returned without a copy."""
    if len(states) == 1:
        return vectors[states[0]]
    return np.concatenate([vectors[state] for state in states], axis=-1)


def C_grid(vectors: FloatArray) -> list[float]:
    """Return the values that `C=auto` tries: five of ..., 0.02, 0.2, 2, ...

    The grid is shifted to suit the magnitude of the vectors, since the effect of C depends on that magnitude.
    """
    _, scale = _scaled_products(vectors)
    first_power = math.ceil(math.log10(_LOWEST_EFFECTIVE_C / scale**2 / 2))
    return [float(f"2e{power}") for power in range(first_power, first_power + _C_GRID_SIZE)]


def _scaled_products(vectors: FloatArray) -> tuple[NDArray[np.float64], float]:
    """Return each pair's elementwise product divided by the products' root mean square, and that divisor."""
    products = vectors.astype(np.float64).prod(axis=1)
    scale = float(np.sqrt(np.mean(products**2))) or 1.0
    return products / scale, scale


def fit_weights(state: str, C: float, vectors: FloatArray, labels: NDArray[np.bool_]) -> Similarity:
    """Fit the `weighted` similarity: an L2 logistic regression on the elementwise product of each pair's vectors."""
    # Rescale the products and C to an equivalent problem, since the solver would stop at once on tiny products.
    products, scale = _scaled_products(vectors)
    weights, bias = fit_logistic_regression(products, labels, C=C * scale**2, name=f"state={state} C={C:g}")
    return Similarity(state=state, kind="weighted", threshold=-bias, weights=(weights / scale).tolist(), C=C)


def fit_logistic_regression(
    features: FloatArray, labels: NDArray[np.bool_], C: float, name: str
) -> tuple[NDArray[np.float64], float]:
    """Fit an L2 logistic regression, and return the weights and the bias. `name` labels a convergence warning."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # One thread gives the same weights on any machine, and is also the fastest setting at this size.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = LogisticRegression(C=C, max_iter=_MAX_ITERATIONS, tol=1e-6).fit(features, labels)
    if fit.n_iter_[0] >= _MAX_ITERATIONS:
        log.warning(f"The weights for {name} had not settled after {_MAX_ITERATIONS} iterations.")
    return fit.coef_[0], float(fit.intercept_[0])
