"""A word's vector from its spelling: convolutions over its characters, then a highway layer."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

_BEGIN, _END, _FILL = "\x02", "\x03", "\x00"
"""The tokeniser never leaves a control character in a word."""
_DIGIT = 128
_ROWS = 2 * _DIGIT + 0x110000 // _DIGIT**2


class Spellings(NamedTuple):
    groups: tuple[Tensor, ...]
    """(words, length) code points. Words are grouped by length, so no word's vector depends on another's padding."""
    places: Tensor
    """Where each word is among the groups' rows."""

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Spellings":
        return Spellings(tuple(map(move, self.groups)), move(self.places))


def spell(words: Sequence[str], shortest: int, longest: int) -> Spellings:
    """Each word between two marks. One that is too long loses its middle, which tells the least."""
    marked = [f"{_BEGIN}{word}{_END}".ljust(shortest, _FILL) for word in words]
    marked = [
        word if len(word) <= longest else word[: longest - longest // 2] + word[-(longest // 2) :] for word in marked
    ]
    order = np.argsort([len(word) for word in marked], kind="stable")
    groups = (
        np.frombuffer("".join(group).encode("utf-32-le", "surrogatepass"), "<u4").reshape(-1, length).astype(np.int64)
        for length, group in groupby((marked[at] for at in order), len)
    )
    return Spellings(tuple(map(torch.from_numpy, groups)), torch.from_numpy(np.argsort(order)))


class Highway(nn.Module):
    """t * relu(Wh y + bh) + (1 - t) * y, with t = sigmoid(Wt y + bt)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.transform = nn.Linear(width, width), nn.Linear(width, width)
        nn.init.constant_(self.gate.bias, -2)  # It starts by carrying its input, as in Kim et al.

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + self.gate(inputs).sigmoid() * (self.transform(inputs).relu() - inputs)


class CharacterCnn(nn.Module):
    """A character's embedding is the sum of three rows, one for each base-128 digit of its code point.

    So a table of 324 rows tells all of Unicode apart, and no character is unknown.
    """

    def __init__(self, character_width: int, filters: Sequence[Sequence[int]], width: int) -> None:
        """`filters` has a width and a count for each convolution."""
        super().__init__()
        self.characters = nn.Parameter(torch.empty(_ROWS, character_width).uniform_(-1, 1))
        with torch.no_grad():
            self.characters[[_DIGIT, 2 * _DIGIT]] = 0  # The two leading digits of all ASCII.
        self._spans = [span for span, _ in filters]
        self.convolutions = nn.ModuleList(nn.Linear(span * character_width, count) for span, count in filters)
        features = sum(count for _, count in filters)
        self.highway, self.projection = Highway(features), nn.Linear(features, width)

    def forward(self, spellings: Spellings) -> Tensor:
        pooled = torch.cat([self._pooled(codes) for codes in spellings.groups])
        return self.projection(self.highway(pooled.tanh())).float().index_select(0, spellings.places)

    def _pooled(self, codes: Tensor) -> Tensor:
        digits = torch.stack([codes % _DIGIT, _DIGIT + codes // _DIGIT % _DIGIT, 2 * _DIGIT + codes // _DIGIT**2])
        embedded = self.characters.index_select(0, digits.flatten()).view(*digits.shape, -1).sum(0)
        windows = (embedded.unfold(1, span, 1).flatten(2) for span in self._spans)
        return torch.cat(
            [convolution(inputs).max(1).values for convolution, inputs in zip(self.convolutions, windows, strict=True)],
            1,
        )
