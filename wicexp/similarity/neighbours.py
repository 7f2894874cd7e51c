"""The distance between two sets of uses, by how much nearer a use's nearest neighbour is in its own set.

The distance between mean vectors shrinks with the square of a new sense's share, so a slight drift of all uses can hide
a new sense in a third of them. This distance shrinks only in step with the share.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray

CANDIDATES = 10
"""A neighbour is the nearest of this many random uses, so that the distance does not depend on the sample's size."""
_USES_IN_A_BLOCK = 300
"""Large samples are compared in blocks of about this many uses a side, which keeps time and memory linear."""

Rows = NDArray[np.int64]


def neighbour_distance(vectors: FloatArray, is_later: NDArray[np.bool_], documents: Rows) -> float:
    """Return the mean gain in cosine from taking a use's nearest neighbour from its own side and not from the other.

    Uses from one document are never each other's neighbours. So the expected value is 0 if the sides do not differ.

    Args:
        vectors: The (uses, width) unit vectors, in random order.
        is_later: Each use's side.
        documents: A number for each use's document.
    """
    earlier_rows = np.flatnonzero(~is_later)
    later_rows = np.flatnonzero(is_later)
    block_count = max(1, min(len(earlier_rows), len(later_rows)) // _USES_IN_A_BLOCK)
    gains = []
    for block in range(block_count):
        earlier = earlier_rows[block::block_count][: 2 * _USES_IN_A_BLOCK]
        later = later_rows[block::block_count][: 2 * _USES_IN_A_BLOCK]
        gains.append(_mean_gain(vectors, documents, own=earlier, other=later))
        gains.append(_mean_gain(vectors, documents, own=later, other=earlier))
    return float(np.mean(gains))


def _mean_gain(vectors: FloatArray, documents: Rows, own: Rows, other: Rows) -> float:
    own_cosines = _cosines_with_other_documents(vectors, documents, own, own)
    other_cosines = _cosines_with_other_documents(vectors, documents, own, other)
    gains = []
    for own_row, other_row in zip(own_cosines, other_cosines, strict=True):
        candidates = min(CANDIDATES, len(own_row), len(other_row))
        if candidates:
            own_nearest = own_row @ _probabilities_of_nearest(len(own_row), candidates)
            other_nearest = other_row @ _probabilities_of_nearest(len(other_row), candidates)
            gains.append(own_nearest - other_nearest)
    return float(np.mean(gains)) if gains else 0.0


def _cosines_with_other_documents(vectors: FloatArray, documents: Rows, rows: Rows, columns: Rows) -> list[FloatArray]:
    """For each use in `rows`, list its cosines with the uses in `columns` from other documents, the lowest first."""
    is_same_document = documents[rows, None] == documents[columns]
    cosines = np.sort(np.where(is_same_document, -np.inf, vectors[rows] @ vectors[columns].T), axis=1)
    return [row[skipped:] for row, skipped in zip(cosines, is_same_document.sum(axis=1), strict=True)]


@lru_cache(1 << 12)
def _probabilities_of_nearest(size: int, candidates: int) -> NDArray[np.float64]:
    """Return the probability that each of `size` rising values is the highest in a draw of `candidates` of them."""
    from scipy.special import comb

    lower_values = np.arange(size)
    return comb(lower_values, candidates - 1) / comb(size, candidates)
