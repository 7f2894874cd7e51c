"""Which examples make up each training step: a pure function of the seed and the step, in constant memory."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_WINDOW = 32
_ROUNDS = 6


class Examples(Protocol):
    def __len__(self) -> int: ...

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]: ...


def permute(indices: NDArray[np.int64], size: int, seed: Sequence[int]) -> NDArray[np.int64]:
    """Look `indices` up in a random permutation of range(size) that is never stored.

    A Feistel network permutes the next power of four; a result outside the range goes through it again.
    """
    half = np.uint64(max(1, ((size - 1).bit_length() + 1) // 2))
    mask = (np.uint64(1) << half) - np.uint64(1)
    keys = np.random.SeedSequence(seed).generate_state(_ROUNDS, np.uint64)
    values, pending = indices.astype(np.uint64), np.ones(len(indices), bool)
    while pending.any():
        left, right = values[pending] >> half, values[pending] & mask
        for key in keys:
            mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = right, left ^ ((mixed >> np.uint64(32)) & mask)
        values[pending] = (left << half) | right
        pending = values >= size
    return values.astype(np.int64)


class Order:
    """One shuffle an epoch over all shards, each of which counts `weight` times.

    Within a window of 32 steps the examples are regrouped by length, which leaves almost no padding.
    """

    def __init__(self, shards: Sequence[Examples], weights: Sequence[float], batch_size: int, seed: int) -> None:
        self._shards, self._seed = shards, seed
        sizes = [max(1, round(len(shard) * weight)) for shard, weight in zip(shards, weights, strict=True)]
        self._starts = np.cumsum([0, *sizes])
        self.examples_per_epoch = sum(sizes)
        self.batch_size = min(batch_size, self.examples_per_epoch)
        self.steps_per_epoch = self.examples_per_epoch // self.batch_size
        self._window: tuple[tuple[int, int], NDArray[np.int64]] | None = None

    def examples(self, step: int) -> NDArray[np.int64]:
        """A row for each example of the step, over all ranks: its shard, its index there, and its length."""
        epoch, step = divmod(step, self.steps_per_epoch)
        window, step = divmod(step, _WINDOW)
        latest = self._window
        if latest is None or latest[0] != (epoch, window):
            latest = self._window = (epoch, window), self._make_window(epoch, window)
        return latest[1][step]

    def _make_window(self, epoch: int, window: int) -> NDArray[np.int64]:
        first, last = window * _WINDOW, min((window + 1) * _WINDOW, self.steps_per_epoch)
        places = np.arange(first * self.batch_size, last * self.batch_size)
        slots = permute(places, self.examples_per_epoch, [self._seed, 0, epoch])
        rows = np.zeros((len(slots), 3), np.int64)
        rows[:, 0] = np.searchsorted(self._starts, slots, side="right") - 1
        for number, shard in enumerate(self._shards):
            in_shard = rows[:, 0] == number
            # Permuted again, so that a fractional weight draws on other examples in each epoch.
            indices = permute((slots[in_shard] - self._starts[number]) % len(shard), len(shard), [self._seed, 1, epoch])
            rows[in_shard, 1], rows[in_shard, 2] = indices, shard.lengths(indices)
        steps = rows[np.argsort(-rows[:, 2], kind="stable")].reshape(last - first, self.batch_size, 3)
        return np.random.default_rng([self._seed, 2, epoch, window]).permutation(steps)
