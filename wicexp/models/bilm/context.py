"""The biLM's state `context`: a weighted bag of the vectors of the other words in the sentence."""

import numpy as np
from numpy.typing import NDArray

from wicexp.models.encoder import Vectors

COMMON_WORDS = 5000
"""Word vectors are centred by subtracting the mean vector of this many of the most frequent words."""
_HALF_WEIGHT_RANK = 100
"""The frequency rank at which a word has the weight 0.5."""
_SMALLEST_NORM = 1e-12


def context_vectors(centred: Vectors, ranks: NDArray[np.int64]) -> Vectors:
    """Return, for each word of a sentence, the weighted sum of the other words' unit vectors.

    `centred` and the result are (words, width). `ranks` has each word's frequency rank. The weight grows with the rank,
    so that the most frequent words count little.
    """
    norms = np.maximum(np.linalg.norm(centred, axis=1), _SMALLEST_NORM)
    weights = ranks / (ranks + _HALF_WEIGHT_RANK) / norms
    weighted = centred * weights[:, None]
    return (weighted.sum(0) - weighted).astype(np.float32)
