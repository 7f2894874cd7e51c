"""Pad inputs of subwords into a batch, and pool the network's states for that batch back into words."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.models.hf.inputs import Subwords
from wicexp.nn.batches import batches_by_length


def input_lengths(inputs: Sequence[Subwords]) -> NDArray[np.int64]:
    """Return the number of subwords in each input."""
    return np.array([len(item.ids) for item in inputs], np.int64)


def batch_indices(inputs: Sequence[Subwords], most_subwords: int) -> list[list[int]]:
    """Group the inputs' indices into batches of similar length, each of at most `most_subwords` including padding."""
    return [indices.tolist() for indices in batches_by_length(input_lengths(inputs), most_subwords)]


def pad_inputs(inputs: Sequence[Subwords], pad_id: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the ids and the attention mask, both (inputs, length)."""
    lengths = input_lengths(inputs)
    is_subword = torch.from_numpy(np.arange(lengths.max()) < lengths[:, None])
    ids = torch.full(is_subword.shape, pad_id)
    ids[is_subword] = torch.tensor([subword for item in inputs for subword in item.ids])
    return ids.to(device), is_subword.long().to(device)


def mean_over_subwords(
    layer_states: Iterable[Tensor], inputs: Sequence[Subwords], device: torch.device
) -> list[Tensor]:
    """Pool each layer's (inputs, length, width) states into (words, width), concatenating all inputs' words."""
    # These four arrays have one entry per word: the word's row in the batch, and its span of subwords in that row.
    word_locations = [(row, start, end) for row, item in enumerate(inputs) for start, end in item.spans]
    word_rows, starts, ends = np.array(word_locations).T
    sizes = ends - starts

    # List the subwords of all words. For each subword, find the index of its word and its column in the batch.
    word_indices = np.repeat(np.arange(len(sizes)), sizes)
    first_subword_of_word = np.cumsum(sizes) - sizes
    offsets_in_word = np.arange(len(word_indices)) - first_subword_of_word[word_indices]
    columns = starts[word_indices] + offsets_in_word

    rows_tensor = torch.from_numpy(word_rows[word_indices]).to(device)
    columns_tensor = torch.from_numpy(columns).to(device)
    words_tensor = torch.from_numpy(word_indices).to(device)
    sizes_tensor = torch.from_numpy(sizes).to(device)
    means = []
    for states in layer_states:
        subword_states = states[rows_tensor, columns_tensor].float()
        zeros = subword_states.new_zeros(len(sizes), subword_states.shape[1])
        sums = zeros.index_add(0, words_tensor, subword_states)
        means.append(sums / sizes_tensor[:, None])
    return means
