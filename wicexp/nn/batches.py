"""Lay examples out as a network's input tensors, and group examples into batches by length."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.text.vocabulary import END, PAD, SPECIALS, START, UNK
from wicexp.nn.characters import Spellings


class PaddedBatch(NamedTuple):
    """A batch with a row for each example, padded on the right, as a Transformer reads it.

    The rows hold only words, with no <START> or <END>. `ids[mask]` equals the batch's `words`.

    Attributes:
        ids: (batch, length) int64 ids in the corpus's `Vocabulary`. Padding is <PAD>, which has the id 0.
        mask: (batch, length) booleans, True at words and False at padding.
    """

    ids: Tensor
    mask: Tensor


class Batch(NamedTuple):
    """Examples laid out for a network that reads them in both directions. `padded()` gives the plain layout.

    Attributes:
        ids: (2, steps, batch). The first direction has <START> and then the words. The second has <END> and then the
            words in reverse. The longest example comes first.
        lengths: (batch,), the number of steps of each example in `ids` before its padding, in decreasing order.
        places: (words, 2). For each word and direction, the index in `ids.flatten()` of the token read just before it.
        words: (words,), the word ids of all examples, concatenated.
    """

    ids: Tensor
    lengths: Tensor
    places: Tensor
    words: Tensor

    def padded(self) -> PaddedBatch:
        """Return the words as a padded (batch, length) matrix with its mask, on this batch's device.

        Returns:
            A row for each example, in the order of `words`. Examples without words come last.
        """
        return _pad(self)

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Batch":
        """Apply a function to each tensor, for example to move the batch to a device.

        Args:
            move: A function such as `lambda tensor: tensor.to("cuda")`.

        Returns:
            A new batch of the function's results.
        """
        return Batch(move(self.ids), move(self.lengths), move(self.places), move(self.words))


class SpelledBatch(NamedTuple):
    """A `Batch` for the character CNN. Its `ids` index `spellings`, which has the batch's distinct words."""

    ids: Tensor
    lengths: Tensor
    places: Tensor
    words: Tensor
    spellings: Spellings

    def padded(self) -> PaddedBatch:
        """Return the words as a padded (batch, length) matrix with its mask."""
        return _pad(self)

    def moved(self, move: Callable[[Tensor], Tensor]) -> "SpelledBatch":
        """Return a new batch in which `move` has been applied to each tensor."""
        spellings = self.spellings.moved(move)
        return SpelledBatch(move(self.ids), move(self.lengths), move(self.places), move(self.words), spellings)


AnyBatch = Batch | SpelledBatch


def _pad(batch: AnyBatch) -> PaddedBatch:
    """Scatter the words into rows. No shape depends on a tensor's values, so the host never waits for a GPU."""
    _, length, batch_size = batch.ids.shape
    # A word's step in the forward direction is its position in its example, and position 0 starts a new example.
    columns = batch.places[:, 0] // batch_size
    rows = (columns == 0).cumsum(0) - 1
    ids = batch.words.new_full((batch_size, length), PAD)
    ids[rows, columns] = batch.words
    mask = torch.zeros_like(ids, dtype=torch.bool)
    mask[rows, columns] = torch.ones_like(batch.words, dtype=torch.bool)
    return PaddedBatch(ids, mask)


def states_at(outputs: Tensor, places: Tensor) -> Tensor:
    """Join both directions' (2, steps, batch, width) outputs at the (words, 2) places, giving (words, 2 * width)."""
    width = outputs.shape[-1]
    return outputs.view(-1, width).index_select(0, places.flatten()).view(-1, 2 * width)


def clip_to_vocabulary(tokens: NDArray[np.integer], vocabulary_size: int) -> NDArray[np.int64]:
    """Convert a shard's token ids to the model's word ids, by replacing every id beyond the vocabulary with <UNK>."""
    return np.where(tokens < vocabulary_size, tokens, UNK).astype(np.int64)


