"""Find the uses in a corpus that mean what a word means in an example."""

import logging
from typing import NamedTuple

import numpy as np

from wicexp.analysis.notebook import html_table
from wicexp.analysis.study import Study
from wicexp.data.index.occurrence import Cell, Occurrence
from wicexp.data.index.word_forms import Query
from wicexp.results.stats import logistic
from wicexp.similarity.fitted import Similarity

log = logging.getLogger(__name__)

_CHARACTERS_EACH_SIDE = 70


class SearchHit(NamedTuple):
    """A use that a search has found.

    Attributes:
        use: The sentence, with the word's span and its source.
        score: The cosine between the word here and in the example.
        probability: The probability that the two have the same sense, or None if the model is not calibrated for it.
    """

    use: Occurrence
    score: float
    probability: float | None


class SearchHits(list[SearchHit]):
    """The uses that are nearest in meaning to an example, the best first. A notebook shows them as a concordance.

    Attributes:
        compared: The number of uses that were compared with the example.
        total: The number of the word's uses in the corpora, with every copy of a sentence.
    """

    compared: int
    total: int

    def rows(self) -> list[dict[str, Cell]]:
        """List the hits as dictionaries, for `pandas.DataFrame`.

        Returns:
            For each hit, its sentence, its source, its metadata, its `score` and its `probability`.
        """
        return [hit.use.row() | {"score": hit.score, "probability": hit.probability} for hit in self]

    def _repr_html_(self) -> str:
        rows = [[f"{hit.score:.2f}", *hit.use.shortened(_CHARACTERS_EACH_SIDE), hit.use.citation] for hit in self]
        return html_table(["score", "before", "word", "after", "source"], rows)


def search_uses(
    study: Study, query: Query, example: Occurrence, similarity: Similarity | None, count: int, most_uses: int
) -> SearchHits:
    """Compare up to `most_uses` uses with the example, and return the `count` nearest.

    The probabilities come from `similarity`, if it is a calibrated cosine in the study's state.
    """
    distinct_counts = np.bincount(study.find(query).hits["period"])
    uses_per_corpus = _equal_quota(distinct_counts.tolist(), most_uses)
    if distinct_counts.sum() > most_uses:
        log.warning(
            f"Only a random {most_uses:,} of the {distinct_counts.sum():,} uses are searched. "
            f"To search all, give --uses {distinct_counts.sum()}."
        )
    (sample,) = study.samples([query], uses_per_corpus)
    if not sample.uses:
        raise study.absence_error(query)
    (example_vector,) = study.encode([example], query.word)
    scores = (sample.vectors @ example_vector).astype(np.float64)

    hits = SearchHits()
    hits.compared = len(sample.uses)
    hits.total = int(sample.found.counts.sum())
    for row in np.argsort(-scores, kind="stable")[:count]:
        hits.append(SearchHit(sample.uses[row], float(scores[row]), _probability(scores[row], similarity, study.state)))
    return hits


def _equal_quota(counts: list[int], most: int) -> int:
    """Return the largest number of uses that each corpus may give, if all of them together give at most `most`."""
    remaining = most
    for position, count in enumerate(sorted(counts)):
        quota = remaining // (len(counts) - position)
        if count > quota:
            return max(1, quota)
        remaining -= count
    return max(counts, default=1)


def _probability(cosine: float, similarity: Similarity | None, state: str) -> float | None:
    if similarity is None or similarity.kind != "cosine" or similarity.state != state:
        return None
    if similarity.platt_slope is None:
        return None
    return float(logistic(similarity.platt_slope * (cosine - similarity.threshold)))
