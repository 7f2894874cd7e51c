"""What there is to learn from, as examples: a sentence with its tagged words, a definition, or a labelled pair."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Use
from wicexp.models.cache import uses_digest

UNTAGGED = -1


class Examples:
    """One source's examples. Their uses lie end to end."""

    def __init__(
        self, examples: Iterable[Sequence[Use]], senses: Iterable[int] = (), labels: Sequence[bool] | None = None
    ) -> None:
        """`senses` has each use's number in the `SenseVocabulary`. With `labels`, each example is a pair."""
        examples = list(examples)
        self.uses, self.labels = list(chain(*examples)), labels
        self.starts = np.cumsum([0, *map(len, examples)])
        self.senses = np.array(list(senses) or [UNTAGGED] * len(self.uses), np.int64)
        self._lengths = np.array([len(uses[0].words) for uses in examples], np.int64)
        self.inputs: NDArray[np.float16] | None = None
        self.targets: NDArray[np.float16] | None = None
        """For each use: what the head reads from a frozen network, and the teacher's vector."""

    def __len__(self) -> int:
        return len(self._lengths)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._lengths[indices]

    def rows(self, examples: Iterable[int]) -> list[int]:
        """Of their uses."""
        return [row for at in examples for row in range(self.starts[at], self.starts[at + 1])]

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{uses_digest(self.uses)} {self.senses.tolist()} {self.labels}".encode()).hexdigest()
