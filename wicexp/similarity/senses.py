"""Divide the vectors of a word's uses into senses, of which there may be just one.

Ward's method first cuts the uses into many small clusters. The two that are least apart are then merged, again and
again, until all that remain are clearly apart. The thresholds were chosen on ten homonyms of CoarseWSD-20, on
SemEval-2013 task 13, on 30 nouns with one sense, and on "energy" in the State of the Union addresses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.clustering import FEWEST_USES, distinct_count, principal_components
from wicexp.similarity.fitted import FloatArray, unit_vectors

UNASSIGNED = -1

_MOST_USES_CLUSTERED = 2000
"""Ward's method is quadratic, so the clusters come from this many uses. Any others are only assigned to them."""
_COMPONENTS = 16
_MOST_FIRST_CLUSTERS = 10
_USES_IN_A_FIRST_CLUSTER = 6
_SMALLEST_SHARE = 0.03
_SMALLEST_SHARE_OF_A_NAME = 0.2
"""A smaller cluster of capitalised uses, such as "Red Deer River" among deer, is no sense. It is left unassigned."""
_LEAST_SEPARATION = 0.24
_SHARE_THAT_HALVES_A_SEPARATION = 0.045
_FEWEST_USES_THAT_HALVE_A_SEPARATION = 5
"""A few uses are often alike by chance, or by a fixed phrase. So a small cluster must lie further apart."""
_USUAL_SPREAD = 0.2
"""The mean cosine distance among the uses of one sense under a sense head. Other encoders are scaled to this."""
_SMALLEST_SPREAD = 0.05
_REFINEMENTS = 3
_DOUBTFUL_MARGINS = (0.1, 0.5)
_DEVIATIONS_OF_A_DOUBTFUL_MARGIN = 2
"""A margin is doubtful this many standard deviations below its cluster's median, but only within the range above."""
_CLEAR_MARGIN = 0.8
_CLEAR_DISTANCE = 1.5
_OUTLIER_DISTANCE = 6
"""A use is an outlier if it is this many times as far from its cluster's centre as the cluster's median use."""

Labels = NDArray[np.int64]


class Assignment(NamedTuple):
    """The cluster of each use, at three levels of caution.

    Attributes:
        nearest: The nearest cluster.
        labels: The same, but `UNASSIGNED` for a use that lies between two clusters, far from all, or among names.
        clear_labels: The same, but `UNASSIGNED` for every use that is not well inside its cluster.
        typicality: The cosine with the nearest cluster's centre.
        margins: 1 for a use at that centre, and 0 for one that is halfway to the next centre.
    """

    nearest: Labels
    labels: Labels
    clear_labels: Labels
    typicality: FloatArray
    margins: FloatArray


@dataclass(frozen=True)
class SenseClusters:
    """The clusters of one word, to which its other uses can be assigned too.

    Attributes:
        centres: The (clusters, width) unit vectors of the clusters' means.
        median_distances: The median cosine distance between each cluster's uses and its centre.
        doubtful_margins: For each cluster, the margin at or below which a use is left unassigned.
        parts_of_speech: Each cluster's part of speech, which is empty if it takes uses of any.
        are_senses: False for a small cluster of names.
    """

    centres: FloatArray
    median_distances: FloatArray
    doubtful_margins: FloatArray
    parts_of_speech: list[str]
    are_senses: NDArray[np.bool_]

    def assign(self, vectors: FloatArray, parts_of_speech: Sequence[str] | None = None) -> Assignment:
        """Assign (uses, width) unit vectors. A use can join only a cluster of its own part of speech."""
        use_classes = np.array(parts_of_speech or [""] * len(vectors))[:, None]
        cluster_classes = np.array(self.parts_of_speech)
        may_join = (use_classes == cluster_classes) | (cluster_classes == "") | (use_classes == "")
        cosines = vectors @ self.centres.T
        # Cosines lie between -1 and 1, so this puts the clusters of other parts of speech last.
        ranked = np.argsort(np.where(may_join, -cosines, 2 - cosines), axis=1, kind="stable")
        rows = np.arange(len(vectors))
        nearest = ranked[:, 0]
        typicality = cosines[rows, nearest]

        margins = np.ones(len(vectors))
        if len(self.centres) > 1:
            second = ranked[:, 1]
            gaps = 1 - (self.centres[nearest] * self.centres[second]).sum(axis=1)
            has_rival = may_join[rows, second] & (gaps > 0)
            margins[has_rival] = (typicality - cosines[rows, second])[has_rival] / gaps[has_rival]
        relative_distances = (1 - typicality) / self.median_distances[nearest]
        fits = may_join[rows, nearest] & self.are_senses[nearest]
        is_assigned = fits & (margins > self.doubtful_margins[nearest]) & (relative_distances < _OUTLIER_DISTANCE)
        is_clear = fits & (margins > _CLEAR_MARGIN) & (relative_distances < _CLEAR_DISTANCE)
        labels = np.where(is_assigned, nearest, UNASSIGNED)
        return Assignment(nearest, labels, np.where(is_clear, nearest, UNASSIGNED), typicality, margins)


