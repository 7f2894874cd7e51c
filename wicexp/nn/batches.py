"""Examples as the tensors that the network reads."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.text.vocabulary import END, PAD, SPECIALS, START, UNK
from wicexp.nn.characters import Spellings


class Batch(NamedTuple):
    ids: Tensor
    """(2, steps, batch): <START> and the words for one direction, <END> and the words reversed for the other."""
    lengths: Tensor
    """The steps of each row before its padding. They never rise from one row to the next."""
    places: Tensor
    """(words, 2): for each word and direction, the place in `ids.flatten()` that is read just before it."""
    words: Tensor
    """(words,): their ids."""

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(*map(move, self))


class SpelledBatch(NamedTuple):
    """A `Batch` for the character CNN: its `ids` refer to `spellings`, the batch's distinct words."""

    ids: Tensor
    lengths: Tensor
    places: Tensor
    words: Tensor
    spellings: Spellings

    def moved(self, move: Callable[[Tensor], Tensor]) -> "SpelledBatch":
        ids, lengths, places, words = map(move, self[:4])
        return SpelledBatch(ids, lengths, places, words, self.spellings.moved(move))


AnyBatch = Batch | SpelledBatch


def states_at(outputs: Tensor, places: Tensor) -> Tensor:
    """Join both directions' outputs at (words, 2) `places` of (2, steps, batch, width), giving (words, 2 * width)."""
    width = outputs.shape[-1]
    return outputs.view(-1, width).index_select(0, places.flatten()).view(-1, 2 * width)


def known(tokens: NDArray[Any], vocabulary_size: int) -> NDArray[np.int64]:
    """A shard's ids as the model's: those past the vocabulary become <UNK>."""
    return np.where(tokens < vocabulary_size, tokens, UNK).astype(np.int64)


def make_batch(
    words: Sequence[int] | NDArray[np.int64], sizes: Sequence[int] | NDArray[np.int64], read_last: bool = False
) -> Batch:
    """Lay out examples that lie end to end in `words`. The batch's words keep that order.

    This is the one place where the two directions are shifted against the words. A direction's last word predicts
    nothing, so it is read only if `read_last`, which the hidden state needs.
    """
    words, sizes = np.asarray(words), np.asarray(sizes)
    order, batch = np.argsort(-sizes, kind="stable"), len(sizes)
    steps = sizes[order[0]] + read_last
    rows = np.repeat(np.argsort(order), sizes)
    ahead = np.arange(len(words)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    behind = np.repeat(sizes, sizes) - 1 - ahead
    ids = np.full((2, sizes[order[0]] + 1, batch), PAD, np.int64)
    ids[0, 0], ids[1, 0] = START, END
    ids[0, ahead + 1, rows] = ids[1, behind + 1, rows] = words
    places = np.stack([ahead, steps + behind], axis=1) * batch + rows[:, None]
    arrays = np.ascontiguousarray(ids[:, :steps]), sizes[order] + read_last, places, words
    return Batch(*map(torch.from_numpy, arrays))


def number_words(tokens: Sequence[str]) -> tuple[list[str], NDArray[np.int64]]:
    """A vocabulary of just these tokens, after the padding and the markers, and their ids in it."""
    ids = {token: at for at, token in enumerate(SPECIALS[:UNK])}
    numbers = np.array([ids.setdefault(token, len(ids)) for token in tokens], np.int64)
    return list(ids), numbers


def spell_batch(
    tokens: Sequence[str],
    targets: NDArray[np.int64],
    sizes: NDArray[np.int64],
    spell: Callable[[Sequence[str]], Spellings],
) -> SpelledBatch:
    """A batch that reads each token's spelling, even where its target is <UNK>."""
    words, ids = number_words(tokens)
    return SpelledBatch(*make_batch(ids, sizes)[:3], torch.from_numpy(targets), spell(words))


def by_length(lengths: NDArray[Any], budget: int, most: int = 128) -> Iterator[NDArray[np.int64]]:
    """Group indices into batches of similar length, of at most `budget` tokens with padding and `most` examples."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = min(most, max(1, budget // (int(lengths[order[start]]) + 1)))
        yield order[start : start + size]
        start += size


def of_equal_length(lengths: NDArray[Any], budget: int) -> Iterator[NDArray[np.int64]]:
    """Group indices into batches that need no padding, each of about `budget` tokens at most."""
    order = np.argsort(-lengths, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1) if len(order) else ():
        yield from np.array_split(alike, min(len(alike), int(lengths[alike].sum()) // budget + 1))
