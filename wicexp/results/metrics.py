"""A task's main metric, and its value on resampled items, from which intervals and paired tests follow."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.components import registry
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
        found = registry.import_component(metric, metric) if is_path else registry.find("metrics", metric)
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
        draws, items = _times_drawn(len(scores), groups), np.arange(len(scores))
        if self.function is spearman:  # Sorting once is many times as fast as sorting each sample.
            ties = [np.unique(values, return_inverse=True)[1] for values in (all_scores, all_labels)]
            values = [_weighted_spearman(ties, times) for times in draws]
        else:
            samples = (np.repeat(items, times) for times in draws)
            all_labels = all_labels if self.function not in (f1, mean_score) else items  # Copying names is slow.
            values = [float(self.function(all_scores[rows], all_labels[rows])) for rows in samples]
        return [float(f"{value if math.isfinite(value) else whole:.6g}") for value in values]


def _times_drawn(items: int, groups: Sequence[str]) -> Iterator[NDArray[np.int64]]:
    group_of = np.unique(groups, return_inverse=True)[1] if groups else np.arange(items)
    count = int(group_of.max()) + 1
    random = np.random.RandomState(0)  # Unlike NumPy's newer generators, it never changes.
    for _ in range(RESAMPLES):
        yield np.bincount(random.randint(count, size=count), minlength=count)[group_of]


def _weighted_spearman(ties: list[NDArray[np.int64]], times: NDArray[np.int64]) -> float:
    """`ties` has, for both sides, the place of each item's value among the distinct ones."""
    sizes = [np.bincount(places, times) for places in ties]
    first, second = (
        (np.cumsum(size) - (size + times.sum()) / 2)[places] for size, places in zip(sizes, ties, strict=True)
    )
    spread = float((times * first * first).sum() * (times * second * second).sum()) ** 0.5
    return float((times * first * second).sum()) / spread if spread else 0.0


def accuracy(log_odds: NDArray[Any], labels: NDArray[Any]) -> float:
    """A score above zero answers yes."""
    return float(np.mean((log_odds > 0) == labels))


def spearman(scores: NDArray[Any], ratings: NDArray[Any]) -> float:
    """Zero where either side is constant."""
    from scipy.stats import rankdata

    if not (np.ptp(scores) and np.ptp(ratings)):
        return 0.0
    return float(np.corrcoef(rankdata(scores), rankdata(ratings))[0, 1])


def f1(credits: NDArray[Any], labels: NDArray[Any]) -> float:
    """As the standard scorer of disambiguation has it. An item's credit is from 0 to 1, or -1 without an answer."""
    return float(2 * credits.clip(0).sum() / ((credits >= 0).sum() + len(credits)))


def mean_score(scores: NDArray[Any], labels: NDArray[Any]) -> float:
    return float(np.mean(scores))


F1, GAP = Metric("f1", f1, in_percent=True), Metric("gap", mean_score, in_percent=True)
ACCURACY = Metric("accuracy", accuracy, in_percent=True)
SPEARMAN = Metric("spearman", spearman)