def find_senses(
    vectors: FloatArray,
    parts_of_speech: Sequence[str] | None = None,
    are_capitalised: Sequence[bool] | None = None,
    *,
    count: int | None = None,
    seed: int = 0,
    is_sense_tuned: bool,
) -> SenseClusters:
    """Cluster the (uses, width) unit vectors of one word, within each part of speech.

    Args:
        vectors: The vectors.
        parts_of_speech: Each use's part of speech, if they are known.
        are_capitalised: Whether each use has a capital inside its sentence.
        count: The number of clusters. If it is given, plain k-means clusters all parts of speech together.
        seed: The seed of k-means.
        is_sense_tuned: Whether the vectors come from a sense head, whose distances mean the same for every word.
    """
    stride = math.ceil(len(vectors) / _MOST_USES_CLUSTERED)
    use_classes = np.array(parts_of_speech if parts_of_speech and not count else [""] * len(vectors))[::stride]
    capitals = np.array(are_capitalised or [False] * len(vectors))[::stride]
    vectors = vectors[::stride].astype(np.float64)
    scale = 1.0 if is_sense_tuned else _USUAL_SPREAD / max(_spread(vectors), 1e-6)
    fewest_uses = max(FEWEST_USES, round(_SMALLEST_SHARE * len(vectors)))
    members: list[Labels] = []
    cluster_classes = []
    for part_of_speech, rows in _rows_by_part_of_speech(use_classes, fewest_uses):
        labels = _k_means(vectors, count, seed) if count else _cluster(vectors[rows], fewest_uses, scale)
        for label in np.unique(labels):
            members.append(rows[labels == label])
            cluster_classes.append(part_of_speech)

    centres = unit_vectors(np.array([vectors[rows].mean(axis=0) for rows in members]))
    distances = [np.median(1 - vectors[rows] @ centre) for rows, centre in zip(members, centres, strict=True)]
    smallest_distance = _SMALLEST_SPREAD / scale
    are_senses = np.array([bool(count) or not _is_small_name(rows, capitals) for rows in members])
    median_distances = np.maximum(distances, smallest_distance)
    clusters = SenseClusters(centres, median_distances, np.zeros(len(members)), cluster_classes, are_senses)
    margins = clusters.assign(vectors, use_classes.tolist()).margins
    return replace(clusters, doubtful_margins=np.array([_doubtful_margin(margins[rows]) for rows in members]))


def _doubtful_margin(margins: FloatArray) -> float:
    """Return the margin below which a use is unlike its cluster's other uses. A tight cluster is stricter."""
    from scipy.stats import median_abs_deviation

    standard_deviation = median_abs_deviation(margins, scale="normal")
    margin = np.median(margins) - _DEVIATIONS_OF_A_DOUBTFUL_MARGIN * standard_deviation
    return float(np.clip(margin, *_DOUBTFUL_MARGINS))


