"""Fit similarities on a benchmark's training pairs, and score its other splits with them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.results import C_CURVE
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.folds import lemma_folds

Margins = dict[str, NDArray[np.float64]]
"""For each split, the scores less the threshold. Under "cv", those of train, each from the fit that left it out."""
Fitting = Callable[[NDArray[Any], NDArray[np.bool_]], Similarity]
SplitVectors = dict[str, NDArray[Any]]


@dataclass
class System:
    params: dict[str, Any]
    margins: Margins
    similarity: Similarity | None = None
    tried: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, similarity: Similarity, margins: Margins) -> "System":
        return cls({"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}, margins, similarity)


class Fitter:
    def __init__(self, benchmark: Benchmark, folds: int) -> None:
        self._benchmark, self._count = benchmark, folds
        self.labels = {name: np.array(split.labels) for name, split in benchmark.splits.items() if split.labels}

    def fit(self, fit: Fitting, vectors: SplitVectors, cross_validates: bool = False) -> System:
        """Where dev is train again, its margins are the cross-validated ones."""
        train, labels = vectors["train"], self.labels["train"]
        similarity = fit(train, labels)
        margins = {name: similarity.margins(split) for name, split in vectors.items()}
        if self._benchmark.folds or (cross_validates and self._folds.any()):
            held_out = margins["dev" if self._benchmark.folds else "cv"] = np.empty(len(labels))
            for is_held in (self._folds == fold for fold in np.unique(self._folds)):
                held_out[is_held] = fit(train[~is_held], labels[~is_held]).margins(train[is_held])
        return System.of(similarity, margins)

    def dev_accuracy(self, system: System) -> float:
        return float(np.mean((system.margins["dev"] > 0) == self.labels["dev"]))

    def most_accurate(self, tried: dict[float, System]) -> System:
        return self._with_curve(max(tried.values(), key=self.dev_accuracy), tried)

    def likeliest(self, tried: dict[float, System]) -> System:
        """By the log loss on dev and under cross-validation alike, which is far steadier than dev's accuracy."""

        def loss(system: System) -> float:
            labels = {"dev": self.labels["dev"], "cv": self.labels["train"]}
            scored = ((system.margins[name], truths) for name, truths in labels.items() if name in system.margins)
            return sum(np.logaddexp(0, np.where(truths, -margins, margins)).mean() for margins, truths in scored)

        return self._with_curve(min(tried.values(), key=loss), tried)

    def _with_curve(self, winner: System, tried: dict[float, System]) -> System:
        return replace(winner, tried={f"{C_CURVE}{C:g}": self.dev_accuracy(system) for C, system in tried.items()})

    @cached_property
    def _folds(self) -> NDArray[np.int64]:
        """All zero if train is too small to divide, or the encoder may have been tuned on it."""
        train = self._benchmark.splits["train"]
        rarer = min(Counter(train.labels).values())
        can_divide = rarer > 2 and not self._benchmark.is_for_tuning
        return np.array(self._benchmark.folds or (lemma_folds(train, min(self._count, rarer)) if can_divide else [0]))
