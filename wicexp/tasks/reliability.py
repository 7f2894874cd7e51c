"""The plot of the tasks whose answer is yes or no: how a system's scores fall, and whether they come true."""

from typing import Any

import numpy as np

from wicexp.io.plotting import COLOURS, GREY, new_figure
from wicexp.results.predictions import SplitPredictions
from wicexp.results.stats import calibration_error, logistic, reliability, wilson_interval

_CAPTION = (
    "Scores and their reliability. On the right, the items are binned by the probability that they were given. "
    "Trustworthy probabilities lie on the diagonal, and a larger dot holds more items. The expected calibration "
    "error is the items' mean distance from the diagonal."
)


def reliability_plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
    figure, (left, right) = new_figure(2, 3.4)
    log_odds, labels = np.array(answers.log_odds[system]), np.array(answers.labels)
    edges = np.histogram_bin_edges(log_odds, 40)
    names = ("same sense", "different sense") if answers.pairs else answers.names[::-1]
    for has_label, name, colour in zip((labels, ~labels), names, COLOURS, strict=False):
        left.hist(log_odds[has_label], edges, histtype="stepfilled", alpha=0.45, color=colour, label=name)
    left.axvline(0, color="black", linewidth=1)
    left.set(xlabel=f"score, as log-odds of {names[0]}", ylabel=f"{split} items")
    left.legend()
    right.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for said, seen, size in reliability(logistic(log_odds), labels):
        right.plot([said, said], wilson_interval(seen, size), color=COLOURS[0], linewidth=1)
        right.plot(said, seen, "o", color=COLOURS[0], markersize=3 + 9 * (size / len(labels)) ** 0.5)
    title = f"expected calibration error {calibration_error(logistic(log_odds), labels):.3f}"
    right.set(xlabel="probability given", ylabel=f"share that is {names[0]}, on {split}", xlim=(0, 1), ylim=(0, 1))
    right.set_title(title, fontsize="medium")
    return {_CAPTION: figure}
