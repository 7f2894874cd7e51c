"""A word's vector from its spelling: convolutions over its characters, then a highway layer."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# The tokeniser never leaves a control character in a word, so these three cannot clash with real text.
_WORD_START = "\x02"
_WORD_END = "\x03"
_PADDING = "\x00"
# A code point is written as three digits in base 128, and each digit has its own block of embedding rows.
_BASE = 128
_CODE_POINTS = 0x110000
_EMBEDDING_ROWS = 2 * _BASE + _CODE_POINTS // _BASE**2


class Spellings(NamedTuple):
    """The characters of some words. Words are grouped by length, so that no vector depends on another's padding."""

    groups: tuple[Tensor, ...]
    """The (words, length) code points of each group."""
    rows: Tensor
    """The row of each word, once the groups are concatenated."""

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Spellings":
        """Apply `move` to every tensor, as for a transfer to another device."""
        return Spellings(tuple(move(group) for group in self.groups), move(self.rows))


def spell(words: Sequence[str], shortest: int, longest: int) -> Spellings:
    """Spell each word between two markers, padded to `shortest` characters and shortened to `longest`."""
    padded = [f"{_WORD_START}{word}{_WORD_END}".ljust(shortest, _PADDING) for word in words]
    marked = [_shorten(word, longest) for word in padded]
    order = np.argsort([len(word) for word in marked], kind="stable")
    groups = []
    shortest_first = [marked[index] for index in order]
    for length, group in groupby(shortest_first, key=len):
        # UTF-32 stores each code point as one 4-byte integer, so this is a fast ord() of every character.
        utf32_bytes = "".join(group).encode("utf-32-le", errors="surrogatepass")
        code_points = np.frombuffer(utf32_bytes, dtype="<u4")
        groups.append(torch.from_numpy(code_points.reshape(-1, length).astype(np.int64)))
    inverse_order = np.argsort(order)
    return Spellings(tuple(groups), torch.from_numpy(inverse_order))


def _shorten(word: str, longest: int) -> str:
    """Drop the middle of a long word, which is less informative than its prefix and its suffix."""
    if len(word) <= longest:
        return word
    suffix_length = longest // 2
    return word[: longest - suffix_length] + word[-suffix_length:]


class Highway(nn.Module):
    """A highway layer: t * relu(Wh y + bh) + (1 - t) * y, with the gate t = sigmoid(Wt y + bt)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width)
        self.transform = nn.Linear(width, width)
        nn.init.constant_(self.gate.bias, -2)  # The layer starts close to the identity, as in Kim et al. (2016).

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (words, width) to the same shape."""
        return inputs + self.gate(inputs).sigmoid() * (self.transform(inputs).relu() - inputs)


class CharacterCnn(nn.Module):
    """Character convolutions with max pooling, a highway layer and a projection.

    A character's embedding is the sum of three rows, one for each base-128 digit of its code point. So a matrix of 324
    rows tells all of Unicode apart, and no character is unknown.
    """

    def __init__(self, character_width: int, filters: Sequence[Sequence[int]], width: int) -> None:
        """`filters` has a kernel size and a number of filters for each convolution."""
        super().__init__()
        self.characters = nn.Parameter(torch.empty(_EMBEDDING_ROWS, character_width).uniform_(-1, 1))
        with torch.no_grad():
            # Every ASCII character has the middle and high digit 0. The rows for those two digits start at zero.
            self.characters[[_BASE, 2 * _BASE]] = 0
        self._kernel_sizes = [size for size, _ in filters]
        self.convolutions = nn.ModuleList(nn.Linear(size * character_width, count) for size, count in filters)
        feature_count = sum(count for _, count in filters)
        self.highway = Highway(feature_count)
        self.projection = nn.Linear(feature_count, width)

    def forward(self, spellings: Spellings) -> Tensor:
        """Return the (words, width) vectors, in the order in which the words were spelled."""
        features = torch.cat([self._convolve_and_pool(code_points) for code_points in spellings.groups])
        return self._project(features).index_select(0, spellings.rows)

    def forward_padded(self, code_points: Tensor, lengths: Tensor) -> Tensor:
        """Compute what `forward` does from one padded (words, characters) matrix, as a CUDA graph needs."""
        return self._project(self._convolve_and_pool(code_points, lengths))

    def _project(self, features: Tensor) -> Tensor:
        return self.projection(self.highway(features.tanh())).float()

    def _convolve_and_pool(self, code_points: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map (words, characters) code points to (words, filters). `lengths` says where each word's padding begins."""
        low_rows = code_points % _BASE
        middle_rows = _BASE + code_points // _BASE % _BASE
        high_rows = 2 * _BASE + code_points // _BASE**2
        rows = torch.stack([low_rows, middle_rows, high_rows])
        embedded = functional.embedding(rows, self.characters).sum(dim=0)
        # Each convolution is computed as a linear layer over sliding windows of characters.
        pooled = []
        for convolution, size in zip(self.convolutions, self._kernel_sizes, strict=True):
            windows = embedded.unfold(dimension=1, size=size, step=1).flatten(2)
            if lengths is not None:
                # A window that reaches into the padding is replaced by the first, which cannot change the maximum.
                window_ends = size + torch.arange(windows.shape[1], device=windows.device)
                is_inside = window_ends <= lengths[:, None]
                windows = torch.where(is_inside[..., None], windows, windows[:, :1])
            pooled.append(convolution(windows).max(dim=1).values)
        return torch.cat(pooled, dim=1)
