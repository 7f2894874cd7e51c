"""A word's uses in some corpora, clustered by the model's states."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.occurrences import Occurrence, sample_corpus
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.language_check import LanguageCheck
from wicexp.similarity.clustering import FEWEST_USES, MOST_CLUSTERS, components, distinct_count, for_senses, k_means


@dataclass(frozen=True)
class Clustering:
    clusters: list[list[Occurrence]]
    """From the largest down, each from its most typical use on."""
    points: list[NDArray[np.float64]]
    """For each cluster, its uses on the first two principal components."""
    silhouette: float
    corpora: dict[str, list[Occurrence]] = field(default_factory=dict, repr=False)
    """The sample from each."""
    total: int = 0
    """The uses that the corpora have."""

    def rows(self) -> list[dict[str, str | int]]:
        """A flat dictionary for each use. Clusters count from 1."""
        samples = {name: set(uses) for name, uses in self.corpora.items()}
        return [
            {"cluster": number, "corpus": name, "word": text[start:end], "start": start, "end": end, "sentence": text}
            for number, uses in enumerate(self.clusters, 1)
            for text, (start, end) in uses
            for name, sample in samples.items()
            if (text, (start, end)) in sample
        ]

    def shares(self, corpus: str) -> list[float]:
        """Of this corpus's sample, in each cluster."""
        sample = set(self.corpora[corpus])
        return [len(sample.intersection(uses)) / max(1, len(sample)) for uses in self.clusters]


def find_senses(
    encoder: Encoder,
    state: str,
    word: str,
    corpora: Sequence[str],
    count: int | None,
    most: int,
    seed: int,
    language_check: LanguageCheck,
) -> Clustering:
    """Each corpus gives an equal part of the `most` uses, where it has that many."""
    found = {corpus: sample_uses(word, corpus, max(1, most // len(corpora)), seed) for corpus in corpora}
    for corpus, (sample, _) in found.items():
        language_check.require_most([use.sentence for use in sample], f"The corpus {corpus}")
    uses = sorted({use for sample, _ in found.values() for use in sample})  # Whatever the order of the corpora.
    if not uses:
        raise WicexpError(f"No form of {word!r:.60} is in {' or '.join(corpora)}.")
    samples, total = {name: some for name, (some, _) in found.items()}, sum(total for _, total in found.values())
    return replace(cluster(encoder, uses, state, count, seed), corpora=samples, total=total)


def sample_uses(word: str, corpus: str, most: int, seed: int) -> tuple[list[Occurrence], int]:
    """An even sample from the whole corpus, and the number of uses that it has."""
    sample = sample_corpus([word], corpus, most, seed)[0][word]
    return list(sample.uses()), sample.counts.total()


def cluster(encoder: Encoder, uses: list[Occurrence], state: str, count: int | None, seed: int) -> Clustering:
    if len(uses) < max(FEWEST_USES, (count or 0) + 1):
        raise WicexpError(f"The corpus has the word in {len(uses)} different contexts, too few to cluster.")
    vectors = encoder.encode_uses([occurrence.use for occurrence in uses], [state])[state]
    return clustered(uses, for_senses(vectors, [use.form for use in uses], seed), count, seed)


def clustered(uses: list[Occurrence], vectors: Vectors, count: int | None, seed: int) -> Clustering:
    """Without `count`, the k with the best silhouette. Uses that the encoder cannot tell apart are one cluster."""
    points, distinct = components(vectors), distinct_count(vectors)
    if distinct < max(FEWEST_USES, (count or 0) + 1):
        return Clustering([uses], [points[:, :2]], 0.0)
    best, silhouette = k_means(points, [count] if count else range(2, min(MOST_CLUSTERS, distinct // 2) + 1), seed)
    order = np.argsort(best.transform(points).min(1), kind="stable")
    members = sorted((order[best.labels_[order] == label] for label in set(best.labels_)), key=len, reverse=True)
    return Clustering(
        [[uses[at] for at in rows] for rows in members], [points[rows, :2] for rows in members], silhouette
    )
