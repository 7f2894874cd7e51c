"""The state `context`: what the rest of the sentence is about, whatever its word order."""

import numpy as np
from numpy.typing import NDArray

from wicexp.models.encoder import Vectors

COMMON_WORDS = 5000
"""The number of frequent words whose mean vector is taken as the origin."""
_HALF_WEIGHT_RANK = 100
_SMALLEST_NORM = 1e-12


def context_vectors(centred: Vectors, ranks: NDArray[np.int64]) -> Vectors:
    """Sum, for each of a sentence's (words, width) vectors, the unit vectors of the other words.

    Each word is weighted by its frequency rank, so that the most frequent words count little.
    """
    norms = np.maximum(np.linalg.norm(centred, axis=1), _SMALLEST_NORM)
    weights = ranks / (ranks + _HALF_WEIGHT_RANK) / norms
    weighted = centred * weights[:, None]
    return (weighted.sum(0) - weighted).astype(np.float32)
