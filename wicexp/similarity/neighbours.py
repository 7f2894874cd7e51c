"""The distance between two sets of uses, by how far the uses of one lie from their nearest neighbours in the other.

The distance between mean vectors shrinks with the square of a new sense's share, so a slight drift of all uses can hide
a new sense in a third of them. This distance shrinks only in step with the share.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray

_CANDIDATES = 5
_USES_IN_A_BLOCK = 300
"""Large samples are compared in blocks of about this many uses a side, which keeps time and memory linear."""

Rows = NDArray[np.int64]


def neighbour_distance(vectors: FloatArray, is_later: NDArray[np.bool_], documents: Rows) -> float:
    """Return the larger of `novelty_and_loss`, which is the effect size of a change."""
    return max(novelty_and_loss(vectors, is_later, documents, _CANDIDATES))


def novelty_and_loss(
    vectors: FloatArray, is_later: NDArray[np.bool_], documents: Rows, candidates: int
) -> tuple[float, float]:
    """Return how much further later uses lie from their nearest earlier use than earlier uses do, in cosine.

    That measures a new sense. The second value, with the sides exchanged, measures a lost sense.
    Uses from one document are never each other's neighbours.

    Args:
        vectors: The (uses, width) unit vectors, in random order.
        is_later: Each use's side.
        documents: A number for each use's document.
        candidates: A neighbour is the nearest of this many random uses, so the distance does not depend on the
            sample's size. More of them bring out a rare sense, and make the distance noisier.
    """
    earlier_rows = np.flatnonzero(~is_later)
    later_rows = np.flatnonzero(is_later)
    block_count = max(1, min(len(earlier_rows), len(later_rows)) // _USES_IN_A_BLOCK)
    novelties = []
    losses = []
    for block in range(block_count):
        earlier = earlier_rows[block::block_count][: 2 * _USES_IN_A_BLOCK]
        later = later_rows[block::block_count][: 2 * _USES_IN_A_BLOCK]
        novelties.append(_excess_distance(vectors, documents, candidates, reference=earlier, others=later))
        losses.append(_excess_distance(vectors, documents, candidates, reference=later, others=earlier))
    return float(np.mean(novelties)), float(np.mean(losses))


def _excess_distance(vectors: FloatArray, documents: Rows, candidates: int, reference: Rows, others: Rows) -> float:
    """Return how much further `others` lie from their nearest use in `reference` than the uses of `reference` do."""
    own_cosines = _cosines_with_other_documents(vectors, documents, reference, reference)
    other_cosines = _cosines_with_other_documents(vectors, documents, others, reference)
    if not own_cosines or not other_cosines:
        return 0.0
    candidates = min(candidates, *map(len, own_cosines + other_cosines))

    def mean_nearest(rows: list[FloatArray]) -> float:
        return float(np.mean([row @ _probabilities_of_nearest(len(row), candidates) for row in rows]))

    return mean_nearest(own_cosines) - mean_nearest(other_cosines)


def _cosines_with_other_documents(vectors: FloatArray, documents: Rows, rows: Rows, columns: Rows) -> list[FloatArray]:
    """For each use in `rows`, list its cosines with the uses in `columns` from other documents, the lowest first."""
    is_same_document = documents[rows, None] == documents[columns]
    cosines = np.sort(np.where(is_same_document, -np.inf, vectors[rows] @ vectors[columns].T), axis=1)
    skipped_counts = is_same_document.sum(axis=1)
    return [row[skipped:] for row, skipped in zip(cosines, skipped_counts, strict=True) if skipped < len(columns)]


@lru_cache(1 << 12)
def _probabilities_of_nearest(size: int, candidates: int) -> NDArray[np.float64]:
    """Return the probability that each of `size` rising values is the highest in a draw of `candidates` of them."""
    from scipy.special import comb

    lower_values = np.arange(size)
    return comb(lower_values, candidates - 1) / comb(size, candidates)
