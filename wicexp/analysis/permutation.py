"""The permutation test of semantic change, which shuffles whole texts between two corpora."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.occurrences import Place

_FEWEST_UNITS = 8
_PASSAGE_LENGTHS = (50_000, 5_000, 500)
"""Passages of this many words stand in for documents where a corpus has too few of those."""
_MOST_PASSAGES_IN_A_DOCUMENT = 10**9
_PERMUTATIONS_AT_ONCE = 1000
_ENOUGH_EXTREME_PERMUTATIONS = 100
"""Once so many permutations are as extreme as the data, the p-value is known to a tenth of itself."""
_ROUNDING_ERROR = 1e-12


def resampling_units(places: Sequence[Place]) -> NDArray[np.int64]:
    """Give each use the number, from 0, of the unit that it is shuffled with.

    The uses in one text resemble each other, so they must move together. The units are documents if there are enough
    of them, or else the longest passages of which there are enough, or else single uses.
    """
    documents, word_positions = np.array(places).T
    candidates = [documents]
    for length in _PASSAGE_LENGTHS:
        candidates.append(documents * _MOST_PASSAGES_IN_A_DOCUMENT + word_positions // length)
    for unit_keys in candidates:
        distinct_keys, unit_numbers = np.unique(unit_keys, return_inverse=True)
        if len(distinct_keys) >= _FEWEST_UNITS:
            return unit_numbers
    return np.arange(len(places))


def permutation_test(
    vectors: NDArray[np.floating], old_units: NDArray[np.int64], new_units: NDArray[np.int64], rounds: int, seed: int
) -> tuple[float, float]:
    """Estimate half the squared distance between two corpora's mean vectors, and its p-value.

    The estimate is the mean dot product of two uses within a corpus, minus the mean dot product of two uses across
    the corpora. Pairs within one unit are left out, so that the estimate is unbiased whatever the sizes of the samples.

    Args:
        vectors: The (uses, width) vectors, those of the old corpus first.
        old_units: The unit of each use in the old corpus, numbered from 0.
        new_units: The unit of each use in the new corpus, numbered from 0.
        rounds: The most permutations to try.
        seed: The seed of the permutations.
    """
    old_unit_count = old_units.max() + 1
    units = np.concatenate([old_units, new_units + old_unit_count])
    unit_count = units.max() + 1
    membership = (units == np.arange(unit_count)[:, None]).astype(np.float64)  # (units, uses)
    vector_sums = membership @ vectors
    unit_sizes = membership.sum(axis=1)
    # For any two different units: the summed dot products of their uses, and the number of those products.
    off_diagonal = 1 - np.eye(unit_count)
    product_sums = vector_sums @ vector_sums.T * off_diagonal
    product_counts = np.outer(unit_sizes, unit_sizes) * off_diagonal

    def mean_products(left: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
        """Average the dot products between two sets of units. Each is (permutations, units), with 1 for a member."""
        return (left @ product_sums * right).sum(axis=1) / (left @ product_counts * right).sum(axis=1)

    def distances(in_old: NDArray[np.float64]) -> NDArray[np.float64]:
        in_new = 1 - in_old
        within = (mean_products(in_old, in_old) + mean_products(in_new, in_new)) / 2
        return within - mean_products(in_old, in_new)

    actually_in_old = (np.arange(unit_count) < old_unit_count).astype(np.float64)
    observed = float(distances(actually_in_old[None])[0])
    generator = np.random.default_rng(seed)
    tried = 0
    as_extreme = 0
    while tried < rounds and as_extreme < _ENOUGH_EXTREME_PERMUTATIONS:
        shuffled = generator.permuted(np.tile(actually_in_old, (_PERMUTATIONS_AT_ONCE, 1)), axis=1)
        as_extreme += int((distances(shuffled) >= observed - _ROUNDING_ERROR).sum())
        tried += _PERMUTATIONS_AT_ONCE
    return max(0.0, observed), (as_extreme + 1) / (tried + 1)
