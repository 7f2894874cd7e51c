"""A word's uses in a corpus, clustered by the model's states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wicexp.corpus.occurrences import Occurrence, sample_corpus
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError

MOST_CLUSTERS = 6
_FEWEST_USES = 4


@dataclass(frozen=True)
class Clustering:
    clusters: list[list[Occurrence]]
    """From the largest down, each from its most typical use on."""
    points: list[NDArray[np.float64]]
    """For each cluster, its uses on the first two principal components."""
    silhouette: float


def sample_uses(word: str, corpus: str, most: int, seed: int) -> tuple[list[Occurrence], int]:
    """An even sample from the whole corpus, and the number of uses that it has."""
    sample = sample_corpus([word], corpus, most, seed)[0][word]
    return sample.uses(), sample.counts.total()


def cluster(encoder: Encoder, uses: list[Occurrence], state: str, count: int | None, seed: int) -> Clustering:
    """k-means on centred states of unit length. Without `count`, the one with the best silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import silhouette_score

    vectors = encoder.encode_uses([occurrence.use for occurrence in uses], [state])[state].astype(np.float64)
    distinct = len(np.unique(vectors.round(4), axis=0))
    if distinct < max(_FEWEST_USES, (count or 0) + 1):
        raise WicexpError(f"The corpus has the word in {distinct} different contexts, too few to cluster.")
    vectors -= vectors.mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    counts = [count] if count else range(2, min(MOST_CLUSTERS, distinct // 2) + 1)
    fits = [KMeans(k, n_init=5, random_state=seed).fit(vectors) for k in counts]
    silhouettes = [float(silhouette_score(vectors, fit.labels_)) for fit in fits]
    best = fits[int(np.argmax(silhouettes))]
    order = np.argsort(best.transform(vectors).min(1), kind="stable")
    members = sorted((order[best.labels_[order] == label] for label in range(best.n_clusters)), key=len, reverse=True)
    points = PCA(2, random_state=seed).fit_transform(vectors)
    return Clustering(
        [[uses[at] for at in indices] for indices in members],
        [points[indices] for indices in members],
        max(silhouettes),
    )
