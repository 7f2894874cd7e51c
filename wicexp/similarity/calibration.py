"""Calibration, which turns a score's distance above its threshold into the log-odds of the same sense."""

import numpy as np
from numpy.typing import NDArray

from wicexp.results.stats import logistic

_SMALLEST_SLOPE = 1e-3
_NEWTON_STEPS = 50
_EPSILON = 1e-12


def fit_platt_slope(margins: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Fit Platt scaling without its intercept, so that the probability passes one half exactly at the threshold.

    The slope stays above zero: an uninformative score gives probabilities close to one half.
    """
    scale = float(np.sqrt(np.mean(margins**2))) or 1.0
    scaled_margins = margins / scale
    positives = int(labels.sum())
    negatives = len(labels) - positives
    # Platt's smoothed labels keep the slope finite when a few pairs are all predicted correctly.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    slope = 0.0
    for _ in range(_NEWTON_STEPS):
        probabilities = logistic(slope * scaled_margins)
        gradient = (targets - probabilities) @ scaled_margins
        curvature = (probabilities * (1 - probabilities)) @ scaled_margins**2
        slope += float(gradient / (curvature + _EPSILON))
    return max(slope, _SMALLEST_SLOPE) / scale
