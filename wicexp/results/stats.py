"""Intervals, paired tests and calibration error."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Z = NormalDist().inv_cdf(0.975)
CALIBRATION_BINS = 10


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    """The 95% interval of a share of n trials."""
    middle = (share * n + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * math.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    return max(0.0, middle - reach), min(1.0, middle + reach)


def paired_test(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> tuple[float, float, float, float]:
    """Compare two systems' (seeds, items) right answers: the gain in accuracy, its 95% interval, and a two-sided p.

    The test is the exact sign-flip test on each item's mean over seeds. With one seed a side, that is McNemar's.
    """
    unit = math.lcm(len(first), len(second))
    gains = first.sum(0) * (unit // len(first)) - second.sum(0) * (unit // len(second))
    mean = float(gains.mean()) / unit
    reach = _Z * float(gains.std(ddof=1)) / unit / math.sqrt(len(gains)) if len(gains) > 1 else 1.0
    return mean, mean - reach, mean + reach, _sign_flip_p(gains)


def bootstrap_interval(resampled: Sequence[float] | NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def paired_bootstrap(first: NDArray[np.float64], second: NDArray[np.float64]) -> tuple[float, float, float]:
    """Compare two systems' (seeds, resamples) values of a metric: the gap's 95% interval, and a two-sided p."""
    gaps = first.mean(0) - second.mean(0)
    rarer_sign = min(int((gaps <= 0).sum()), int((gaps >= 0).sum()))
    return *bootstrap_interval(gaps), min(1.0, 2 * (rarer_sign + 1) / (len(gaps) + 1))


def _sign_flip_p(gains: NDArray[np.int64]) -> float:
    sizes = np.abs(gains[gains != 0])
    # probabilities[k] is the chance that the sizes which come up positive sum to k. Only the lower tail is needed.
    probabilities = np.zeros(min(gains[gains > 0].sum(), -gains[gains < 0].sum()) + 1)
    probabilities[0] = 1
    for size in sizes.tolist():
        probabilities[size:] += probabilities[:-size].copy()
        probabilities /= 2
    return min(1.0, 2 * float(probabilities.sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them all stays at the stated level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def reliability(probabilities: NDArray[Any], labels: NDArray[np.bool_]) -> list[tuple[float, float, int]]:
    """For each equally wide bin that holds anything: its mean probability, its share of true labels, and its size."""
    bins = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    members = (bins == number for number in np.unique(bins))
    return [
        (float(probabilities[in_bin].mean()), float(labels[in_bin].mean()), int(in_bin.sum())) for in_bin in members
    ]


def calibration_error(probabilities: NDArray[Any], labels: NDArray[np.bool_]) -> float:
    return sum(abs(said - seen) * size for said, seen, size in reliability(probabilities, labels)) / len(labels)


def logistic(log_odds: NDArray[Any]) -> NDArray[np.float64]:
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds, np.float64) / 2)
