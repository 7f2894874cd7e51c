"""The senses in the training data, and their rows in the matrix of sense embeddings.

A sense is a lemma with a sense key. Synonymous senses share a synset, and each synset has one embedding. A sense
that WordNet lacks is treated as a new synset.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import TaggedWord
from wicexp.data.wordnet import SynsetId, WordNet

SUPERSENSES = 45
"""The number of WordNet's coarse classes, which have the first rows of the matrix."""
NO_SUPERSENSE = SUPERSENSES
"""The row after the coarse classes, which is used as the class of every sense that WordNet lacks."""

_FULL_WEIGHT_USES = 10
_NOUN_KEY = "%1:"
"""The part of a sense key that marks a noun."""


class ContrastiveBatch(NamedTuple):
    """A batch's tagged words, and the candidate synsets that they are contrasted with.

    Attributes:
        embedding_rows: (candidates, 3). The rows whose sum is a candidate's embedding: the supersense row, the
            hypernym row and the synset row.
        keys: A sense key for each candidate.
        labels: (words,). The index of each word's correct candidate.
        lemma_mask: (words, candidates). Whether the word's lemma can have that synset.
        weights: (words,). Each word's weight in the loss, which is below 1 for a frequent sense.
    """

    embedding_rows: NDArray[np.int64]
    keys: list[str]
    labels: NDArray[np.int64]
    lemma_mask: NDArray[np.bool_]
    weights: NDArray[np.float32]


class _Synset(NamedTuple):
    key: str
    supersense_row: int
    hypernym_row: int


@dataclass
class _Sense:
    lemma: str
    synset_row: int
    is_noun: bool
    use_count: int = 0


class SenseVocabulary:
    """The senses of the tagged uses, numbered in the order in which they were first added."""

    def __init__(self, wordnet: WordNet | None) -> None:
        self._wordnet = wordnet
        self._senses: list[_Sense] = []
        self._numbers: dict[tuple[str, str], int] = {}
        self._rows: dict[Hashable, int] = {row: row for row in range(SUPERSENSES + 1)}
        # This placeholder is a candidate in every batch, so that the list of candidates is never empty.
        self._synsets = {NO_SUPERSENSE: _Synset(key="", supersense_row=NO_SUPERSENSE, hypernym_row=NO_SUPERSENSE)}
        self._synset_rows_of_lemma: dict[str, list[int]] = defaultdict(list)
        self.wordnet_rows: dict[SynsetId, int] = {}
        """The row of each synset of WordNet that is a sense in the training data."""

    @property
    def size(self) -> int:
        """The number of rows that the matrix of sense embeddings needs."""
        return len(self._rows)

    def add(self, tagged: TaggedWord) -> int:
        """Count a use, and return the number of its sense."""
        lemma = tagged.lemma
        key = tagged.keys[0]
        if (lemma, key) not in self._numbers:
            synset_row = self._add_synset(lemma, key)
            self._numbers[lemma, key] = len(self._senses)
            self._senses.append(_Sense(lemma, synset_row, is_noun=_NOUN_KEY in key))
            self._synset_rows_of_lemma[lemma].append(synset_row)
        number = self._numbers[lemma, key]
        self._senses[number].use_count += 1
        return number

    def are_nouns(self, numbers: NDArray[np.int64]) -> list[bool]:
        """Say for each sense number whether it is a noun in WordNet."""
        return [self._senses[number].is_noun for number in numbers.tolist()]

    def single_word_nouns(self) -> list[str]:
        """List the lemmas of the nouns that are a single word, once for each of their senses."""
        return [sense.lemma for sense in self._senses if sense.is_noun and sense.lemma.isalpha()]

    def synset_rows(self, numbers: NDArray[np.int64]) -> list[int]:
        """Return the synset's row for each sense number."""
        return [self._senses[number].synset_row for number in numbers.tolist()]

    def contrastive_batch(self, numbers: NDArray[np.int64]) -> ContrastiveBatch:
        """Gather the candidates for words with these senses: all the synsets of the words' lemmas."""
        senses = [self._senses[number] for number in numbers.tolist()]
        # These parallel lists pair each word's index with the row of each synset that its lemma can have.
        word_indices: list[int] = []
        possible_rows: list[int] = []
        for word_index, sense in enumerate(senses):
            rows_of_lemma = self._synset_rows_of_lemma[sense.lemma]
            word_indices += [word_index] * len(rows_of_lemma)
            possible_rows += rows_of_lemma
        candidate_rows = np.unique([NO_SUPERSENSE, *possible_rows])
        lemma_mask = np.zeros((len(senses), len(candidate_rows)), bool)
        candidate_indices = np.searchsorted(candidate_rows, possible_rows)
        lemma_mask[word_indices, candidate_indices] = True

        keys = []
        embedding_rows = []
        for row in candidate_rows.tolist():
            synset = self._synsets[row]
            keys.append(synset.key)
            embedding_rows.append((synset.supersense_row, synset.hypernym_row, row))
        use_counts = np.array([sense.use_count for sense in senses], np.float32)
        return ContrastiveBatch(
            embedding_rows=np.array(embedding_rows),
            keys=keys,
            labels=np.searchsorted(candidate_rows, self.synset_rows(numbers)),
            lemma_mask=lemma_mask,
            weights=np.sqrt(np.minimum(1, _FULL_WEIGHT_USES / use_counts), dtype=np.float32),
        )

    def _add_synset(self, lemma: str, key: str) -> int:
        """Assign rows to a sense's synset and to the synset's first hypernym. Return the synset's row."""
        entry = self._wordnet.sense(key) if self._wordnet else None
        if not (self._wordnet and entry):
            row = self._assign_row((lemma, key))
            self._synsets[row] = _Synset(key, supersense_row=NO_SUPERSENSE, hypernym_row=row)
            return row
        row = self._assign_row(entry.synset)
        self.wordnet_rows[entry.synset] = row
        hypernyms = self._wordnet.synset(entry.synset).hypernyms
        hypernym_row = self._assign_row(hypernyms[0]) if hypernyms else row
        self._synsets[row] = _Synset(key, supersense_row=entry.supersense, hypernym_row=hypernym_row)
        return row

    def _assign_row(self, synset: Hashable) -> int:
        """Return the synset's row, and assign the next free row if the synset is new."""
        return self._rows.setdefault(synset, len(self._rows))
