"""Choose the examples of each training step, as a pure function of the seed and the step, in little memory."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

_STEPS_IN_A_WINDOW = 32
_FEISTEL_ROUNDS = 6


class RandomStream(IntEnum):
    """The number that is mixed with a run's seed for each use of randomness. Resuming depends on these values."""

    SHUFFLE = 0
    EXAMPLES_OF_A_SHARD = 1
    STEPS_OF_A_WINDOW = 2
    NEGATIVES = 3
    DROPOUT = 4


class ExampleLengths(Protocol):
    """One source of training examples, of which the sampler needs only the number and the lengths."""

    def __len__(self) -> int: ...

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of tokens in each of these examples."""


def permute(indices: NDArray[np.int64], size: int, seed: Sequence[int]) -> NDArray[np.int64]:
    """Look `indices` up in a random permutation of range(size) that is never stored.

    A Feistel network permutes the next power of four. A result of `size` or more is permuted again.
    """
    half_bits = max(1, ((size - 1).bit_length() + 1) // 2)
    half_mask = (1 << half_bits) - 1
    round_tables = _round_tables(half_bits, tuple(seed))
    values = indices.astype(np.int64)
    pending = np.arange(len(indices))
    while len(pending):
        left = values[pending] >> half_bits
        right = values[pending] & half_mask
        for table in round_tables:
            new_right = left ^ table[right]
            left = right
            right = new_right
        values[pending] = (left << half_bits) | right
        pending = pending[values[pending] >= size]
    return values


@lru_cache(maxsize=16)
def _round_tables(half_bits: int, seed: tuple[int, ...]) -> list[NDArray[np.int64]]:
    """Tabulate the function of each Feistel round. A table has about as many entries as the square root of the size."""
    halves = np.arange(1 << half_bits, dtype=np.uint64)
    half_mask = halves[-1]
    round_keys = np.random.SeedSequence(seed).generate_state(_FEISTEL_ROUNDS, np.uint64)
    return [(_hash(halves + key) & half_mask).astype(np.int64) for key in round_keys]


def _hash(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mix each value into 32 bits, with the constants of SplitMix64."""
    mixed = values * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed >> np.uint64(32)


class _Window(NamedTuple):
    """Up to 32 consecutive steps, whose examples are grouped by length. `number` counts the windows of an epoch."""

    epoch: int
    number: int
    steps: NDArray[np.int64]
    """(steps, batch_size, 3): what `ExampleOrder.examples` gives for each of the window's steps."""


class ExampleOrder:
    """The order of the examples: each epoch shuffles all shards together, and reads a shard `weight` times.

    Within a window of 32 steps the examples are regrouped by length, which leaves almost no padding.
    `batch_size` is the number of examples in a whole step, over all ranks and accumulated batches.
    """

    def __init__(self, shards: Sequence[ExampleLengths], weights: Sequence[float], batch_size: int, seed: int) -> None:
        self._shards = shards
        self._seed = seed
        sizes = [max(1, round(len(shard) * weight)) for shard, weight in zip(shards, weights, strict=True)]
        self._shard_starts = np.cumsum([0, *sizes])
        self.examples_per_epoch = sum(sizes)
        self.batch_size = min(batch_size, self.examples_per_epoch)
        self.steps_per_epoch = self.examples_per_epoch // self.batch_size
        self._latest_window: _Window | None = None

    def examples(self, step: int) -> NDArray[np.int64]:
        """Return (batch_size, 3): for each example of the step, the shard, the index in the shard, and the length."""
        epoch, step_in_epoch = divmod(step, self.steps_per_epoch)
        number, step_in_window = divmod(step_in_epoch, _STEPS_IN_A_WINDOW)
        window = self._latest_window  # A local copy, since the loader's thread may replace the attribute.
        if window is None or (window.epoch, window.number) != (epoch, number):
            window = self._make_window(epoch, number)
            self._latest_window = window
        return window.steps[step_in_window]

    def steps_to_reach(self, tokens: int, *, max_steps: int | None = None) -> int:
        """Count the steps from the start of a run until they hold this many tokens, or until `max_steps`."""
        total = 0
        steps = 0
        while total < tokens and steps != max_steps:
            lengths = self.examples(steps)[:, 2]
            total += int(lengths.sum())
            steps += 1
        return steps

    def _make_window(self, epoch: int, number: int) -> _Window:
        """Draw the examples of one window, group them into steps by length, and shuffle the steps."""
        first_step = number * _STEPS_IN_A_WINDOW
        end_step = min(first_step + _STEPS_IN_A_WINDOW, self.steps_per_epoch)
        positions = np.arange(first_step * self.batch_size, end_step * self.batch_size)
        # An epoch has a slot for each time that it reads an example, and each shard has a range of the slots.
        slots = permute(positions, self.examples_per_epoch, [self._seed, RandomStream.SHUFFLE, epoch])
        shard_numbers = np.searchsorted(self._shard_starts, slots, side="right") - 1
        indices = np.zeros(len(slots), np.int64)
        lengths = np.zeros(len(slots), np.int64)
        for shard_number, shard in enumerate(self._shards):
            in_shard = shard_numbers == shard_number
            offsets = (slots[in_shard] - self._shard_starts[shard_number]) % len(shard)
            # The offsets are permuted too, so that a fractional weight draws on other examples in each epoch.
            indices[in_shard] = permute(offsets, len(shard), [self._seed, RandomStream.EXAMPLES_OF_A_SHARD, epoch])
            lengths[in_shard] = shard.lengths(indices[in_shard])
        examples = np.stack([shard_numbers, indices, lengths], axis=1)
        longest_first = examples[np.argsort(-lengths, kind="stable")]
        steps = longest_first.reshape(end_step - first_step, self.batch_size, 3)
        generator = np.random.default_rng([self._seed, RandomStream.STEPS_OF_A_WINDOW, epoch, number])
        return _Window(epoch, number, generator.permutation(steps))
