"""The `context` state: what the rest of the sentence is about, whatever its order."""

import numpy as np
from numpy.typing import NDArray

from wicexp.models.encoder import Vectors

COMMON_WORDS = 5000
"""Their mean vector is taken as the origin."""
_HALF_WEIGHT_RANK = 100


def context_vectors(centred: Vectors, ranks: NDArray[np.int64]) -> Vectors:
    """For each word, the sum of the others' unit vectors. The commonest words, of the lowest ranks, count little."""
    weights = ranks / (ranks + _HALF_WEIGHT_RANK) / np.maximum(np.linalg.norm(centred, axis=1), 1e-12)
    weighted = centred * weights[:, None]
    return (weighted.sum(0) - weighted).astype(np.float32)
