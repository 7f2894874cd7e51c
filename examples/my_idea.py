"""An encoder and a similarity of your own. docs/tutorial.md takes them from here to a table."""

import zlib
from collections.abc import Sequence

import numpy as np

import wicexp


class Neighbours(wicexp.Encoder):
    """A word stands for its neighbours: their hashed spellings, which count less with distance."""

    def encode(self, words: Sequence[str]) -> np.ndarray:
        spellings = np.eye(256)[[zlib.crc32(word.encode()) % 256 for word in words]]
        distances = np.abs(np.arange(len(words))[:, None] - np.arange(len(words)))
        weights = np.where(distances > 0, 0.5**distances, 0)
        return weights @ spellings


def manhattan(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return -np.abs(first - second).sum(axis=1)
