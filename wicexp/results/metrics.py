"""A task's main metric, and its values on bootstrap samples, from which intervals and paired tests follow."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wicexp.components import registry
from wicexp.errors import WicexpError

RESAMPLES = 1000
"""The number of bootstrap samples."""
_LOWER_IS_BETTER = ("perplexity", "loss", "error")
"""An unregistered metric is taken to be better when lower if its name has one of these endings."""

Labels = Sequence[object] | NDArray[np.generic]
"""One label for each item: a boolean, a rating, or anything else that the metric's function takes."""


@dataclass(frozen=True)
class Metric:
    """A task's main metric, which its intervals, paired tests, tables and plots follow.

    Attributes:
        name: The name in records, as in "test/spearman".
        function: Gives one number from two (items,) arrays: one system's scores, and the labels. If the function
            has a parameter `groups`, it also gets an (items,) array of integers that number each item's group in
            `Items.groups`. A group that a bootstrap sample draws twice has two numbers. A task that computes its
            metrics itself needs no function.
        higher_is_better: The direction in which a system is selected on dev.
        in_percent: Whether tables show it as a percentage. It is always stored as a share.
    """

    name: str
    function: Callable[..., float] | None = None
    higher_is_better: bool = True
    in_percent: bool = False

    def __repr__(self) -> str:
        return f"Metric({self.name!r}, higher_is_better={self.higher_is_better}, in_percent={self.in_percent})"

    @classmethod
    def of(cls, metric: "Metric | str") -> "Metric":
        """Return the metric that a task names.

        Args:
            metric: A metric, a registered name, or `py:module.name`.

        Returns:
            The metric. An unregistered name gives a metric without a function.
        """
        if isinstance(metric, Metric):
            return metric
        if metric.startswith(registry.PYTHON):
            definition = registry.import_component(metric, metric)
        elif registry.is_registered("metrics", metric):
            definition = registry.find("metrics", metric)
        else:
            return cls(metric, higher_is_better=not metric.endswith(_LOWER_IS_BETTER))
        if isinstance(definition, Metric):
            return definition
        function_name = metric.rpartition(".")[2]
        return cls(function_name, definition)

    def value(self, scores: ArrayLike, labels: Labels, groups: Sequence[str] = ()) -> float:
        """Measure one system on all the items.

        Args:
            scores: The system's score for each item.
            labels: Each item's label.
            groups: Each item's group. Only a function that has the parameter `groups` needs them.

        Returns:
            The function's value, checked to be one finite number.
        """
        function = self._checked_function()
        if not _takes_groups(function):
            value = function(np.asarray(scores), np.asarray(labels))
        elif len(groups) > 0:
            value = function(np.asarray(scores), np.asarray(labels), groups=_ranks(groups))
        else:
            raise WicexpError(f"The metric {self.name} takes groups, so the task must give Items(labels, groups=...).")
        if np.ndim(value) or not math.isfinite(value):
            raise WicexpError(f"The metric {self.name} returned {value!r:.40}, where one finite number is needed.")
        return float(value)

    def resampled(self, scores: ArrayLike, labels: Labels, groups: Sequence[str] = ()) -> list[float]:
        """Measure one system on bootstrap samples of the items.

        Every system gets the same samples of the same items, so these values can be paired between runs.

        Args:
            scores: The system's score for each item.
            labels: Each item's label.
            groups: Each item's group. Whole groups are then drawn, unless there is only one, which would give an
                interval of no width.

        Returns:
            One value for each sample, to six digits. A sample on which the metric is undefined gets the value on all
            the items.
        """
        value_on_all = self.value(scores, labels, groups)
        values = _values_on_samples(self._checked_function(), np.asarray(scores), np.asarray(labels), groups)
        finite_values = [value if math.isfinite(value) else value_on_all for value in values]
        return [float(f"{value:.6g}") for value in finite_values]

    def _checked_function(self) -> Callable[..., float]:
        if self.function is None:
            raise WicexpError(f"The metric {self.name} has no function. Give Metric({self.name!r}, function).")
        return self.function