def _rows_by_part_of_speech(use_classes: NDArray[np.str_], fewest_uses: int) -> list[tuple[str, Labels]]:
    """Group the uses. A part of speech with too few of them gets no cluster."""
    groups = [(name, np.flatnonzero(use_classes == name)) for name in sorted(set(use_classes.tolist()))]
    large_groups = [(name, rows) for name, rows in groups if len(rows) >= fewest_uses]
    return large_groups or [("", np.arange(len(use_classes)))]


def _cluster(vectors: FloatArray, fewest_uses: int, scale: float) -> Labels:
    from scipy.cluster.hierarchy import fcluster, ward

    if len(vectors) < 2 * fewest_uses:
        return np.zeros(len(vectors), np.int64)
    first_count = min(_MOST_FIRST_CLUSTERS, max(2, len(vectors) // _USES_IN_A_FIRST_CLUSTER))
    # The components are taken after the word's mean vector is subtracted.
    labels = fcluster(ward(principal_components(vectors, _COMPONENTS)), first_count, criterion="maxclust")
    labels = _without_small_clusters(vectors, labels, fewest_uses)
    halving_size = max(_FEWEST_USES_THAT_HALVE_A_SEPARATION, _SHARE_THAT_HALVES_A_SEPARATION * len(vectors))
    while len(names := np.unique(labels).tolist()) > 1:
        separation, first, second = min(
            (_separation(vectors[labels == first], vectors[labels == second], scale, halving_size), first, second)
            for first, second in combinations(names, 2)
        )
        if separation >= _LEAST_SEPARATION:
            break
        labels[labels == second] = first
    for _ in range(_REFINEMENTS):
        labels = _nearest_among(vectors, labels, np.unique(labels))
    return labels


def _k_means(vectors: FloatArray, count: int, seed: int) -> Labels:
    from sklearn.cluster import KMeans

    points = principal_components(vectors, _COMPONENTS)
    return KMeans(min(count, distinct_count(points)), n_init=3, random_state=seed).fit_predict(points)


def _without_small_clusters(vectors: FloatArray, labels: Labels, fewest_uses: int) -> Labels:
    """Give the uses of each cluster that is too small to the nearest other cluster, the smallest cluster first."""
    while True:
        names, sizes = np.unique(labels, return_counts=True)
        if len(names) == 1 or sizes.min() >= fewest_uses:
            return labels
        smallest = names[sizes.argmin()]
        labels = np.where(labels == smallest, _nearest_among(vectors, labels, names[names != smallest]), labels)


def _nearest_among(vectors: FloatArray, labels: Labels, names: Labels) -> Labels:
    centres = unit_vectors(np.array([vectors[labels == name].mean(axis=0) for name in names]))
    return names[np.argmax(vectors @ centres.T, axis=1)]


def _separation(first: FloatArray, second: FloatArray, scale: float, halving_size: float) -> float:
    """Return how much further apart uses are across two clusters than within them, over the root of the latter.

    Without the root, loose clusters would be split for their size alone. Dividing by the whole spread would instead
    split tight clusters that differ very little.
    """
    within = scale * (_spread(first) + _spread(second)) / 2
    across = scale * (1 - first.mean(axis=0) @ second.mean(axis=0))
    smaller_size = min(len(first), len(second))
    discount = smaller_size / (smaller_size + halving_size)
    return float(discount * (across - within) / np.sqrt(max(within, _SMALLEST_SPREAD)))


def _spread(vectors: FloatArray) -> float:
    """Return the mean cosine distance between two different ones of some unit vectors."""
    total = vectors.sum(axis=0)
    pair_count = len(vectors) * (len(vectors) - 1)
    return float(1 - (total @ total - len(vectors)) / pair_count) if pair_count else 0.0


def _is_small_name(rows: Labels, are_capitalised: NDArray[np.bool_]) -> bool:
    """Tell whether a small cluster has mostly capitals, in a word that mostly has none."""
    is_small = len(rows) < _SMALLEST_SHARE_OF_A_NAME * len(are_capitalised)
    return bool(is_small and are_capitalised[rows].mean() > 0.5 > are_capitalised.mean())
