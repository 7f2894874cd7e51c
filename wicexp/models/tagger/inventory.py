"""A vector for each of WordNet's senses, in one state of one encoder."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import definition_use
from wicexp.data.wordnet import SynsetId, WordNet, WordNetSense
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.tagger.calibration import HeldOutUse, fit_unseen_margin
from wicexp.models.tagger.tagged_text import SeenSenses, WordSample
from wicexp.models.use_store import UseStore
from wicexp.similarity.fitted import Similarity

COSINE = Similarity(kind="cosine")

Candidates = Sequence[Sequence[WordNetSense]]
"""For each use, the senses that it may have."""


class Inventory:
    """The sense vectors, and the scoring of uses against them.

    A sense that occurs in the tagged text is "seen", and its vector is the mean of its uses. The vector of an unseen
    sense is made when it is first needed, from the sense's definition and from related seen senses.
    """

    def __init__(self, encoder: Encoder, state: str, wordnet: WordNet, seen: SeenSenses, cache: Path | None) -> None:
        self._store = UseStore(encoder, state, cache)
        self._wordnet = wordnet
        self._seen_vectors = seen.vectors
        self._use_counts = Counter(dict(zip(seen.keys, seen.counts.tolist(), strict=True)))
        self._row_by_key = {key: row for row, key in enumerate(seen.keys)}
        self._rows_by_synset: dict[SynsetId, list[int]] = defaultdict(list)
        for key, row in self._row_by_key.items():
            entry = wordnet.sense(key)
            if entry:
                self._rows_by_synset[entry.synset].append(row)
        self._definition_vectors: dict[str, Vectors] = {}

    def similarities(
        self, vectors: Vectors, candidates: Candidates, similarity: Similarity = COSINE
    ) -> list[NDArray[np.float64]]:
        """Return each use's similarity to each of its candidate senses."""
        all_senses = [sense for senses in candidates for sense in senses]
        self._encode_definitions([sense for sense in all_senses if sense.key not in self._row_by_key])
        similarities = []
        for vector, senses in zip(vectors, candidates, strict=True):
            sense_vectors = [self._sense_vector(sense) for sense in senses]
            similarities.append(_compare(similarity, vector, sense_vectors))
        return similarities

    def definition_similarities(self, vectors: Iterable[Vectors], candidates: Candidates) -> list[NDArray[np.float64]]:
        """Return each use's cosine with the vector that each of its candidates would have if it were unseen."""
        self._encode_definitions([sense for senses in candidates for sense in senses])
        similarities = []
        for vector, senses in zip(vectors, candidates, strict=True):
            similarities.append(_compare(COSINE, vector, [self._definition_vectors[sense.key] for sense in senses]))
        return similarities

    def scores(
        self, vectors: Vectors, candidates: Candidates, similarity: Similarity, sample: WordSample
    ) -> list[NDArray[np.float64]]:
        """Return the `similarities`, less a margin for unseen senses that is fitted on a sample of the tagged text.

        The margin is needed because vectors from definitions score on a different scale.
        """
        senses_of_sample = [self._wordnet.senses(item.lemma) for item in sample.words]
        margin = fit_unseen_margin(self.held_out_uses(sample, senses_of_sample, similarity))
        scores = []
        for similarities, senses in zip(self.similarities(vectors, candidates, similarity), candidates, strict=True):
            is_unseen = self.counts_of(senses) == 0
            scores.append(np.where(is_unseen, similarities - margin, similarities))
        return scores

    def counts_of(self, senses: Sequence[WordNetSense]) -> NDArray[np.int64]:
        """Return how often each sense occurs in the tagged text."""
        return np.array([self._use_counts[sense.key] for sense in senses], np.int64)

    def held_out_uses(
        self, sample: WordSample, candidates: Candidates, similarity: Similarity = COSINE
    ) -> list[HeldOutUse]:
        """Score words of the tagged text against their candidates, leaving each word itself out of its sense."""
        # A sense with a single use becomes unseen when that use is left out.
        rare_senses = [sense for senses in candidates for sense in senses if self._use_counts[sense.key] <= 1]
        self._encode_definitions(rare_senses)
        held_out = []
        for item, vector, senses in zip(sample.words, sample.vectors, candidates, strict=True):
            is_right = np.array([sense.key in item.keys for sense in senses])
            if not is_right.any():
                continue
            sense_vectors = []
            for sense in senses:
                if sense.key in item.keys:
                    sense_vectors.append(self._sense_vector_without(sense, vector))
                else:
                    sense_vectors.append(self._sense_vector(sense))
            similarities = _compare(similarity, vector, sense_vectors)
            counts_without_use = self.counts_of(senses) - is_right.astype(np.int64)
            held_out.append(HeldOutUse(vector, senses, similarities, counts_without_use, is_right))
        return held_out

    def _encode_definitions(self, senses: Sequence[WordNetSense]) -> None:
        """Add each sense to `_definition_vectors`, as the mean of its definition's vector and its relatives'."""
        distinct_senses = list(dict.fromkeys(senses))
        new_senses = [sense for sense in distinct_senses if sense.key not in self._definition_vectors]
        if not new_senses:
            return
        uses = [definition_use(self._wordnet, sense) for sense in new_senses]
        for sense, vector in zip(new_senses, self._store.vectors(uses), strict=True):
            self._definition_vectors[sense.key] = np.mean([vector, *self._vectors_of_relatives(sense)], axis=0)

    def _vectors_of_relatives(self, sense: WordNetSense) -> list[Vectors]:
        """Return up to two vectors: the mean of the seen synonyms, and the mean of the seen related senses."""
        own_row = self._row_by_key.get(sense.key)
        synonym_rows = [row for row in self._rows_by_synset.get(sense.synset, ()) if row != own_row]
        related_synsets = self._wordnet.synset(sense.synset).related
        related_rows = [row for synset in related_synsets for row in self._rows_by_synset.get(synset, ())]
        return [self._seen_vectors[rows].mean(axis=0) for rows in (synonym_rows, related_rows) if rows]

    def _sense_vector(self, sense: WordNetSense) -> Vectors:
        if sense.key in self._row_by_key:
            return self._seen_vectors[self._row_by_key[sense.key]]
        return self._definition_vectors[sense.key]

    def _sense_vector_without(self, sense: WordNetSense, use_vector: Vectors) -> Vectors:
        """Return the vector that a sense would have if one of its uses were not in the tagged text."""
        count = self._use_counts[sense.key]
        if count <= 1:
            return self._definition_vectors[sense.key]
        return (count * self._sense_vector(sense) - use_vector) / (count - 1)


def _compare(similarity: Similarity, vector: Vectors, sense_vectors: Sequence[Vectors]) -> NDArray[np.float64]:
    if not sense_vectors:
        return np.zeros(0)
    return similarity(np.array([[vector, sense_vector] for sense_vector in sense_vectors]))
