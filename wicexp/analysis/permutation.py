"""Test whether a word's uses differ across any split of the periods, by shuffling whole documents between them."""

import math

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray

_FEWEST_ASSIGNMENTS = 200
"""A p-value needs this many ways to deal the documents to the two sides. Five documents against five give 252."""
_PERMUTATIONS = 2000
_NUMBERS_AT_ONCE = 2_000_000
_FEWEST_EXTREME_PERMUTATIONS = 10
"""Where fewer permutations are as extreme as the data, the p-value comes from a curve through the tail."""
_TAIL_SIZE = 100
_ROUNDING_ERROR = 1e-9

Numbers = NDArray[np.int64]


def permutation_p_value(
    vectors: FloatArray, use_periods: Numbers, documents: Numbers, splits: NDArray[np.bool_], seed: int
) -> float | None:
    """Return the share of shuffles in which some split is as clear as the best real one, or None for too few documents.

    Args:
        vectors: The (uses, width) vectors.
        use_periods: The index of each use's period.
        documents: The number of each use's document, counting from 0.
        splits: For each split that is tried, whether each period lies on its later side.
        seed: The seed of the shuffles.
    """
    units = _Documents(vectors, use_periods, documents, splits)
    scores = units.scores(units.periods[None])[:, 0]
    is_later_unit = splits[np.argmax(scores)][units.periods]
    assignments = math.comb(len(is_later_unit), int(is_later_unit.sum()))
    if not np.isfinite(scores.max()) or assignments < _FEWEST_ASSIGNMENTS:
        return None
    # The two sides can change places, so two assignments may be as extreme as the data.
    smallest_possible = 2 / assignments
    return max(smallest_possible, _tail_probability(float(scores.max()), units.shuffled_scores(seed)))


class _Documents:
    """The sums of the vectors in each document. One that spans periods counts in its commonest one."""

    def __init__(self, vectors: FloatArray, use_periods: Numbers, units: Numbers, splits: NDArray[np.bool_]) -> None:
        unit_count = units.max() + 1
        self._splits = splits
        self._sizes = np.bincount(units).astype(np.float64)
        self._sums = np.zeros((unit_count, vectors.shape[1]))
        np.add.at(self._sums, units, vectors)
        period_counts = np.zeros((unit_count, splits.shape[1]), np.int64)
        np.add.at(period_counts, (units, use_periods), 1)
        self.periods = period_counts.argmax(axis=1)

    def scores(self, unit_periods: Numbers) -> NDArray[np.float64]:
        """Score each split under each of the (assignments, units) periods, and return (splits, assignments).

        A score is half the squared distance between the sides' mean vectors, weighted by the sides' sizes as in a
        CUSUM test. Products of two uses of one unit are left out, which makes the estimate unbiased.
        """
        in_later = self._splits[:, unit_periods].astype(np.float64)
        earlier_sum, earlier_size, earlier_product = self._side(1 - in_later)
        later_sum, later_size, later_product = self._side(in_later)
        with np.errstate(divide="ignore", invalid="ignore"):
            product_across = (earlier_sum * later_sum).sum(axis=-1) / (earlier_size * later_size)
            distances = (earlier_product + later_product) / 2 - product_across
            scores = distances * earlier_size * later_size / self._sizes.sum()
        return np.where(np.isfinite(scores), scores, -np.inf)

    def shuffled_scores(self, seed: int) -> NDArray[np.float64]:
        """Return the best split's score in each shuffle of the units between the periods."""
        generator = np.random.default_rng(seed)
        batch_size = max(1, _NUMBERS_AT_ONCE // (len(self._splits) * len(self.periods)))
        best_scores = []
        for start in range(0, _PERMUTATIONS, batch_size):
            copies = np.tile(self.periods, (min(batch_size, _PERMUTATIONS - start), 1))
            best_scores.append(self.scores(generator.permuted(copies, axis=1)).max(axis=0))
        return np.concatenate(best_scores)

    def _side(self, is_member: NDArray[np.float64]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return a side's summed vector, its number of uses, and the mean dot product of uses from two of its units."""
        total = is_member @ self._sums
        size = is_member @ self._sizes
        summed_products = (total**2).sum(axis=-1) - is_member @ (self._sums**2).sum(axis=1)
        product_count = size**2 - is_member @ self._sizes**2
        with np.errstate(divide="ignore", invalid="ignore"):
            return total, size, summed_products / product_count


def _tail_probability(observed: float, shuffled: NDArray[np.float64]) -> float:
    """Count the shuffles that reach the observed score. Beyond them, follow an exponential curve through the tail.

    The curve gives the small p-values that a correction for thousands of words needs, at the same cost for each word.
    """
    extreme_count = int((shuffled >= observed - _ROUNDING_ERROR).sum())
    counted = (extreme_count + 1) / (len(shuffled) + 1)
    if extreme_count >= _FEWEST_EXTREME_PERMUTATIONS:
        return counted
    threshold, *tail = np.sort(shuffled)[-_TAIL_SIZE - 1 :]
    mean_excess = np.mean(tail) - threshold
    if not 0 < mean_excess < np.inf:
        return counted
    fitted = _TAIL_SIZE / len(shuffled) * math.exp(-(observed - threshold) / mean_excess)
    return max(fitted, extreme_count / len(shuffled))
