"""Pairs of sentences that share a focus word.

Stored runs know their data by a hash of these classes' reprs, so their names and their shown fields must stay.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Use(NamedTuple):
    """A sentence, and which of its words is the focus."""

    words: tuple[str, ...]
    focus: int


class Pair(NamedTuple):
    lemma: str
    part_of_speech: str
    uses: tuple[Use, Use]


@dataclass(frozen=True)
class Split:
    pairs: list[Pair]
    labels: list[bool] | None
    ids: list[str] = field(default_factory=list, repr=False, compare=False)
    """Where the file has its own."""

    def part(self, indices: list[int]) -> "Split":
        labels, ids = self.labels and [self.labels[at] for at in indices], self.ids and [self.ids[at] for at in indices]
        return Split([self.pairs[at] for at in indices], labels, ids)
