"""A vector for each of WordNet's senses, in one state of one encoder."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.semcor import TaggedWord, definition_use
from wicexp.data.wordnet import SynsetId, WordNet, WordNetSense
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.vectors import cached_use_vectors, use_vectors
from wicexp.tasks.wsd.calibration import HeldOutUse, fit_softmax_weights, fit_unseen_margin, sense_features

log = logging.getLogger(__name__)

FORMAT = 1
"""The version of the sense vectors in the cache."""
_USES_PER_BATCH = 12_000
_MAX_HELD_OUT_USES = 2000
_MIN_DEFINITIONS_TO_CACHE = 501
"""Fewer definitions than this are quicker to encode again than to cache."""
_COSINE = Similarity(kind="cosine")


class Inventory:
    """The sense vectors, and the scoring of uses against them.

    A sense that occurs in the tagged text is "seen", and its vector is the mean of its uses. The vector of an unseen
    sense is made from the sense's definition and from related seen senses.
    """

    def __init__(
        self, encoder: Encoder, state: str, wordnet: WordNet, tagged: Sequence[TaggedWord], cache: Path | None
    ) -> None:
        self._encoder = encoder
        self._state = state
        self._wordnet = wordnet
        self._cache = cache
        self._cache_key = f"senses {FORMAT} {wordnet.digest} {tagged_digest(tagged)}"
        self._use_counts = Counter(key for item in tagged for key in item.keys)
        self._row_by_key = {key: row for row, key in enumerate(self._use_counts)}
        self._rows_by_synset: dict[SynsetId, list[int]] = defaultdict(list)
        for key, row in self._row_by_key.items():
            entry = wordnet.sense(key)
            assert entry is not None, "The reader of tagged text keeps only the keys that WordNet has."
            self._rows_by_synset[entry.synset].append(row)
        self._definition_vectors: dict[str, Vectors] = {}

        # An evenly spaced sample of the tagged uses is held out for calibration.
        stride = len(tagged) // _MAX_HELD_OUT_USES + 1
        self._held_out_rows = np.arange(0, len(tagged), stride)
        self._held_out_items = [tagged[row] for row in self._held_out_rows.tolist()]
        encoded = self._cached(state, lambda: self._encode_tagged_text(tagged))
        seen_sense_count = len(self._row_by_key)
        sums = encoded[:seen_sense_count]
        self._held_out_vectors = encoded[seen_sense_count:]
        use_counts = np.array(list(self._use_counts.values()), np.float32)
        self._seen_vectors = sums / use_counts[:, None]

    def scores(
        self, vectors: Vectors, candidates: Sequence[Sequence[WordNetSense]], similarity: Similarity
    ) -> list[NDArray[np.float64]]:
        """Return each use's similarity to its candidate senses.

        A fitted margin is subtracted for unseen senses, since vectors from definitions score on a different scale.
        """
        margin = fit_unseen_margin(self._held_out_uses(similarity))
        scores = []
        for similarities, senses in zip(self._similarities(vectors, candidates, similarity), candidates, strict=True):
            is_unseen = self._counts_of(senses) == 0
            scores.append(np.where(is_unseen, similarities - margin, similarities))
        return scores

    def probabilities(
        self, vectors: Vectors, candidates: Sequence[Sequence[WordNetSense]]
    ) -> list[NDArray[np.float64]]:
        """Return the probability of each use's candidate senses, from their cosines and their frequencies."""
        from scipy.special import softmax

        weights = self._softmax_weights
        probabilities = []
        for similarities, senses in zip(self._similarities(vectors, candidates, _COSINE), candidates, strict=True):
            if senses:
                features = sense_features(senses, similarities, self._counts_of(senses))
                probabilities.append(softmax(features @ weights))
            else:
                probabilities.append(np.zeros(0))
        return probabilities

    def _similarities(
        self, vectors: Vectors, candidates: Sequence[Sequence[WordNetSense]], similarity: Similarity
    ) -> list[NDArray[np.float64]]:
        """Return each use's raw similarity to its candidate senses, after encoding any definitions that are needed."""
        unseen_senses = [sense for sense in _competing_senses(candidates) if sense.key not in self._row_by_key]
        self._encode_definitions(unseen_senses)
        similarities = []
        for vector, senses in zip(vectors, candidates, strict=True):
            if not senses:
                similarities.append(np.zeros(0))
            elif len(senses) == 1:  # The only sense is the answer, so its vector is not needed.
                similarities.append(_compare(similarity, vector, [vector]))
            else:
                sense_vectors = [self._sense_vector(sense) for sense in senses]
                similarities.append(_compare(similarity, vector, sense_vectors))
        return similarities

    def _cached(self, name: str, compute: Callable[[], Vectors]) -> Vectors:
        arrays = cached_arrays(self._encoder, self._cache_key, [name], lambda _: {name: compute()}, self._cache)
        return arrays[name]

    def _encode_tagged_text(self, tagged: Sequence[TaggedWord]) -> Vectors:
        """Return one array for the cache: the sum of each seen sense's vectors, and then the held-out uses' vectors."""
        log.info(f"Making sense vectors from {len(tagged):,} tagged words, in the state {self._state}.")
        sums = np.zeros((len(self._row_by_key), self._encoder.width(self._state)), np.float32)
        held_out_vectors = []
        with tqdm(total=len(tagged), desc="Sense vectors", unit=" words", leave=False, disable=None) as bar:
            for start, end in _batches_of_whole_sentences(tagged):
                batch = tagged[start:end]
                vectors = use_vectors(self._encoder, [item.use for item in batch], [self._state])[self._state]
                sums += self._sum_by_sense(batch, vectors)
                is_in_batch = (self._held_out_rows >= start) & (self._held_out_rows < end)
                rows_in_batch = self._held_out_rows[is_in_batch] - start
                held_out_vectors.append(vectors[rows_in_batch])
                bar.update(len(batch))
        return np.concatenate([sums, *held_out_vectors])

    def _sum_by_sense(self, items: Sequence[TaggedWord], vectors: Vectors) -> Vectors:
        """Return the (seen senses, width) sums of the vectors of each sense's uses."""
        from scipy.sparse import csr_array

        sense_rows = [self._row_by_key[key] for item in items for key in item.keys]
        use_columns = [column for column, item in enumerate(items) for _ in item.keys]
        ones = np.ones(len(sense_rows), np.float32)
        # A (seen senses, uses) matrix, with a 1 where the use is tagged with the sense.
        membership = csr_array((ones, (sense_rows, use_columns)), shape=(len(self._row_by_key), len(items)))
        return membership @ vectors

    def _encode_definitions(self, senses: Sequence[WordNetSense]) -> None:
        """Add each sense to `_definition_vectors`, as the mean of its definition's vector and its relatives'."""
        distinct_senses = list(dict.fromkeys(senses))
        new_senses = [sense for sense in distinct_senses if sense.key not in self._definition_vectors]
        if not new_senses:
            return
        uses = [definition_use(self._wordnet, sense) for sense in new_senses]
        cache = self._cache if len(uses) >= _MIN_DEFINITIONS_TO_CACHE else None
        vectors = cached_use_vectors(self._encoder, uses, [self._state], cache)[self._state]
        for sense, vector in zip(new_senses, vectors, strict=True):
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

    def _counts_of(self, senses: Sequence[WordNetSense]) -> NDArray[np.int64]:
        return np.array([self._use_counts[sense.key] for sense in senses])

    def _held_out_uses(self, similarity: Similarity) -> Iterator[HeldOutUse]:
        """Score each held-out use of an ambiguous word, leaving the use itself out of its sense."""
        candidates = [self._wordnet.senses(item.lemma) for item in self._held_out_items]
        # A sense with a single use becomes unseen when that use is left out.
        rare_senses = [sense for sense in _competing_senses(candidates) if self._use_counts[sense.key] <= 1]
        self._encode_definitions(rare_senses)
        for item, vector, senses in zip(self._held_out_items, self._held_out_vectors, candidates, strict=True):
            is_right = np.array([sense.key in item.keys for sense in senses])
            if len(senses) < 2 or not is_right.any():
                continue
            sense_vectors = []
            for sense in senses:
                if sense.key in item.keys:
                    sense_vectors.append(self._sense_vector_without(sense, vector))
                else:
                    sense_vectors.append(self._sense_vector(sense))
            similarities = _compare(similarity, vector, sense_vectors)
            counts_without_use = self._counts_of(senses) - is_right.astype(np.int64)
            yield HeldOutUse(senses, similarities, counts_without_use, is_right)

    @cached_property
    def _softmax_weights(self) -> Vectors:
        def fit() -> Vectors:
            held_out = list(self._held_out_uses(_COSINE))
            return fit_softmax_weights(held_out)

        return self._cached(f"{self._state}-weights", fit)


