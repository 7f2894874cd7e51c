"""How far ordinary words move between the same periods. A word is flagged only if it moves further than they do.

Style, genre and topic shift the contexts of every word. So a test alone would flag nearly all of them.
"""

import math
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.analysis.effect_size import EffectSize
from wicexp.analysis.lexicon import Lexicon
from wicexp.analysis.study import Study
from wicexp.analysis.turning_point import FEWEST_USES
from wicexp.data.index.word_forms import Query
from wicexp.models.encoder import Vectors
from wicexp.similarity.neighbours import neighbour_distance

CONTROL_WORDS = 12
_FEWEST_CONTROL_WORDS = 4
_FEWEST_DOCUMENTS = 8
"""With fewer documents than this, each sentence counts as one, as it then does for the word itself."""
_USES_OF_A_CONTROL = 100
_BAND_FACTOR = 4
"""Words are of like frequency if their counts lie between the same two powers of this number."""
_MOST_CANDIDATES = 200


class Background(NamedTuple):
    """The changes that half of the control words, and three in four of them, stay below."""

    median: float
    upper_quartile: float

    def is_exceeded_by(self, size: EffectSize) -> bool:
        """Tell whether a change lies above the upper quartile, and significantly above the median."""
        return size.value > self.upper_quartile and size.lower_bound > self.median


class _Control(NamedTuple):
    word: str
    vectors: Vectors
    periods: NDArray[np.int64]
    documents: NDArray[np.int64]


class Controls:
    """Random content words of each band of frequency. A word's controls do not depend on what else is studied."""

    def __init__(self, study: Study, lexicon: Lexicon) -> None:
        self._study = study
        self._lexicon = lexicon
        self._controls_by_band: dict[int, list[_Control]] = {}

    def background(self, word: str, use_count: int, is_later: NDArray[np.bool_]) -> Background | None:
        """Measure a word's controls across the split `is_later` of the periods. Return None if there are too few."""
        band = _band_of(use_count)
        if band not in self._controls_by_band:
            self._controls_by_band[band] = self._draw(band)
        distances = []
        for control in self._controls_by_band[band]:
            is_later_use = is_later[control.periods]
            has_enough_uses = min(is_later_use.sum(), (~is_later_use).sum()) >= FEWEST_USES
            if has_enough_uses and control.word != word.casefold():
                distances.append(neighbour_distance(control.vectors, is_later_use, control.documents))
        if len(distances) < _FEWEST_CONTROL_WORDS:
            return None
        median, upper_quartile = np.quantile(distances, [0.5, 0.75]).clip(min=0).tolist()
        return Background(median, upper_quartile)

    def _draw(self, band: int) -> list[_Control]:
        """Take words from the band, or else from the nearest bands, that occur in most periods."""
        study = self._study

        def preference(word: str) -> tuple[int, int]:
            random_rank = zlib.crc32(f"{study.seed} {word}".encode())
            return abs(_band_of(self._lexicon.counts[word]) - band), random_rank

        uses_per_period = max(1, _USES_OF_A_CONTROL // len(study.periods.names))
        queries: list[Query] = []
        for word in sorted(self._lexicon.counts, key=preference)[:_MOST_CANDIDATES]:
            if len(queries) < CONTROL_WORDS and self._is_spread_over_time(word, uses_per_period):
                queries.append(Query(word))
        controls = []
        for sample in study.samples(queries, uses_per_period):
            documents = study.collection.catalogue.unit_of[sample.hits["document"]]
            has_few_documents = len(set(documents.tolist())) < _FEWEST_DOCUMENTS
            units = np.arange(len(documents)) if has_few_documents else documents
            controls.append(_Control(sample.query.word, sample.vectors, sample.hits["period"].astype(np.int64), units))
        return controls

    def _is_spread_over_time(self, word: str, uses_per_period: int) -> bool:
        """Tell whether the first and the second half of the periods would each give enough uses."""
        hits = self._study.find(Query(word)).hits
        counts = np.bincount(hits["period"], minlength=len(self._study.periods.names))
        halves = np.array_split(np.minimum(counts, uses_per_period), 2)
        return all(half.sum() >= FEWEST_USES for half in halves)


def _band_of(use_count: int) -> int:
    return int(math.log(max(1, use_count), _BAND_FACTOR))
