"""What `senses`, `change` and `search` share: find a word in the corpora, sample its uses, and encode them."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.index.collection import Collection, FoundUses, Hits
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.word_forms import Query
from wicexp.data.paths import Paths
from wicexp.data.text.languages import ENGLISH
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import PARTS_OF_SPEECH, WordNet, open_wordnet
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.sense.encoder import SENSE, stored_tagger
from wicexp.models.spans import spans_of
from wicexp.models.tagger.tagger import Tagger
from wicexp.models.tagger.word_classes import likeliest_parts_of_speech
from wicexp.models.use_store import UseStore
from wicexp.similarity.fitted import unit_vectors

log = logging.getLogger(__name__)

_MOST_ROUNDS_FOR_A_PART_OF_SPEECH = 5
"""To fill a sample with one part of speech, up to this many times as many uses are encoded."""


class Sample(NamedTuple):
    """Some uses of a word in random order, each with its hit in the index and its unit vector."""

    query: Query
    found: FoundUses
    hits: Hits
    uses: list[Occurrence]
    vectors: Vectors


class Study:
    """An encoder, and the corpora that it is applied to."""

    def __init__(
        self, encoder: Encoder, state: str, collection: Collection, language: str, seed: int, paths: Paths
    ) -> None:
        self.encoder = encoder
        self.state = state
        self.is_sense_tuned = state == SENSE
        self.collection = collection
        self.periods = collection.periods
        self.language = language
        self.seed = seed
        self._paths = paths
        self._store = UseStore(encoder, state, paths.cache_folder)
        self._fitted_tagger = stored_tagger(encoder, state) if language == ENGLISH else None

    def find(self, query: Query) -> FoundUses:
        """Look a word up in the index. Nothing is encoded."""
        return self.collection.find(query, self.language, self.seed)

    def absence_error(self, query: Query) -> WicexpError:
        """Return the error for a word that has no uses."""
        corpora = " or ".join(index.name for index in self.collection.indexes)
        as_what = f" with the part of speech {query.part_of_speech}" if query.part_of_speech else ""
        return WicexpError(f"No form of {query.word!r:.60} is in {corpora}{as_what}.")

    def samples(self, queries: Sequence[Query], uses_per_period: int) -> list[Sample]:
        """Draw up to so many uses of each word from each period. Several words are encoded faster together."""
        found_uses = [self._with_part_of_speech(query, self.find(query), uses_per_period) for query in queries]
        hits = [found.hits[_rank_in_period(found.hits) < uses_per_period] for found in found_uses]
        uses = [[self.collection.occurrence(hit) for hit in word_hits] for word_hits in hits]
        inputs = []
        for query, word_uses in zip(queries, uses, strict=True):
            inputs += [self.encoder_input(use, query.word) for use in word_uses]
        all_vectors = unit_vectors(self._store.vectors(inputs)).astype(np.float32)
        vectors = [all_vectors[start:end] for start, end in spans_of(uses)]
        return [Sample(*fields) for fields in zip(queries, found_uses, hits, uses, vectors, strict=True)]

    def encoder_input(self, use: Occurrence, word: str) -> Use:
        """Return a use of a word as the encoder reads it."""
        return use.encoder_input(word, self.language, is_sense_tuned=self.is_sense_tuned)

    def encode(self, uses: Sequence[Occurrence], word: str) -> Vectors:
        """Return the (uses, width) unit vectors of some uses of a word."""
        inputs = [self.encoder_input(use, word) for use in uses]
        return unit_vectors(self._store.vectors(inputs)).astype(np.float32)

    def parts_of_speech(self, word: str, uses: Sequence[Occurrence], vectors: Vectors) -> list[str]:
        """Return each use's part of speech: the corpus's own, or else the model's guess, or else an empty string."""
        guesses = [""] * len(uses)
        if self._fitted_tagger and self._fitted_tagger.class_weights is not None:
            entries = self.wordnet.senses_of_form(word) if self.wordnet else []
            possible = sorted({entry.part_of_speech for entry in entries}) or PARTS_OF_SPEECH
            guesses = likeliest_parts_of_speech(vectors, self._fitted_tagger.class_weights, possible)
        return [use.part_of_speech or guess for use, guess in zip(uses, guesses, strict=True)]

    @cached_property
    def wordnet(self) -> WordNet | None:
        """WordNet, for a model that comes with a tagger. It is None if it cannot be opened."""
        if not self._fitted_tagger:
            return None
        try:
            return open_wordnet(self._paths)
        except WicexpError as error:
            log.warning(f"The senses get no definitions. {error}")
            return None

    @cached_property
    def tagger(self) -> Tagger | None:
        """The model's own tagger. None is fitted for another model, since that would take far longer than the study."""
        if not (self._fitted_tagger and self.wordnet):
            return None
        return Tagger(self._fitted_tagger, self.encoder, self.state, self.wordnet, self._paths.cache_folder)

    def _with_part_of_speech(self, query: Query, found: FoundUses, uses_per_period: int) -> FoundUses:
        """Keep the hits that have the query's part of speech, where the model must infer it.

        Hits are encoded until each period has enough. The counts of all uses are then estimated from those.
        """
        is_unannotated = found.hits["part_of_speech"] == b""
        if not query.part_of_speech or not is_unannotated.any():
            return found
        if not self._fitted_tagger:
            if is_unannotated.all():
                raise WicexpError("--pos needs a corpus with parts of speech, or English text and the default model.")
            return found._replace(hits=found.hits[~is_unannotated])

        periods = found.hits["period"]
        rounds = _rank_in_period(found.hits) // uses_per_period
        is_read = np.zeros(len(periods), bool)
        is_kept = np.zeros(len(periods), bool)
        kept_counts = np.zeros(len(found.counts), np.int64)
        for round_number in range(_MOST_ROUNDS_FOR_A_PART_OF_SPEECH):
            rows = np.flatnonzero((rounds == round_number) & (kept_counts[periods] < uses_per_period))
            uses = [self.collection.occurrence(hit) for hit in found.hits[rows]]
            parts_of_speech = self.parts_of_speech(query.word, uses, self.encode(uses, query.word))
            is_read[rows] = True
            is_kept[rows] = [part_of_speech == query.part_of_speech for part_of_speech in parts_of_speech]
            kept_counts = np.bincount(periods[is_kept], minlength=len(found.counts))
        read_counts = np.bincount(periods[is_read], minlength=len(found.counts))
        estimated_counts = np.round(found.counts * kept_counts / np.maximum(1, read_counts)).astype(np.int64)
        return FoundUses(estimated_counts, found.hits[is_kept])


def _rank_in_period(hits: Hits) -> NDArray[np.int64]:
    """Count for each hit how many earlier hits lie in the same period."""
    ranks = np.zeros(len(hits), np.int64)
    for period in np.unique(hits["period"]):
        is_in_period = hits["period"] == period
        ranks[is_in_period] = np.arange(is_in_period.sum())
    return ranks