def make_batch(
    words: Sequence[int] | NDArray[np.int64], sizes: Sequence[int] | NDArray[np.int64], *, read_last: bool = False
) -> Batch:
    """Lay examples out for both directions, as training does.

    Each direction's input is shifted by one step, so that a word is predicted before it is read. No other code shifts.

    Args:
        words: The word ids of all examples, concatenated, as from `Vocabulary.encode`.
        sizes: The number of words in each example.
        read_last: Whether each direction also reads its last word. Training does not need that step, but the state
            `hidden` does.

    Returns:
        A batch on the CPU, whose `words` and `places` keep the order of `words`.
    """
    words = np.asarray(words)
    sizes = np.asarray(sizes)
    batch_size = len(sizes)
    longest_first = np.argsort(-sizes, kind="stable")
    longest = sizes[longest_first[0]]
    extra_steps = 1 if read_last else 0
    steps = longest + extra_steps

    # For each word, find its example's column in `ids`, and the number of words before and after it in the example.
    column_of_example = np.argsort(longest_first)
    columns = np.repeat(column_of_example, sizes)
    example_starts = np.cumsum(sizes) - sizes
    words_before = np.arange(len(words)) - np.repeat(example_starts, sizes)
    words_after = np.repeat(sizes, sizes) - 1 - words_before

    # These are the positions, in one direction's flattened (steps, batch) ids, of the token before each word.
    forward_places = words_before * batch_size + columns
    backward_places = words_after * batch_size + columns
    ids = np.full((2, longest + 1, batch_size), PAD, np.int64)
    ids[0, 0] = START
    ids[0].ravel()[forward_places + batch_size] = words
    ids[1, 0] = END
    ids[1].ravel()[backward_places + batch_size] = words
    # In the flattened ids, the second direction starts after the `steps` steps of the first.
    places = np.stack([forward_places, backward_places + steps * batch_size], axis=1)
    return Batch(
        ids=torch.from_numpy(np.ascontiguousarray(ids[:, :steps])),
        lengths=torch.from_numpy(sizes[longest_first] + extra_steps),
        places=torch.from_numpy(places),
        words=torch.from_numpy(words),
    )


def number_words(tokens: Sequence[str]) -> tuple[list[str], NDArray[np.int64]]:
    """Build a vocabulary of the padding, the markers and the distinct `tokens`. Return it with each token's id."""
    vocabulary = {token: index for index, token in enumerate(SPECIALS[:UNK])}
    # A new token is added with the next free id.
    ids = [vocabulary.setdefault(token, len(vocabulary)) for token in tokens]
    return list(vocabulary), np.array(ids, np.int64)


def spell_batch(
    tokens: Sequence[str],
    targets: NDArray[np.int64],
    sizes: NDArray[np.int64],
    spell: Callable[[Sequence[str]], Spellings],
) -> SpelledBatch:
    """Make a batch for the character CNN. Every token keeps its spelling, even if its id in `targets` is <UNK>."""
    distinct_words, ids = number_words(tokens)
    batch = make_batch(ids, sizes)
    return SpelledBatch(batch.ids, batch.lengths, batch.places, torch.from_numpy(targets), spell(distinct_words))


def batches_by_length(lengths: NDArray[np.integer], budget: int, most: int = 128) -> Iterator[NDArray[np.int64]]:
    """Group the examples' indices into batches of similar length.

    A batch has at most `most` examples, and at most `budget` tokens including padding.
    """
    longest_first = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(longest_first):
        padded_length = int(lengths[longest_first[start]]) + 1  # The marker <START> or <END> adds one step.
        size = min(most, max(1, budget // padded_length))
        yield longest_first[start : start + size]
        start += size


def batches_of_equal_length(lengths: NDArray[np.integer], budget: int) -> Iterator[NDArray[np.int64]]:
    """Group indices into batches that need no padding, each of about `budget` tokens at most."""
    if not len(lengths):
        return
    longest_first = np.argsort(-lengths, kind="stable")
    boundaries = np.flatnonzero(np.diff(lengths[longest_first])) + 1
    for group in np.split(longest_first, boundaries):
        batch_count = int(lengths[group].sum()) // budget + 1
        yield from np.array_split(group, min(len(group), batch_count))
