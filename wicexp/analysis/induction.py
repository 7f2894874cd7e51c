"""Word sense induction: cluster a word's uses in one corpus or several."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.occurrences import Occurrence, sample_corpus
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import LanguageCheck
from wicexp.similarity.clustering import (
    FEWEST_USES,
    MOST_CLUSTERS,
    distinct_count,
    k_means,
    principal_components,
    vectors_to_cluster,
)


@dataclass(frozen=True)
class Clustering:
    """The clusters of a word's uses.

    Attributes:
        clusters: The uses in each cluster, the most typical first. The largest cluster comes first.
        points: For each cluster, the (uses, 2) coordinates on the first two principal components.
        silhouette: The mean silhouette, which is higher the better the clusters are separated.
        corpora: The uses that were sampled from each corpus.
        total: The number of uses in the corpora, sampled or not.
    """

    clusters: list[list[Occurrence]]
    points: list[NDArray[np.float64]]
    silhouette: float
    corpora: dict[str, list[Occurrence]] = field(default_factory=dict)
    total: int = 0

    def __repr__(self) -> str:
        sizes = [len(uses) for uses in self.clusters]
        return f"Clustering(sizes={sizes}, silhouette={self.silhouette:.2f}, corpora={list(self.corpora)})"

    def rows(self) -> list[dict[str, str | int]]:
        """Return a flat dictionary for each use and each corpus that has it. Clusters count from 1."""
        samples = {corpus: set(uses) for corpus, uses in self.corpora.items()}
        rows = []
        for number, uses in enumerate(self.clusters, 1):
            for use in uses:
                rows += [_row(use, number, corpus) for corpus, sample in samples.items() if use in sample]
        return rows

    def shares(self, corpus: str) -> list[float]:
        """Return the share of this corpus's sample that lies in each cluster."""
        sample = set(self.corpora[corpus])
        return [len(sample.intersection(uses)) / max(1, len(sample)) for uses in self.clusters]


def _row(use: Occurrence, cluster: int, corpus: str) -> dict[str, str | int]:
    start, end = use.span
    word = use.sentence[start:end]
    return {"cluster": cluster, "corpus": corpus, "word": word, "start": start, "end": end, "sentence": use.sentence}


def induce_senses(
    encoder: Encoder,
    word: str,
    corpora: Sequence[str],
    *,
    state: str,
    cluster_count: int | None,
    sample_size: int,
    seed: int,
    language: str,
    language_check: LanguageCheck,
) -> Clustering:
    """Sample a word's uses, as many from each corpus where it has them, and cluster their vectors."""
    uses_per_corpus = max(1, sample_size // len(corpora))
    samples = {}
    total = 0
    for corpus in corpora:
        sample_by_word, _ = sample_corpus([word], corpus, uses_per_corpus, seed, language)
        samples[corpus] = list(sample_by_word[word].uses())
        total += sample_by_word[word].counts.total()
        language_check.require_most([use.sentence for use in samples[corpus]], f"The corpus {corpus}")

    # Sorting makes the result independent of the order of the corpora.
    uses = sorted({use for sample in samples.values() for use in sample})
    if not uses:
        raise WicexpError(f"No form of {word!r:.60} is in {' or '.join(corpora)}.")
    if len(uses) < _fewest_uses(cluster_count):
        raise WicexpError(f"The corpus has the word in {len(uses)} different contexts, too few to cluster.")
    vectors = encoder.encode_uses([occurrence.use for occurrence in uses], [state])[state]
    vectors_without_inflection = vectors_to_cluster(vectors, [use.form for use in uses], seed)
    clustering = cluster_vectors(uses, vectors_without_inflection, cluster_count, seed)
    return replace(clustering, corpora=samples, total=total)


def cluster_vectors(
    uses: list[Occurrence], vectors: NDArray[np.floating], cluster_count: int | None, seed: int
) -> Clustering:
    """Cluster the uses by k-means on their principal components.

    Without `cluster_count`, k is the one with the best silhouette. Uses that the encoder cannot tell apart are one
    cluster.
    """
    points = principal_components(vectors)
    distinct_vectors = distinct_count(vectors)
    if distinct_vectors < _fewest_uses(cluster_count):
        return Clustering([uses], [points[:, :2]], silhouette=0.0)
    most_clusters = min(MOST_CLUSTERS, distinct_vectors // 2)
    candidate_counts = [cluster_count] if cluster_count else list(range(2, most_clusters + 1))
    fitted, silhouette = k_means(points, candidate_counts, seed)

    distance_to_centre = fitted.transform(points).min(axis=1)
    typical_first = np.argsort(distance_to_centre, kind="stable")
    rows_by_cluster = [typical_first[fitted.labels_[typical_first] == label] for label in set(fitted.labels_)]
    rows_by_cluster.sort(key=len, reverse=True)
    return Clustering(
        clusters=[[uses[row] for row in rows] for rows in rows_by_cluster],
        points=[points[rows, :2] for rows in rows_by_cluster],
        silhouette=silhouette,
    )


def _fewest_uses(cluster_count: int | None) -> int:
    return max(FEWEST_USES, (cluster_count or 0) + 1)
