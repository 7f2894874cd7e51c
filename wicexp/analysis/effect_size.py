"""How far a word's uses differ between the two sides of a split, with an interval."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.similarity.fitted import FloatArray
from wicexp.similarity.neighbours import neighbour_distance

_MOST_GROUPS = 20


class EffectSize(NamedTuple):
    """The `neighbour_distance`, the ends of its 95% interval, and its one-sided 95% bound. None of them is below 0."""

    value: float
    low: float
    high: float
    lower_bound: float


def effect_size(vectors: FloatArray, is_later: NDArray[np.bool_], documents: NDArray[np.int64]) -> EffectSize:
    """Measure the distance, and get its interval from a jackknife that leaves out one group of documents at a time.

    `documents` numbers each use's document, from 0 and in random order.
    """
    from scipy.stats import t

    value = neighbour_distance(vectors, is_later, documents)
    group_count = min(_MOST_GROUPS, int(documents.max()) + 1)
    values_without_a_group = []
    for group in range(group_count):
        is_kept = documents % group_count != group
        values_without_a_group.append(neighbour_distance(vectors[is_kept], is_later[is_kept], documents[is_kept]))
    standard_error = np.sqrt((group_count - 1) * np.var(values_without_a_group))
    margin, one_sided_margin = t.ppf([0.975, 0.95], group_count - 1) * standard_error
    figures = [value, value - margin, value + margin, value - one_sided_margin]
    return EffectSize(*(max(0.0, float(figure)) for figure in figures))


def numbered_by_appearance(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number the distinct values from 0, in the order in which they first occur."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()], np.int64)
