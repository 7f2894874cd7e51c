"""`similarity=best`: a small regularised model over several similarities of several states."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray, Similarity, cosines, fit_logistic_regression, unit_vectors

FIT = "fit"
"""The only feature name that is not a state: how well the word fits its context, as the cosine of the `FIT_STATES`."""
FIT_STATES = ("predictor", "layer0")

C_VALUES = (1e-4, 3e-4, 1e-3, 3e-3)
"""The values that `C=auto` tries. The features are standardised, so one grid suits every encoder."""
_C_OF_SIMILARITIES = 1.0
_WEIGHT_OF_MEANS = 0.5
_SMALLEST_STD = 1e-9


@dataclass(frozen=True)
class Combination(Similarity):
    """A linear model over features of a pair. The input is the vectors of `states`, concatenated in order."""

    feature_names: list[str] = field(default_factory=list)
    """The states to compare, and optionally `fit`. The first state, or main state, also gets per-dimension weights."""
    moments: dict[str, list[list[float]]] = field(default_factory=dict)
    """Each state's mean and standard deviation over the training pairs."""

    def with_weights(self, fitted: Similarity) -> Self:
        """Return a copy with the weights, the threshold and the C that `fit_features` gave."""
        return replace(self, threshold=fitted.threshold, weights=fitted.weights, C=fitted.C)

    @property
    def states(self) -> list[str]:
        """The states that the features need, with the main state first."""
        return states_for(self.feature_names)

    def state_width(self, state: str) -> int:
        """Return the number of dimensions of a state in `states`."""
        mean, _ = self.moments[state]
        return len(mean)

    def scores(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Return the weighted sum of each pair's features."""
        return self.features(vectors) @ np.array(self.weights)

    def features(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Turn (pairs, 2, width) vectors into (pairs, features). No feature depends on the order within a pair.

        The columns are two similarities for each feature name, and then the main state's elementwise products and its
        elementwise means.
        """
        ends = np.cumsum([self.state_width(state) for state in self.states])
        state_vectors = np.split(vectors, ends[:-1], axis=2)
        by_state = dict(zip(self.states, state_vectors, strict=True))

        def standardised(state: str) -> FloatArray:
            mean, std = np.array(self.moments[state])
            return (by_state[state] - mean) / std

        similarities = []
        for name in self.feature_names:
            if name == FIT:
                context_state, word_state = FIT_STATES
                first_fit, second_fit = cosines(standardised(context_state), standardised(word_state)).T
                similarities.append(first_fit + second_fit)
                similarities.append(np.abs(first_fit - second_fit))
            else:
                raw = by_state[name].astype(np.float64)
                for pairs in (raw, standardised(name)):
                    similarities.append(cosines(pairs[:, 0], pairs[:, 1]))
        main_state = standardised(self.states[0])
        products = unit_vectors(main_state).prod(axis=1)
        return np.column_stack([*similarities, products, main_state.mean(axis=1)])


def states_for(feature_names: Sequence[str]) -> list[str]:
    """Return the states that these features are computed from, each once and in order."""
    states: list[str] = []
    for name in feature_names:
        needed = FIT_STATES if name == FIT else (name,)
        states += [state for state in needed if state not in states]
    return states


def unfitted_combination(name: str, feature_names: list[str], train: dict[str, NDArray[np.float32]]) -> Combination:
    """Build a combination that can compute features but has no weights. `train` has each state's training vectors."""
    moments = {}
    for state in states_for(feature_names):
        mean = train[state].mean(axis=(0, 1), dtype=np.float64)
        std = _safe_divisor(train[state].std(axis=(0, 1), dtype=np.float64))
        moments[state] = [_six_digits(mean), _six_digits(std)]
    return Combination(state=name, kind="best", threshold=0.0, feature_names=feature_names, moments=moments)


class _FeatureWeights(Similarity):
    """A combination's weights, applied to (pairs, features) that are already computed."""

    def scores(self, vectors: FloatArray) -> NDArray[np.float64]:
        return vectors @ np.array(self.weights)


def fit_features(combination: Combination, C: float, features: FloatArray, labels: NDArray[np.bool_]) -> Similarity:
    """Fit one logistic regression, in which C regularises only the per-dimension weights.

    The few similarity features are hardly regularised. The result scores features rather than vectors, so that the
    features are computed only once for all folds and values of C.
    """
    width = combination.state_width(combination.states[0])
    similarities, products, means = np.split(features, [-2 * width, -width], axis=1)
    # Scaling a column by the root of C has the effect of giving it that C.
    scales = np.concatenate(
        [
            _C_OF_SIMILARITIES**0.5 / _safe_divisor(similarities.std(0)),
            np.full(width, C**0.5 / _safe_divisor(products.std())),
            np.full(width, _WEIGHT_OF_MEANS * C**0.5 / _safe_divisor(means.std())),
        ]
    )
    centre = features.mean(0)
    scaled_features = (features - centre) * scales
    name = f"state={combination.state} C={C:g}"
    scaled_weights, bias = fit_logistic_regression(scaled_features, labels, C=1.0, name=name)
    weights = scaled_weights * scales
    threshold = float(centre @ weights - bias)
    return _FeatureWeights(state=combination.state, kind="best", threshold=threshold, weights=weights.tolist(), C=C)


def _safe_divisor(std: FloatArray | np.floating) -> NDArray[np.float64]:
    """Replace the standard deviation of a constant by 1."""
    return np.where(std > _SMALLEST_STD, std, 1.0)


def _six_digits(values: NDArray[np.float64]) -> list[float]:
    """Round to six significant digits, which keeps similarity.json small."""
    return [float(f"{value:.6g}") for value in values.tolist()]
