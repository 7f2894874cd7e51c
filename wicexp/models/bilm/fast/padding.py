"""Pad a training batch to one of a few shapes, since each shape needs a CUDA graph of its own.

A shape depends only on the batch itself, so a resumed run adds its numbers in the same order as an uninterrupted run.
The work is done in NumPy, whose calls cost the host less time than PyTorch's.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.text.vocabulary import PAD, UNK
from wicexp.models.pretraining.batches import TrainingBatch
from wicexp.nn.batches import AnyBatch, SpelledBatch
from wicexp.nn.characters import Spellings

_STEPS_MULTIPLE = 8
_FEWEST_WORDS = 1024
"""The smallest padded size of a list of distinct words."""


class FixedVocabulary(NamedTuple):
    """A step's vocabulary, padded with repeats of its own words. No id in a batch points to the padding."""

    ids: Tensor
    log_probs: Tensor


class FixedBatch(NamedTuple):
    """A padded batch. `ids`, `places` and `words` mean the same as in `Batch`.

    Attributes:
        ids: (2, steps, batch).
        places: (steps * batch, 2).
        words: (steps * batch,).
        loss_weights: (steps * batch,), each word's weight in the mean loss of the whole step. Padding has 0.
        code_points: (distinct words, characters), for a character CNN. Without one, it is empty.
        spelling_lengths: (distinct words,), the number of characters before the padding in each row of `code_points`.
    """

    ids: Tensor
    places: Tensor
    words: Tensor
    loss_weights: Tensor
    code_points: Tensor
    spelling_lengths: Tensor


def count_negatives(item: TrainingBatch[AnyBatch]) -> int:
    """Return the number of negatives. A full softmax is a sampled softmax in which every class is sampled."""
    return item.negatives or len(item.vocabulary) - UNK


def pad_vocabulary(item: TrainingBatch[AnyBatch]) -> FixedVocabulary:
    """Pad the words that follow the negatives to a power of two. The result is the same on all ranks."""
    ids = item.vocabulary.numpy()
    if item.log_probs is None:
        return FixedVocabulary(item.vocabulary, log_probs=torch.zeros(len(ids) - UNK))
    other_words = len(ids) - UNK - item.negatives
    class_count = item.negatives + _padded_word_count(other_words)
    classes = np.resize(ids[UNK:], class_count)  # This repeats the array until it has the new size.
    padded_ids = np.concatenate([ids[:UNK], classes])
    return FixedVocabulary(torch.from_numpy(padded_ids), _pad_rows(item.log_probs.numpy(), class_count, 0))


def pad_batch(item: TrainingBatch[AnyBatch], characters: int) -> FixedBatch:
    """Pad a batch in time, and pad its spellings to `characters`."""
    batch = item.batch
    _, steps, batch_size = batch.ids.shape
    padded_steps = _padded_steps(steps)
    ids = np.full((2, padded_steps, batch_size), PAD, np.int64)
    ids[:, :steps] = batch.ids.numpy()

    # In `ids.flatten()`, padding the first direction moves every position of the second direction further on.
    places = batch.places.numpy().copy()
    places[:, 1] += (padded_steps - steps) * batch_size
    loss_weights = np.full(len(places), 1 / item.step_tokens, np.float32)

    code_points = torch.empty(0)
    spelling_lengths = torch.empty(0)
    if isinstance(batch, SpelledBatch):
        code_points, spelling_lengths = _pad_spellings(batch.spellings, characters)
    word_count = padded_steps * batch_size
    return FixedBatch(
        ids=torch.from_numpy(ids),
        places=_pad_rows(places, word_count, 0),
        words=_pad_rows(batch.words.numpy(), word_count, UNK),
        loss_weights=_pad_rows(loss_weights, word_count, 0),
        code_points=code_points,
        spelling_lengths=spelling_lengths,
    )


def _pad_spellings(spellings: Spellings, characters: int) -> tuple[Tensor, Tensor]:
    """Join the groups of spellings into one matrix, in the order of the words. Return it with each word's length."""
    rows = spellings.rows.numpy()
    code_points = np.zeros((len(rows), characters), np.int64)
    lengths = np.zeros(len(rows), np.int64)
    start = 0
    for group in spellings.groups:
        count, length = group.shape
        code_points[start : start + count, :length] = group.numpy()
        lengths[start : start + count] = length
        start += count
    word_count = _padded_word_count(len(rows))
    return _pad_rows(code_points[rows], word_count, 0), _pad_rows(lengths[rows], word_count, 0)


def _pad_rows(values: NDArray[np.generic], rows: int, padding: int) -> Tensor:
    padded = np.full((rows, *values.shape[1:]), padding, values.dtype)
    padded[: len(values)] = values
    return torch.from_numpy(padded)


def _padded_steps(steps: int) -> int:
    """Round up to a multiple of 8 up to 64 steps, to a multiple of 16 up to 128, and so on."""
    multiple = max(_STEPS_MULTIPLE, _next_power_of_two(steps) // 8)
    return math.ceil(steps / multiple) * multiple


def _padded_word_count(count: int) -> int:
    return max(_FEWEST_WORDS, _next_power_of_two(count))


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
