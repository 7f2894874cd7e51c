"""Examples as padded tensors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from wicexp.vocab import END, PAD, START, UNK


class Batch(NamedTuple):
    ids: Tensor
    """(batch, length): <START>, the words, <END>, padding."""
    lengths: Tensor
    """With the markers."""
    words: Tensor
    """Where the words are in `ids[:, 1:-1].flatten()`."""


def make_batch(examples: Sequence[ArrayLike], vocabulary_size: int) -> Batch:
    """Add markers and padding. Ids past the vocabulary become <UNK>."""
    rows = [np.asarray(example, np.int64) for example in examples]
    sizes = np.array([len(row) for row in rows])
    is_word = np.arange(sizes.max()) < sizes[:, None]
    tokens = np.concatenate(rows)
    ids = np.full((len(rows), sizes.max() + 2), PAD, np.int64)
    ids[:, 0] = START
    ids[:, 1:-1][is_word] = np.where(tokens < vocabulary_size, tokens, UNK)
    ids[np.arange(len(rows)), sizes + 1] = END
    return Batch(*map(torch.from_numpy, (ids, sizes + 2, np.flatnonzero(is_word))))


def by_length(lengths: NDArray[Any], budget: int) -> Iterator[NDArray[np.int64]]:
    """Group indices into batches of similar length that hold at most `budget` tokens, markers and padding included."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(1, budget // (int(lengths[order[start]]) + 2))
        yield order[start : start + size]
        start += size
