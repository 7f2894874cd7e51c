"""The senses that a training tells apart."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import Tagged
from wicexp.data.wordnet import WordNet

CLASSES = 45
"""WordNet's coarse ones. The next number stands for none."""

_FULL_WEIGHT_USES = 10


class ContrastiveBatch(NamedTuple):
    """A batch's tagged words, and the meanings that they are set against. Synonyms are one meaning."""

    parts: NDArray[np.int64]
    """(meanings, 3): the rows whose sum is each one's vector. They are its class's, its hypernym's and its own."""
    right: NDArray[np.int64]
    is_own: NDArray[np.bool_]
    """(words, meanings): whether the word's lemma can have that meaning."""
    weights: NDArray[np.float32]
    """A very common sense counts less each time."""


class SenseVocabulary:
    def __init__(self, wordnet: WordNet | None) -> None:
        self._wordnet = wordnet
        self._numbers: dict[tuple[str, str], int] = {}
        self._rows: dict[Hashable, int] = {number: number for number in range(CLASSES + 1)}
        self._parts: dict[int, tuple[int, int, int]] = {CLASSES: (CLASSES,) * 3}
        self._meanings_of: dict[str, list[int]] = defaultdict(list)
        self._senses: list[tuple[str, int]] = []
        self._counts: list[int] = []

    @property
    def size(self) -> int:
        """The rows that have a vector."""
        return len(self._rows)

    def add(self, item: Tagged) -> int:
        """Count a use, and give its sense's number."""
        lemma, key = item.lemma, item.keys[0]
        if (lemma, key) not in self._numbers:
            self._numbers[lemma, key] = len(self._senses)
            self._senses.append((lemma, meaning := self._meaning(lemma, key)))
            self._meanings_of[lemma].append(meaning)
            self._counts.append(0)
        self._counts[self._numbers[lemma, key]] += 1
        return self._numbers[lemma, key]

    def meanings(self, senses: NDArray[np.int64]) -> list[int]:
        return [self._senses[sense][1] for sense in senses.tolist()]

    def contrast(self, senses: NDArray[np.int64]) -> ContrastiveBatch:
        own = [self._meanings_of[self._senses[sense][0]] for sense in senses.tolist()]
        meanings, columns = np.unique([CLASSES, *(meaning for some in own for meaning in some)], return_inverse=True)
        is_own = np.zeros((len(senses), len(meanings)), bool)
        is_own[np.repeat(np.arange(len(own)), list(map(len, own))), columns[1:]] = True
        counts = np.array([self._counts[sense] for sense in senses.tolist()], np.float32)
        return ContrastiveBatch(
            np.array([self._parts[meaning] for meaning in meanings.tolist()]),
            np.searchsorted(meanings, self.meanings(senses)),
            is_own,
            np.sqrt(np.minimum(1, _FULL_WEIGHT_USES / counts), dtype=np.float32),
        )

    def _meaning(self, lemma: str, key: str) -> int:
        entry = self._wordnet and self._wordnet.entry(key)
        row = self._rows.setdefault(entry.synset if entry else (lemma, key), len(self._rows))
        self._parts[row] = (CLASSES, row, row)
        if entry and self._wordnet:
            above = (*self._wordnet.synset(entry.synset).hypernyms, entry.synset)[0]
            self._parts[row] = (entry.supersense, self._rows.setdefault(above, len(self._rows)), row)
        return row
