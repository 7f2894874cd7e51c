"""Cluster the vectors of a word's uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_CLUSTERS = 6
FEWEST_USES = 4
_COMPONENTS = 10
_FOLLOWING_FORMS = 0.8


def unit(vectors: NDArray[Any]) -> NDArray[Any]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def without_forms(vectors: NDArray[Any], forms: Sequence[str]) -> NDArray[Any]:
    """Take out what each form of the word has in common, such as being plural. A rare form keeps more of it."""
    names, rest = np.array(forms), vectors - vectors.mean(0)
    for is_form in (names == form for form in set(forms)):
        rest[is_form] -= rest[is_form].sum(0) / (is_form.sum() + 1)
    return rest


def for_senses(vectors: NDArray[Any], forms: Sequence[str], seed: int = 0) -> NDArray[Any]:
    """The vectors as they are, unless their clusters would all but repeat the word's forms.

    A form often tells something of the sense, as in "arms", so it is not taken out without need.
    """
    from sklearn.metrics import adjusted_rand_score

    if len(set(forms)) > 1 and adjusted_rand_score(forms, cluster_labels(vectors, seed)) > _FOLLOWING_FORMS:
        return without_forms(vectors, forms)
    return vectors


def components(vectors: NDArray[Any], count: int = _COMPONENTS) -> NDArray[np.float64]:
    """The centred vectors at unit length, on their first principal components."""
    from sklearn.utils.extmath import randomized_svd

    units = unit(vectors.astype(np.float64) - vectors.mean(0, np.float64))
    left, values, _ = randomized_svd(units - units.mean(0), min(count, *units.shape), random_state=0)
    return np.pad(left * values, ((0, 0), (0, count - len(values))))


def distinct_count(vectors: NDArray[Any]) -> int:
    return len({row.tobytes() for row in (vectors / (np.abs(vectors).max(initial=0) or 1)).round(4) + 0.0})


def k_means(points: NDArray[np.float64], counts: range | list[int], seed: int) -> tuple[Any, float]:
    """The fit with the best silhouette, and that silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    distances = pairwise_distances(points)
    fits = [KMeans(count, n_init=3, random_state=seed).fit(points) for count in counts]
    silhouettes = [float(silhouette_score(distances, fit.labels_, metric="precomputed")) for fit in fits]
    return fits[int(np.argmax(silhouettes))], max(silhouettes)


def cluster_labels(vectors: NDArray[Any], seed: int = 0) -> NDArray[np.int64]:
    """Uses that are too few or too alike to divide are one cluster."""
    if (distinct := distinct_count(vectors)) < FEWEST_USES:
        return np.zeros(len(vectors), np.int64)
    return k_means(components(vectors), range(2, min(MOST_CLUSTERS, distinct // 2) + 1), seed)[0].labels_


def divergence(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The Jensen-Shannon distance between the shares of two samples' labels, from 0 to 1."""
    from scipy.spatial.distance import jensenshannon

    labels = np.union1d(first, second)
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num(jensenshannon(*((some[:, None] == labels).mean(0) for some in (first, second)), 2)))
