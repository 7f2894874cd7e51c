"""What each system said about each item: the ground for paired tests, slices and lists of mistakes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.text.uses import Pair, Use

FORMAT = 1


@dataclass
class Answers:
    """One split's. The systems are in the order of the task's records."""

    labels: list[bool] | None
    log_odds: list[list[float]]
    """For each system and item. Above zero, the answer is true."""
    pairs: list[Pair] = field(default_factory=list)
    slices: dict[str, list[str]] = field(default_factory=dict)
    """For each way to divide the items, each item's part."""
    ids: list[str] = field(default_factory=list)
    """Where the file has its own."""
    openings: list[str] = field(default_factory=list)
    """Where the items are texts, how each begins."""
    names: list[str] = field(default_factory=lambda: ["false", "true"])

    def right(self, system: int) -> NDArray[np.bool_]:
        return (np.array(self.log_odds[system]) > 0) == np.array(self.labels)


Predictions = dict[str, Answers]
"""By split."""


def rounded(log_odds: NDArray[np.float64]) -> list[float]:
    """Short to store, and never across zero."""
    return [float(f"{value:.5g}") for value in log_odds.tolist()]


def save_predictions(path: Path, predictions: Predictions) -> None:
    write_json(path, FORMAT, {"splits": {name: vars(answers) for name, answers in predictions.items()}}, indent=None)


def load_predictions(path: Path) -> Predictions:
    try:
        predictions = {name: Answers(**content) for name, content in read_json(path, FORMAT)["splits"].items()}
        for answers in predictions.values():
            answers.pairs = [
                Pair(lemma, part, (Use(tuple(first[0]), first[1]), Use(tuple(second[0]), second[1])))
                for lemma, part, (first, second) in answers.pairs
            ]
    except (KeyError, TypeError, ValueError) as error:
        raise WicexpError(f"{path} is damaged. Score the model again, in a new run_dir.") from error
    return predictions