def _values_on_samples(
    function: Callable[..., float], scores: NDArray[np.generic], labels: NDArray[np.generic], groups: Sequence[str]
) -> list[float]:
    """Return the function's value on each bootstrap sample. Values that are not finite are kept."""
    draws_groups = len(set(groups)) > 1
    # The unit is what a sample draws: a group, or else an item.
    units = _ranks(groups) if draws_groups else np.arange(len(scores))
    if function is spearman:  # Ranking once is many times as fast as ranking each sample.
        score_ranks = _ranks(scores)
        label_ranks = _ranks(labels)
        return [_weighted_spearman(score_ranks, label_ranks, counts) for counts in _bootstrap_counts(units)]
    if function in (f1, mean_score):  # These ignore the labels, and copying strings is slow.
        labels = np.zeros(len(scores))

    takes_groups = _takes_groups(function)
    values = []
    for counts in _bootstrap_counts(units):
        rows = np.repeat(np.arange(len(scores)), counts)
        if not takes_groups:
            value = function(scores[rows], labels[rows])
        elif draws_groups:
            value = function(scores[rows], labels[rows], groups=_number_drawn_groups(units, counts))
        else:
            value = function(scores[rows], labels[rows], groups=np.zeros(len(rows), np.int64))
        values.append(float(value))
    return values


def _takes_groups(function: Callable[..., float]) -> bool:
    """Return whether a metric's function has a parameter `groups` whose default is None or missing."""
    try:
        parameter = inspect.signature(function).parameters.get("groups")
    except ValueError:  # Some compiled functions have no signature.
        return False
    if parameter is None:
        return False
    return parameter.default is parameter.empty or parameter.default is None


def _ranks(values: Labels) -> NDArray[np.int64]:
    """Return each value's index among the sorted distinct values."""
    _, ranks = np.unique(np.asarray(values), return_inverse=True)
    return ranks


def _bootstrap_counts(units: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """Yield how often each item is in each bootstrap sample. Items with one number in `units` are drawn together."""
    unit_count = int(units.max()) + 1
    random = np.random.RandomState(0)  # Unlike the newer generators, it draws the same in every NumPy version.
    for _ in range(RESAMPLES):
        drawn = random.randint(unit_count, size=unit_count)
        yield np.bincount(drawn, minlength=unit_count)[units]


def _number_drawn_groups(groups: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number the groups of a sample in which each item is repeated `counts` times. Each copy gets a new number."""
    first_rows = np.cumsum(counts) - counts
    copy_numbers = np.arange(counts.sum()) - np.repeat(first_rows, counts)
    group_count = groups.max() + 1
    return copy_numbers * group_count + np.repeat(groups, counts)


def _weighted_spearman(
    score_ranks: NDArray[np.int64], label_ranks: NDArray[np.int64], counts: NDArray[np.int64]
) -> float:
    """Return Spearman's correlation on a sample that has each item `counts` times."""
    first = _centred_ranks(score_ranks, counts)
    second = _centred_ranks(label_ranks, counts)
    spread = float((counts * first * first).sum() * (counts * second * second).sum()) ** 0.5
    if not spread:
        return 0.0
    return float((counts * first * second).sum()) / spread


def _centred_ranks(ranks: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each item's rank in the sample, less the mean rank. Items that tie share the mean of their ranks."""
    tie_sizes = np.bincount(ranks, counts)
    centred = np.cumsum(tie_sizes) - (tie_sizes + counts.sum()) / 2
    return centred[ranks]


def accuracy(log_odds: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the share of right answers, where a score above zero answers yes."""
    return float(np.mean((log_odds > 0) == labels))


def spearman(scores: NDArray[np.float64], ratings: NDArray[np.float64]) -> float:
    """Return Spearman's correlation, or zero where either side is constant."""
    from scipy.stats import rankdata  # SciPy is slow to import.

    if np.ptp(scores) == 0 or np.ptp(ratings) == 0:
        return 0.0
    return float(np.corrcoef(rankdata(scores), rankdata(ratings))[0, 1])


def f1(scores: NDArray[np.float64], labels: Labels) -> float:
    """Return F1 as the standard WSD scorer computes it.

    An item's score is the share of its answers that are correct, from 0 to 1, or -1 if the item has no answer.
    """
    answered = (scores >= 0).sum()
    return float(2 * scores.clip(min=0).sum() / (answered + len(scores)))


def mean_score(scores: NDArray[np.float64], labels: Labels) -> float:
    """Return the mean score, for a task whose score for an item is already that item's value of the metric."""
    return float(np.mean(scores))


ACCURACY = Metric("accuracy", accuracy, in_percent=True)
SPEARMAN = Metric("spearman", spearman)
F1 = Metric("f1", f1, in_percent=True)
GAP = Metric("gap", mean_score, in_percent=True)
