"""The plot of the tasks whose answer is yes or no: a system's scores, and whether its probabilities come true."""

from typing import TYPE_CHECKING

import numpy as np

from wicexp.io.plotting import COLOURS, GREY, new_figure
from wicexp.results.predictions import SplitPredictions
from wicexp.results.stats import calibration_error, logistic, reliability, wilson_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPTION = (
    "Scores and their reliability. On the right, the items are binned by the probability that they were given. "
    "Trustworthy probabilities lie on the diagonal, and a larger dot holds more items. The expected calibration "
    "error is the items' mean distance from the diagonal."
)
_HISTOGRAM_BINS = 40


def reliability_plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
    """Draw a histogram of one system's log-odds for each label, beside its reliability diagram."""
    figure, (left, right) = new_figure(2, 3.4)
    log_odds = answers.scores(system)
    labels = np.array(answers.labels)
    false_name, true_name = ("different sense", "same sense") if answers.pairs else answers.names

    edges = np.histogram_bin_edges(log_odds, _HISTOGRAM_BINS).tolist()
    left.hist(log_odds[labels], edges, histtype="stepfilled", alpha=0.45, color=COLOURS[0], label=true_name)
    left.hist(log_odds[~labels], edges, histtype="stepfilled", alpha=0.45, color=COLOURS[1], label=false_name)
    left.axvline(0, color="black", linewidth=1)
    left.set(xlabel=f"score, as log-odds of {true_name}", ylabel=f"{split} items")
    left.legend()

    probabilities = logistic(log_odds)
    right.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for probability, true_share, size in reliability(probabilities, labels):
        right.plot([probability, probability], wilson_interval(true_share, size), color=COLOURS[0], linewidth=1)
        dot_size = 3 + 9 * (size / len(labels)) ** 0.5
        right.plot(probability, true_share, "o", color=COLOURS[0], markersize=dot_size)
    right.set(xlabel="probability given", ylabel=f"share that is {true_name}, on {split}", xlim=(0, 1), ylim=(0, 1))
    right.set_title(f"expected calibration error {calibration_error(probabilities, labels):.3f}", fontsize="medium")
    return {_CAPTION: figure}
