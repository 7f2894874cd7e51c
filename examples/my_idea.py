"""An encoder and a similarity of your own. docs/extending.md takes them from here to a table."""

import zlib
from collections.abc import Sequence

import numpy as np

import wicexp

WIDTH = 256


class Neighbours(wicexp.Encoder):
    """A word stands for its neighbours: their hashed spellings, which count less with distance."""

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """Return a (words, WIDTH) array for one sentence."""
        buckets = [zlib.crc32(word.encode()) % WIDTH for word in words]
        spellings = np.eye(WIDTH)[buckets]
        positions = np.arange(len(words))
        distances = np.abs(positions[:, None] - positions)
        weights = np.where(distances > 0, 0.5**distances, 0)
        return weights @ spellings


def manhattan(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Score (pairs, width) vectors by their negated L1 distance, so that a higher score means the same sense."""
    return -np.abs(first - second).sum(axis=1)
