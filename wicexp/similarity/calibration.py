"""From a score's distance above its threshold to the log-odds of the same sense."""

import numpy as np
from numpy.typing import NDArray

from wicexp.results.stats import logistic

_GENTLEST = 1e-3
_NEWTON_STEPS = 50


def fit_platt_slope(margins: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Platt's scaling without its intercept, so that the probability passes one half just where the verdict turns.

    The slope stays above zero: a score that says nothing gives probabilities close to one half.
    """
    scale = float(np.sqrt(np.mean(margins**2))) or 1.0
    values, trues = margins / scale, int(labels.sum())
    # Platt's softened labels keep the slope finite when a few pairs are all answered rightly.
    targets = np.where(labels, (trues + 1) / (trues + 2), 1 / (len(labels) - trues + 2))
    slope = 0.0
    for _ in range(_NEWTON_STEPS):
        said = logistic(slope * values)
        slope += float((targets - said) @ values / (said * (1 - said) @ values**2 + 1e-12))
    return max(slope, _GENTLEST) / scale
