"""`similarity=best`: a small regularised model over several similarities of several states."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import Similarity, cosines, regression

FIT, FIT_STATES = "fit", ("predictor", "layer0")
"""Beside states, similarity=best takes how well the word fits each context: the cosine of these two states."""

C_VALUES = (1e-4, 3e-4, 1e-3, 3e-3)
"""What `C=auto` tries. The features are standardised, so one grid suits every encoder."""
_C_OF_SIMILARITIES = 1.0
_WEIGHT_OF_MEANS = 0.5


@dataclass(frozen=True)
class Combination(Similarity):
    """It scores the vectors of its `states`, laid end to end."""

    clues: list[str] = field(default_factory=list)
    """States to compare, and `fit`. The first also has weights for each of its dimensions."""
    moments: dict[str, list[list[float]]] = field(default_factory=dict)
    """Each state's mean and standard deviation over the training pairs."""

    def with_weights(self, fitted: Similarity) -> "Combination":
        return replace(self, threshold=fitted.threshold, weights=fitted.weights, C=fitted.C)

    @property
    def states(self) -> list[str]:
        return states_for(self.clues)

    def scores(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        return self.features(vectors) @ np.array(self.weights)

    def features(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        """The few similarities, then the first state's products and its means. None depends on the pair's order."""
        bounds = np.cumsum([len(self.moments[state][0]) for state in self.states])
        raw = dict(zip(self.states, np.split(vectors, bounds[:-1], 2), strict=True))

        def standard(state: str) -> NDArray[np.float64]:
            mean, spread = np.array(self.moments[state])
            return (raw[state] - mean) / spread

        few = []
        for feature in self.clues:
            if feature == FIT:
                first, second = cosines(*map(standard, FIT_STATES)).T
                few += [first + second, np.abs(first - second)]
            else:
                few += [
                    cosines(*version.swapaxes(0, 1)) for version in (raw[feature].astype(np.float64), standard(feature))
                ]
        main = standard(self.states[0])
        units = main / np.maximum(np.linalg.norm(main, axis=2, keepdims=True), 1e-12)
        return np.column_stack([*few, units.prod(1), main.mean(1)])


def states_for(clues: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(state for feature in clues for state in (FIT_STATES if feature == FIT else [feature])))


def unfitted(name: str, clues: list[str], train: dict[str, NDArray[Any]]) -> Combination:
    """Without weights, but ready to give features. `train` has each state's vectors."""
    moments = {
        state: [_short(train[state].mean((0, 1), np.float64)), _short(_or_one(train[state].std((0, 1), np.float64)))]
        for state in states_for(clues)
    }
    return Combination(name, "best", 0.0, clues=clues, moments=moments)


class _OfFeatures(Similarity):
    def scores(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        return vectors @ np.array(self.weights)


def fit_features(combination: Combination, C: float, features: NDArray[Any], labels: NDArray[np.bool_]) -> Similarity:
    """One logistic regression, in which C regularises only the per-dimension weights.

    The few similarity features are left almost free. The result scores features,
    which are then worked out only once for all folds and values of C.
    """
    width = len(combination.moments[combination.states[0]][0])
    few, products, means = np.split(features, [-2 * width, -width], 1)
    scales = np.concatenate(
        [
            _C_OF_SIMILARITIES**0.5 / _or_one(few.std(0)),
            np.full(width, C**0.5 / _or_one(products.std())),
            np.full(width, _WEIGHT_OF_MEANS * C**0.5 / _or_one(means.std())),
        ]
    )
    centre = features.mean(0)
    weights, bias = regression((features - centre) * scales, labels, 1.0, f"state={combination.state} C={C:g}")
    weights = weights * scales
    return _OfFeatures(combination.state, "best", float(centre @ weights - bias), weights.tolist(), C)


def _or_one(spread: Any) -> Any:
    return np.where(spread > 1e-9, spread, 1.0)


def _short(values: NDArray[np.float64]) -> list[float]:
    return [float(f"{value:.6g}") for value in values.tolist()]
