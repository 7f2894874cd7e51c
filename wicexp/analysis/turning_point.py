"""Find the split of the periods at which a word's uses differ most."""

import math

import numpy as np
from numpy.typing import NDArray

from wicexp.data.index.periods import Periods
from wicexp.similarity.fitted import FloatArray
from wicexp.similarity.neighbours import novelty_and_loss

FEWEST_USES = 8
"""A split needs this many uses on each side."""
_CANDIDATES = 20
_SHARE_IN_A_WINDOW = 0.4
"""A turning point is judged by the periods next to it, until they hold this share of the sample on each side. Over all
periods, a slow drift would pull every turning point towards the middle."""

Numbers = NDArray[np.int64]


def possible_splits(periods: Periods, counts: Numbers) -> NDArray[np.bool_]:
    """List the splits with enough uses on both sides, as (splits, periods), given the number of uses in each period.

    Ordered periods are split before each period that has uses. A category is set against all the others.
    """
    numbers = np.arange(len(periods.names))
    splits = numbers >= numbers[:, None] if periods.is_ordered else numbers == numbers[:, None]
    later_counts = splits @ counts
    has_enough_uses = np.minimum(later_counts, counts.sum() - later_counts) >= FEWEST_USES
    return splits[has_enough_uses & (counts > 0)]


def clearest_split(
    vectors: FloatArray, use_periods: Numbers, documents: Numbers, splits: NDArray[np.bool_], *, is_ordered: bool
) -> NDArray[np.bool_]:
    """Return the split with the most novelty and loss, weighted by its sides' documents as in a CUSUM test.

    Args:
        vectors: The (uses, width) unit vectors.
        use_periods: The index of each use's period.
        documents: The number of each use's document.
        splits: The result of `possible_splits`, which must not be empty.
        is_ordered: Whether the periods follow each other in time, and are not categories.
    """
    scores = []
    for split in splits:
        rows = _uses_around(split, use_periods) if is_ordered else np.arange(len(vectors))
        is_later = split[use_periods[rows]]
        novelty, loss = novelty_and_loss(vectors[rows], is_later, documents[rows], _CANDIDATES)
        # Either alone would date a shift between two senses to the first or the last use of one of them.
        distance = max(0.0, novelty) + max(0.0, loss)
        earlier_documents = len(np.unique(documents[rows][~is_later]))
        later_documents = len(np.unique(documents[rows][is_later]))
        scores.append(distance / math.sqrt(1 / earlier_documents + 1 / later_documents))
    return splits[np.argmax(scores)]


def _uses_around(split: NDArray[np.bool_], use_periods: Numbers) -> Numbers:
    """Return the rows of the uses in the periods just before and just after a split."""
    window_size = max(FEWEST_USES, round(_SHARE_IN_A_WINDOW * len(use_periods)))
    is_later = split[use_periods]
    first_period = np.sort(use_periods[~is_later])[-window_size:].min()
    last_period = np.sort(use_periods[is_later])[:window_size].max()
    return np.flatnonzero((use_periods >= first_period) & (use_periods <= last_period))
