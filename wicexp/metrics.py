"""A task's main metric, and its value on resampled items, from which intervals and paired tests follow."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp import registry
from wicexp.errors import WicexpError

RESAMPLES = 1000


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[[NDArray[Any], NDArray[Any]], float] | None = None
    """Takes one system's scores and the items' labels. A task that works out its own figures needs none."""
    higher_is_better: bool = True
    in_percent: bool = False
    """Whether tables show it as a percentage. It is stored as a share."""

    @classmethod
    def of(cls, metric: "Metric | str") -> "Metric":
        """A name that is not registered gives a metric without a function."""
        if isinstance(metric, Metric):
            return metric
        is_path = metric.startswith(registry.PYTHON)
        if not is_path and not registry.is_registered("metrics", metric):
            return cls(metric, higher_is_better=not metric.endswith(("perplexity", "loss", "error")))
        found = registry.import_part(metric, metric) if is_path else registry.find("metrics", metric)
        return found if isinstance(found, Metric) else cls(metric.rpartition(".")[2], found)

    def value(self, scores: Sequence[Any] | NDArray[Any], labels: Sequence[Any] | NDArray[Any]) -> float:
        if self.function is None:
            raise WicexpError(f"The metric {self.name} has no function. Give Metric({self.name!r}, function).")
        value = self.function(np.asarray(scores), np.asarray(labels))
        if np.ndim(value) or not math.isfinite(value):
            raise WicexpError(f"The metric {self.name} returned {value!r:.40}, where one finite number is needed.")
        return float(value)

    def resampled(self, scores: Sequence[Any], labels: Sequence[Any], groups: Sequence[str] = ()) -> list[float]:
        """Its value on bootstrap samples of the items, or of whole groups of them.

        Every system gets the same samples of the same items, so these values can be paired between runs.
        """
        whole, all_scores, all_labels = self.value(scores, labels), np.asarray(scores), np.asarray(labels)
        assert self.function
        values = [float(self.function(all_scores[rows], all_labels[rows])) for rows in _samples(len(scores), groups)]
        return [float(f"{value if math.isfinite(value) else whole:.6g}") for value in values]


def _samples(items: int, groups: Sequence[str]) -> Iterator[NDArray[np.int64]]:
    group_of = np.unique(groups, return_inverse=True)[1] if groups else np.arange(items)
    count = int(group_of.max()) + 1
    random = np.random.RandomState(0)  # Unlike NumPy's newer generators, it never changes.
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(random.randint(count, size=count), minlength=count)
        yield np.repeat(np.arange(items), times_drawn[group_of])


def accuracy(log_odds: NDArray[Any], labels: NDArray[Any]) -> float:
    """A score above zero answers yes."""
    return float(np.mean((log_odds > 0) == labels))


def spearman(scores: NDArray[Any], ratings: NDArray[Any]) -> float:
    """Zero where either side is constant."""
    from scipy.stats import rankdata

    if not (np.ptp(scores) and np.ptp(ratings)):
        return 0.0
    return float(np.corrcoef(rankdata(scores), rankdata(ratings))[0, 1])


ACCURACY = Metric("accuracy", accuracy, in_percent=True)
SPEARMAN = Metric("spearman", spearman)
