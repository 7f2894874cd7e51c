"""Draw the negative samples of a sampled softmax."""

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.vocabulary import UNK

_COUNT_EXPONENT = 0.75


class NegativeSampler:
    """Draws `size` different words, each with a known probability that grows as count^0.75 until it reaches 1."""

    def __init__(self, counts: NDArray[np.int64], size: int) -> None:
        weights = np.maximum(counts[UNK:], 1) ** _COUNT_EXPONENT
        self.size = min(size, len(weights))
        # Find the scale at which the probabilities, capped at 1, sum to `size`. If the k heaviest words are capped, the
        # other words share size - k draws. Try every k: the correct k gives the largest scale.
        draws_left = self.size - np.arange(self.size)
        weight_left = np.cumsum(np.sort(weights))[::-1][: self.size]
        scale = (draws_left / weight_left).max()
        probabilities = np.minimum(weights * scale, 1)
        # The words lie end to end on a line, each as long as its probability. These are the borders between them.
        borders = np.concatenate([[0.0], np.cumsum(probabilities)])
        self._fractions, whole_parts = np.modf(borders)
        self._whole_parts = whole_parts.astype(np.int32)
        self.log_probs = np.log(probabilities).astype(np.float32)
        """The log probability that a word is in a sample, for each word from <UNK> on."""

    def sample(self, draw: float) -> NDArray[np.int64]:
        """Return the sampled word ids in increasing order.

        This is systematic sampling: `draw`, a random number in [0, 1), picks the words that lie at the points draw,
        draw + 1, draw + 2 and so on.
        """
        points_before_border = self._whole_parts + (draw < self._fractions)
        holds_a_point = points_before_border[1:] > points_before_border[:-1]
        return UNK + np.flatnonzero(holds_a_point)
