"""The examples of sense tuning. An example is a tagged sentence, a definition, or a labelled pair."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Use
from wicexp.models.cache import uses_digest

UNTAGGED = -1
"""The sense number of a use that has no sense tag."""


class SenseExamples:
    """The examples of one source. An example is a list of uses, and `uses` concatenates those lists.

    Attributes:
        uses: The uses of all examples. A row is an index into this list.
        senses: Each use's number in the `SenseVocabulary`, or `UNTAGGED`.
        labels: If the examples are pairs, whether each pair has the same sense.
        inputs: The head's (uses, width) inputs, or None until a frozen network has encoded the uses.
        targets: The teacher's (uses, width) vectors, or None until the teacher has encoded the uses.
    """

    def __init__(
        self, examples: Iterable[Sequence[Use]], senses: Sequence[int] = (), labels: Sequence[bool] | None = None
    ) -> None:
        self.uses: list[Use] = []
        self._starts = [0]
        sentence_lengths = []
        for uses in examples:
            self.uses += uses
            self._starts.append(len(self.uses))
            sentence_lengths.append(len(uses[0].words))
        self._lengths = np.array(sentence_lengths, np.int64)
        self.senses = np.array(senses or [UNTAGGED] * len(self.uses), np.int64)
        self.labels = labels
        self.inputs: NDArray[np.float16] | None = None
        self.targets: NDArray[np.floating] | None = None

    def __len__(self) -> int:
        return len(self._lengths)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of words in the first sentence of each of these examples."""
        return self._lengths[indices]

    def rows(self, indices: Iterable[int]) -> list[int]:
        """Return the rows of all the uses of these examples."""
        rows: list[int] = []
        for index in indices:
            rows += range(self._starts[index], self._starts[index + 1])
        return rows

    @property
    def digest(self) -> str:
        """A hash of the uses, their senses and the labels, which identifies the training data on resume."""
        return hashlib.sha256(f"{uses_digest(self.uses)} {self.senses.tolist()} {self.labels}".encode()).hexdigest()
