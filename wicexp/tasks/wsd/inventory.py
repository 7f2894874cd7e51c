"""A vector for each of WordNet's senses, in one state of one encoder."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.semcor import Tagged, definition_use
from wicexp.data.wordnet import Entry, SynsetId, WordNet
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.vectors import cached_uses, use_vectors

log = logging.getLogger(__name__)

FORMAT = 1
"""Part of the key in the cache."""
_USES_AT_ONCE = 12_000
_HELD_OUT = 2000
_COSINE = Similarity(kind="cosine")


class _Case(NamedTuple):
    """A held-out use against its lemma's senses, whose vectors and counts are taken without it."""

    entries: Sequence[Entry]
    similarities: NDArray[np.float64]
    counts: NDArray[np.int64]
    is_right: NDArray[np.bool_]


class Inventory:
    """A sense that was seen has the mean of its uses. Any other has its definition's vector and its relatives'."""

    def __init__(
        self, encoder: Encoder, state: str, wordnet: WordNet, tagged: Sequence[Tagged], cache: Path | None
    ) -> None:
        self._encoder, self._state, self._wordnet, self._cache = encoder, state, wordnet, cache
        self._counts = Counter(key for item in tagged for key in item.keys)
        self._rows = {key: row for row, key in enumerate(self._counts)}
        self._held_rows = np.arange(0, len(tagged), len(tagged) // _HELD_OUT + 1)
        self._held = [tagged[at] for at in self._held_rows.tolist()]
        self._content = f"senses {FORMAT} {wordnet.digest} {tagged_digest(tagged)}"
        built = cached_arrays(encoder, self._content, [state], lambda _: {state: self._encoded(tagged)}, cache)[state]
        sums, held = np.split(built, [len(self._rows)])
        counts = np.array(list(self._counts.values()), np.float32)[:, None]
        self._means, self._held_vectors = sums / counts, held
        self._rows_of: dict[SynsetId, list[int]] = defaultdict(list)
        for key, row in self._rows.items():
            self._rows_of[wordnet.entry(key).synset].append(row)  # type: ignore[union-attr]
        self._unseen: dict[str, Vectors] = {}

    def scores(
        self, vectors: Vectors, candidates: Sequence[Sequence[Entry]], similarity: Similarity
    ) -> list[NDArray[np.float64]]:
        """The similarities, less a margin for each unseen sense, whose vector is of another making than the rest."""
        margin = self._margin(similarity)
        found = zip(self._similarities(vectors, candidates, similarity), candidates, strict=True)
        return [near - margin * (self._counts_of(entries) == 0) for near, entries in found]

    def _similarities(
        self, vectors: Vectors, candidates: Sequence[Sequence[Entry]], similarity: Similarity
    ) -> list[NDArray[np.float64]]:
        """For each use, the similarity of its vector to that of each of its candidates."""
        self._define([entry for entries in candidates if len(entries) > 1 for entry in entries])
        found = []
        for vector, entries in zip(vectors, candidates, strict=True):
            senses = [self._vector(entry) for entry in entries] if len(entries) > 1 else [vector] * len(entries)
            found.append(similarity(np.array([[vector, sense] for sense in senses])) if entries else np.zeros(0))
        return found

    def probabilities(self, vectors: Vectors, candidates: Sequence[Sequence[Entry]]) -> list[NDArray[np.float64]]:
        """These also weigh how common each sense is."""
        from scipy.special import softmax

        weights, scores = self._weights, zip(self._similarities(vectors, candidates, _COSINE), candidates, strict=True)
        return [
            softmax(_features(entries, near, self._counts_of(entries)) @ weights) if entries else near
            for near, entries in scores
        ]

    def _encoded(self, tagged: Sequence[Tagged]) -> Vectors:
        """Each sense's sum, and then the vectors of the uses that calibration holds out."""
        from scipy.sparse import csr_array

        log.info(f"Making sense vectors from {len(tagged):,} tagged words, in the state {self._state}.")
        sums, held, start = np.zeros((len(self._rows), self._encoder.width(self._state)), np.float32), [], 0
        with tqdm(total=len(tagged), desc="Sense vectors", unit=" words", leave=False, disable=None) as bar:
            while start < len(tagged):
                end = min(start + _USES_AT_ONCE, len(tagged))
                while end < len(tagged) and tagged[end].use.words is tagged[end - 1].use.words:
                    end += 1
                vectors = use_vectors(self._encoder, [item.use for item in tagged[start:end]], [self._state])[
                    self._state
                ]
                places = [(self._rows[key], at) for at, item in enumerate(tagged[start:end]) for key in item.keys]
                sums += (
                    csr_array((np.ones(len(places), np.float32), np.transpose(places)), (len(sums), end - start))
                    @ vectors
                )
                held.append(vectors[self._held_rows[(self._held_rows >= start) & (self._held_rows < end)] - start])
                bar.update(end - start)
                start = end
        return np.concatenate([sums, *held])

    def _define(self, entries: Sequence[Entry], *, also_seen: bool = False) -> None:
        new = [
            e for e in dict.fromkeys(entries) if e.key not in self._unseen and (also_seen or e.key not in self._rows)
        ]
        if not new:
            return
        uses = [definition_use(self._wordnet, entry) for entry in new]
        cache = self._cache if len(uses) > 500 else None
        defined = cached_uses(self._encoder, uses, [self._state], cache)[self._state]
        for entry, vector in zip(new, defined, strict=True):
            synsets = [entry.synset, *self._wordnet.synset(entry.synset).related]
            same, related = ([r for s in some for r in self._rows_of.get(s, ())] for some in (synsets[:1], synsets[1:]))
            same = [row for row in same if row != self._rows.get(entry.key)]
            parts = [vector, *(self._means[rows].mean(0) for rows in (same, related) if rows)]
            self._unseen[entry.key] = np.mean(parts, 0)

    def _vector(self, entry: Entry) -> Vectors:
        return self._means[self._rows[entry.key]] if entry.key in self._rows else self._unseen[entry.key]

    def _counts_of(self, entries: Sequence[Entry]) -> NDArray[np.int64]:
        return np.array([self._counts[entry.key] for entry in entries])

    def _held_out(self, similarity: Similarity) -> Iterator[_Case]:
        candidates = [self._wordnet.senses(item.lemma) for item in self._held]
        rare = [entry for entries in candidates if len(entries) > 1 for entry in entries if self._counts[entry.key] < 2]
        self._define(rare, also_seen=True)
        for item, vector, entries in zip(self._held, self._held_vectors, candidates, strict=True):
            is_right = np.array([entry.key in item.keys for entry in entries])
            if len(entries) > 1 and is_right.any():
                senses = [self._without(e, vector) if e.key in item.keys else self._vector(e) for e in entries]
                near = similarity(np.array([[vector, sense] for sense in senses]))
                yield _Case(entries, near, self._counts_of(entries) - is_right, is_right)

    def _margin(self, similarity: Similarity) -> float:
        """The lead that an unseen sense needs over a seen one for the most held-out uses to come out right."""
        leads, gains = [0.0], [0]
        for _, near, counts, is_right in self._held_out(similarity):
            seen, unseen = (int(np.argmax(np.where(is_kind, near, -np.inf))) for is_kind in (counts > 0, counts == 0))
            if counts.any() and not counts.all() and near[unseen] > near[seen]:
                leads.append(near[unseen] - near[seen])
                gains.append(int(is_right[seen]) - int(is_right[unseen]))
        order = np.argsort(leads)
        return float(leads[order[np.argmax(np.cumsum(np.array(gains)[order]))]])

    @cached_property
    def _weights(self) -> Vectors:
        name = f"{self._state}-weights"
        return cached_arrays(self._encoder, self._content, [name], lambda _: {name: self._calibrated()}, self._cache)[
            name
        ]

    def _calibrated(self) -> Vectors:
        """The weights of a softmax over each held-out use's senses."""
        from scipy.optimize import minimize
        from scipy.special import logsumexp

        cases = [(_features(c.entries, c.similarities, c.counts), c.is_right) for c in self._held_out(_COSINE)]
        usual, most = np.array([1.0, 1.0, 1.0, 0.0, 0.0]), max((len(right) for _, right in cases), default=1)
        features, logs = np.zeros((len(cases), most, len(usual))), np.full((2, len(cases), most), -np.inf)
        for at, (rows, is_right) in enumerate(cases):
            features[at, : len(rows)], logs[0, at, : len(rows)], logs[1, at, np.flatnonzero(is_right)] = rows, 0, 0

        def loss(weights: NDArray[np.float64]) -> float:
            everything, right = logsumexp(features @ weights + logs, axis=2).sum(1) if cases else (0.0, 0.0)
            return float(everything - right + ((weights - usual) ** 2).sum())

        return minimize(loss, usual, method="L-BFGS-B").x.astype(np.float32)

    def _without(self, entry: Entry, vector: Vectors) -> Vectors:
        count = self._counts[entry.key]
        return (count * self._vector(entry) - vector) / (count - 1) if count > 1 else self._unseen[entry.key]


def _features(entries: Sequence[Entry], near: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    is_unseen, ranks = counts == 0, np.log([entry.rank for entry in entries])
    return np.column_stack([10 * near * ~is_unseen, 10 * near * is_unseen, np.log1p(counts), is_unseen, ranks])


def tagged_digest(tagged: Sequence[Tagged]) -> str:
    labels = "\n".join(" ".join([item.id, item.lemma, str(item.part_of_speech), *item.keys]) for item in tagged)
    return hashlib.sha256(f"{uses_digest(item.use for item in tagged)} {labels}".encode(errors="replace")).hexdigest()
