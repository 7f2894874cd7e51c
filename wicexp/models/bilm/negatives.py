"""The words that a sampled softmax sets each target against."""

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.vocabulary import UNK

_FLATTENING = 0.75


class NegativeSampler:
    """Draws `size` different words, each with a known chance that grows as count^0.75 until it reaches 1."""

    def __init__(self, counts: NDArray[np.int64], size: int) -> None:
        weights = np.maximum(counts[UNK:], 1) ** _FLATTENING
        self.size = min(size, len(weights))
        # If the k heaviest words are certain, the others share size - k. The right k gives the largest scale.
        scales = (self.size - np.arange(self.size)) / np.cumsum(np.sort(weights))[::-1][: self.size]
        probabilities = np.minimum(weights * scales.max(), 1)
        self._cumulative = np.cumsum(probabilities)
        self.log_probs = np.log(probabilities).astype(np.float32)
        """From <UNK> on."""

    def sample(self, draw: float) -> NDArray[np.int64]:
        """Systematic sampling: one number in [0, 1) decides the whole sample."""
        found = np.searchsorted(self._cumulative, draw + np.arange(self.size), side="right")
        return UNK + distinct(found.clip(max=len(self._cumulative) - 1))


def distinct(ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    """`np.unique` for ids that are sorted already, at a tenth of its cost."""
    return ordered[np.diff(ordered, prepend=-1) > 0]
