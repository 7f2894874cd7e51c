"""The plot for binary tasks: a histogram of a system's scores, and a reliability diagram."""

from typing import TYPE_CHECKING

import numpy as np

from wicexp.io.plotting import COLOURS, GREY, new_figure
from wicexp.results.predictions import SplitPredictions
from wicexp.results.stats import calibration_error, logistic, reliability_bins, wilson_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPTION = (
    "Scores and their reliability. On the right, the items are binned by their predicted probability. "
    "Trustworthy probabilities lie on the diagonal, and a larger dot holds more items. The expected calibration "
    "error is the items' mean distance from the diagonal."
)
_HISTOGRAM_BINS = 40
_SMALLEST_DOT = 3
_DOT_RANGE = 9


def reliability_plots(predictions: SplitPredictions, system_index: int, split: str) -> dict[str, "Figure"]:
    """Draw a histogram of one system's log-odds for each label, beside its reliability diagram."""
    figure, (histogram_axes, diagram_axes) = new_figure(panels=2, height=3.4)
    log_odds = predictions.scores(system_index)
    labels = np.array(predictions.labels)
    is_pair_task = bool(predictions.pairs)
    false_name, true_name = ("different sense", "same sense") if is_pair_task else predictions.names

    edges = np.histogram_bin_edges(log_odds, _HISTOGRAM_BINS).tolist()
    histogram_axes.hist(log_odds[labels], edges, histtype="stepfilled", alpha=0.45, color=COLOURS[0], label=true_name)
    histogram_axes.hist(log_odds[~labels], edges, histtype="stepfilled", alpha=0.45, color=COLOURS[1], label=false_name)
    histogram_axes.axvline(0, color="black", linewidth=1)
    histogram_axes.set(xlabel=f"score, as log-odds of {true_name}", ylabel=f"{split} items")
    histogram_axes.legend()

    probabilities = logistic(log_odds)
    diagram_axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for probability, true_share, size in reliability_bins(probabilities, labels):
        diagram_axes.plot([probability, probability], wilson_interval(true_share, size), color=COLOURS[0], linewidth=1)
        dot_size = _SMALLEST_DOT + _DOT_RANGE * np.sqrt(size / len(labels))
        diagram_axes.plot(probability, true_share, "o", color=COLOURS[0], markersize=dot_size)
    diagram_axes.set(
        xlabel="predicted probability", ylabel=f"frequency of {true_name} on {split}", xlim=(0, 1), ylim=(0, 1)
    )
    diagram_axes.set_title(
        f"expected calibration error {calibration_error(probabilities, labels):.3f}", fontsize="medium"
    )
    return {_CAPTION: figure}