def _competing_senses(candidates: Sequence[Sequence[WordNetSense]]) -> list[WordNetSense]:
    """Return the candidate senses of the ambiguous uses. A word with only one sense needs no sense vector."""
    competing: list[WordNetSense] = []
    for senses in candidates:
        if len(senses) > 1:
            competing.extend(senses)
    return competing


def _compare(similarity: Similarity, vector: Vectors, sense_vectors: Sequence[Vectors]) -> NDArray[np.float64]:
    return similarity(np.array([[vector, sense_vector] for sense_vector in sense_vectors]))


def _batches_of_whole_sentences(tagged: Sequence[TaggedWord]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each batch. A sentence's uses stay together, so the sentence is encoded once."""
    start = 0
    while start < len(tagged):
        end = min(start + _USES_PER_BATCH, len(tagged))
        while end < len(tagged) and tagged[end].use.words is tagged[end - 1].use.words:
            end += 1
        yield start, end
        start = end


def tagged_digest(tagged: Sequence[TaggedWord]) -> str:
    """Hash the sentences, ids, lemmas and sense keys of tagged words."""
    labels = "\n".join(" ".join([item.id, item.lemma, str(item.part_of_speech), *item.keys]) for item in tagged)
    sentences_digest = uses_digest(item.use for item in tagged)
    return hashlib.sha256(f"{sentences_digest} {labels}".encode(errors="replace")).hexdigest()
