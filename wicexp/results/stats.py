"""Intervals, paired tests and calibration error."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = NormalDist().inv_cdf(0.975)
"""The half-width of a 95% interval, in standard errors."""
CALIBRATION_BINS = 10


class PairedTest(NamedTuple):
    """The gain in accuracy of one system over another, with the ends of its 95% interval and a two-sided p-value."""

    gain: float
    low: float
    high: float
    p_value: float


class PairedBootstrap(NamedTuple):
    """The ends of the 95% interval of one system's gain over another, and a two-sided p-value."""

    low: float
    high: float
    p_value: float


class ReliabilityBin(NamedTuple):
    """A bin of items with similar probabilities: the mean probability, the share of true labels, and the count."""

    probability: float
    true_share: float
    size: int


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    """Return the low and high ends of the 95% Wilson interval of a share of n trials."""
    middle = (share * n + _Z**2 / 2) / (n + _Z**2)
    half_width = _Z * math.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    return max(0.0, middle - half_width), min(1.0, middle + half_width)


def paired_test(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> PairedTest:
    """Compare two systems by whether each of their seeds answered each item rightly. Both are (seeds, items).

    The test is the exact sign-flip test on each item's mean over seeds. With one seed a side, that is McNemar's.
    """
    # The exact test needs whole numbers, so each item's gain is counted in parts of this common denominator.
    denominator = math.lcm(len(first), len(second))
    gains = first.sum(0) * (denominator // len(first)) - second.sum(0) * (denominator // len(second))
    mean_gain = float(gains.mean()) / denominator
    half_width = 1.0  # One item gives no standard deviation.
    if len(gains) > 1:
        half_width = _Z * float(gains.std(ddof=1)) / denominator / math.sqrt(len(gains))
    return PairedTest(mean_gain, mean_gain - half_width, mean_gain + half_width, _sign_flip_p_value(gains))


def _sign_flip_p_value(gains: NDArray[np.int64]) -> float:
    """Return the exact two-sided p-value of the gains' sum, if each gain is equally likely to have either sign."""
    sizes = np.abs(gains[gains != 0])
    smaller_sum = min(gains[gains > 0].sum(), -gains[gains < 0].sum())
    # With random signs, the positive sizes sum to k with probabilities[k]. Only the lower tail is needed.
    probabilities = np.zeros(smaller_sum + 1)
    probabilities[0] = 1
    for size in sizes.tolist():
        probabilities[size:] += probabilities[:-size].copy()
        probabilities /= 2
    return min(1.0, 2 * float(probabilities.sum()))


def bootstrap_interval(resampled: Sequence[float] | NDArray[np.float64]) -> tuple[float, float]:
    """Return the low and high ends of the 95% percentile interval, from a metric's values on bootstrap samples."""
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def paired_bootstrap(first: NDArray[np.float64], second: NDArray[np.float64]) -> PairedBootstrap:
    """Compare two systems by their values of a metric on the same bootstrap samples. Both are (seeds, samples)."""
    gains = first.mean(0) - second.mean(0)
    low, high = bootstrap_interval(gains)
    rarer_sign_count = min(int((gains <= 0).sum()), int((gains >= 0).sum()))
    p_value = min(1.0, 2 * (rarer_sign_count + 1) / (len(gains) + 1))
    return PairedBootstrap(low, high, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, so that the risk of any false finding among them stays at the stated level."""
    order = np.argsort(p_values, kind="stable")
    tests_remaining = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * tests_remaining)
    return np.minimum(adjusted, 1).tolist()


def reliability_bins(probabilities: NDArray[np.float64], labels: NDArray[np.bool_]) -> list[ReliabilityBin]:
    """Sort the items into equally wide bins of probability, and describe each bin that holds any."""
    bin_of_item = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    bins = []
    for number in np.unique(bin_of_item):
        is_inside = bin_of_item == number
        probability = float(probabilities[is_inside].mean())
        true_share = float(labels[is_inside].mean())
        bins.append(ReliabilityBin(probability, true_share, int(is_inside.sum())))
    return bins


def calibration_error(probabilities: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the expected calibration error: the items' mean gap between their bin's probability and true share."""
    bins = reliability_bins(probabilities, labels)
    return sum(abs(probability - true_share) * size for probability, true_share, size in bins) / len(labels)


def logistic(log_odds: ArrayLike) -> NDArray[np.float64]:
    """Turn log-odds into probabilities, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds, np.float64) / 2)
