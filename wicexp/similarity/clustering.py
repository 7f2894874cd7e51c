"""Cluster the vectors of a word's uses."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray, unit_vectors

if TYPE_CHECKING:
    from sklearn.cluster import KMeans

MOST_CLUSTERS = 6
FEWEST_USES = 4
_PRINCIPAL_COMPONENTS = 10
_DECIMALS_TO_COMPARE = 4


def principal_components(vectors: FloatArray, count: int = _PRINCIPAL_COMPONENTS) -> NDArray[np.float64]:
    """Project the centred, normalised vectors on their first principal components.

    Returns (uses, count), with columns of zeros where there are fewer components.
    """
    from sklearn.utils.extmath import randomized_svd

    units = unit_vectors(vectors.astype(np.float64) - vectors.mean(0, np.float64))
    rank = min(count, *units.shape)
    left_vectors, singular_values, _ = randomized_svd(units - units.mean(0), rank, random_state=0)
    missing_columns = count - len(singular_values)
    return np.pad(left_vectors * singular_values, ((0, 0), (0, missing_columns)))


def distinct_count(vectors: FloatArray) -> int:
    """Count the vectors that differ from each other by more than rounding error."""
    largest = np.abs(vectors).max(initial=0) or 1
    # Adding zero turns -0.0 into 0.0, so that equal values have equal bytes.
    rounded = (vectors / largest).round(_DECIMALS_TO_COMPARE) + 0.0
    return len({row.tobytes() for row in rounded})


def k_means(points: NDArray[np.float64], counts: range | list[int], seed: int) -> tuple["KMeans", float]:
    """Fit k-means for each count of clusters. Return the fit with the best silhouette, and that silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    distances = pairwise_distances(points)
    fits = [KMeans(count, n_init=3, random_state=seed).fit(points) for count in counts]
    silhouettes = [float(silhouette_score(distances, fit.labels_, metric="precomputed")) for fit in fits]
    best = int(np.argmax(silhouettes))
    return fits[best], silhouettes[best]


def cluster_labels(vectors: FloatArray, seed: int = 0) -> NDArray[np.int64]:
    """Return each use's cluster. Uses that are too few or too alike to divide form one cluster."""
    distinct = distinct_count(vectors)
    if distinct < FEWEST_USES:
        return np.zeros(len(vectors), np.int64)
    most_clusters = min(MOST_CLUSTERS, distinct // 2)
    cluster_counts = range(2, most_clusters + 1)
    fit, _ = k_means(principal_components(vectors), cluster_counts, seed)
    return fit.labels_


def jensen_shannon_distance(first: NDArray[np.int64 | np.str_], second: NDArray[np.int64 | np.str_]) -> float:
    """Return the Jensen-Shannon distance, from 0 to 1, between the distributions of two samples' cluster labels."""
    from scipy.spatial.distance import jensenshannon

    labels = np.union1d(first, second)
    with np.errstate(invalid="ignore"):
        first_shares = (first[:, None] == labels).mean(0)
        second_shares = (second[:, None] == labels).mean(0)
        return float(np.nan_to_num(jensenshannon(first_shares, second_shares, base=2)))
