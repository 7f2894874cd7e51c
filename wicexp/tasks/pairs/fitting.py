"""Fit similarities on a benchmark's training pairs, and score its other splits with them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.results.records import C_CURVE
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.folds import lemma_folds, shuffled_places, without_chance_majority

Margins = dict[str, NDArray[np.float64]]
"""For each split, the scores less the threshold. Under "cv", those of train, each from the fit that left it out."""
Fitting = Callable[[NDArray[Any], NDArray[np.bool_]], Similarity]
SplitVectors = dict[str, NDArray[Any]]
Rows = NDArray[np.bool_]
Merit = Callable[[NDArray[np.float64], NDArray[np.bool_]], float]
"""From margins and their labels to a figure that is higher for a better system."""


class OuterFold(NamedTuple):
    """A system's part in one fold of nested cross-validation."""

    inner_margins: NDArray[np.float64]
    """Used to select a system: the dev pairs outside the fold, from fits that saw neither that pair nor the fold."""
    margins: NDArray[np.float64]
    """Used for the reported accuracy: the fold's own pairs."""


@dataclass
class System:
    params: dict[str, Any]
    margins: Margins
    similarity: Similarity | None = None
    tried: dict[str, float] = field(default_factory=dict)
    outer_folds: list[OuterFold] = field(default_factory=list)
    """Only where dev both selects and reports."""

    @classmethod
    def of(cls, similarity: Similarity, margins: Margins) -> "System":
        return cls({"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}, margins, similarity)


def accuracy(margins: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    return float(np.mean((margins > 0) == labels))


def log_likelihood(margins: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    return -float(np.logaddexp(0, np.where(labels, -margins, margins)).mean())


class Fitter:
    def __init__(self, benchmark: Benchmark, folds: int) -> None:
        self._benchmark, self._count = benchmark, folds
        self.labels = {name: np.array(split.labels) for name, split in benchmark.splits.items() if split.labels}
        selection_folds = np.array(benchmark.selection_folds or [])
        self._outer_rows: list[Rows] = [selection_folds == fold for fold in np.unique(selection_folds)]

    def fit(self, fit: Fitting, vectors: SplitVectors, *, cross_validates: bool = False) -> System:
        """Where dev is train again, its margins are the cross-validated ones."""
        similarity = fit(vectors["train"], self.labels["train"])
        margins = {name: similarity.margins(split) for name, split in vectors.items()}
        fits = _PartialFits(fit, vectors["train"], self.labels["train"], self._languages("train"))
        every_row = np.ones(len(vectors["train"]), bool)
        if self._has_a_fit_for_each_language:
            margins = {name: fits.margins(every_row, split, self._languages(name)) for name, split in vectors.items()}
        if self._benchmark.folds:
            margins["dev"] = fits.cross_validated(every_row, self._folds, self._evened)
        elif cross_validates and self._folds.any():
            margins["cv"] = fits.cross_validated(every_row, self._folds)
        outer_folds = [
            OuterFold(self._inner_margins(fits, margins["dev"], fold), margins["dev"][rows])
            for fold, rows in enumerate(self._outer_rows)
        ]
        return replace(System.of(similarity, margins), outer_folds=outer_folds)

    def dev_accuracy(self, system: System) -> float:
        return accuracy(system.margins["dev"], self.labels["dev"])

    def most_accurate(self, tried: dict[float, System]) -> System:
        """Select C by accuracy on dev."""
        return self._selected(max(tried.values(), key=self.dev_accuracy), tried, accuracy)

    def likeliest(self, tried: dict[float, System]) -> System:
        """Select C by the log loss on dev and under cross-validation, which is far steadier than dev's accuracy."""

        def merit(system: System) -> float:
            labels = {"dev": self.labels["dev"], "cv": self.labels["train"]}
            return sum(log_likelihood(system.margins[name], labels[name]) for name in labels if name in system.margins)

        return self._selected(max(tried.values(), key=merit), tried, log_likelihood)

    def select_in_each_fold(self, systems: Sequence[System], merit: Merit = accuracy) -> list[OuterFold]:
        """For each outer fold, select the system with the best inner score, and give its margins for that fold."""
        selected = []
        for fold, rows in enumerate(self._outer_rows):
            candidates = [system.outer_folds[fold] for system in systems]
            merits = [merit(candidate.inner_margins, self.labels["dev"][~rows]) for candidate in candidates]
            selected.append(candidates[int(np.argmax(merits))])
        return selected

    def selection_accuracies(self, system: System) -> list[float]:
        """For each outer fold, the system's accuracy outside it."""
        parts = zip(system.outer_folds, self._outer_rows, strict=True)
        return [accuracy(part.inner_margins, self.labels["dev"][~rows]) for part, rows in parts]

    def reported_margins(self, system: System) -> Margins:
        """Under nested cross-validation, no label of a dev pair had a part in any choice behind its margin."""
        dev = system.margins["dev"].copy()
        for part, rows in zip(system.outer_folds, self._outer_rows, strict=False):
            dev[rows] = part.margins
        return system.margins | {"dev": dev}

    def _selected(self, winner: System, tried: dict[float, System], merit: Merit) -> System:
        curve = {f"{C_CURVE}{C:g}": self.dev_accuracy(system) for C, system in tried.items()}
        return replace(winner, tried=curve, outer_folds=self.select_in_each_fold(list(tried.values()), merit))

    def _inner_margins(self, fits: "_PartialFits", dev_margins: NDArray[np.float64], fold: int) -> NDArray[np.float64]:
        outside = ~self._outer_rows[fold]
        if not self._benchmark.folds:  # Dev is a split of its own, which no fit has seen.
            return dev_margins[outside]
        return fits.cross_validated(outside, self._inner_folds[fold], self._evened)

    def _evened(self, rows: Rows) -> Rows:
        """The training rows for a fit whose held-out accuracy is reported, without any language's chance majority."""
        languages, kept = self._languages("train"), np.zeros(len(rows), bool)
        for language in np.unique(languages):
            kept |= without_chance_majority(self.labels["train"], rows & (languages == language), self._places)
        return kept

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """They decide which pairs of a chance majority are left out."""
        return shuffled_places(self._benchmark.splits["train"])

    @property
    def _has_a_fit_for_each_language(self) -> bool:
        """Without a training split, each language has its own threshold, as when it is scored alone."""
        return bool(self._benchmark.folds and self._benchmark.languages)

    def _languages(self, split: str) -> NDArray[np.str_]:
        if not self._has_a_fit_for_each_language:
            return np.full(len(self._benchmark.splits[split].pairs), "")
        return np.array(self._benchmark.languages["dev" if split == "train" else split])

    @cached_property
    def _folds(self) -> NDArray[np.int64]:
        """All zero if train is too small to divide, or the encoder may have been tuned on it."""
        train = self._benchmark.splits["train"]
        rarer = min(Counter(train.labels).values())
        can_divide = rarer > 2 and not self._benchmark.is_for_tuning
        return np.array(self._benchmark.folds or (lemma_folds(train, min(self._count, rarer)) if can_divide else [0]))

    @cached_property
    def _inner_folds(self) -> list[NDArray[np.int64]]:
        """For each outer fold, every pair's inner fold.

        The inner folds are the remaining outer folds, so the fit without folds i and j is reused for both. With only
        two outer folds, each is halved.
        """
        if len(self._outer_rows) > 2:
            return [self._folds] * len(self._outer_rows)
        halves = np.zeros(len(self._folds), np.int64)
        for rows in self._outer_rows:
            fold = self._benchmark.splits["train"].part(np.flatnonzero(rows).tolist())
            halves[rows] = lemma_folds(fold, 2) if len(fold.pairs) > 2 else np.arange(len(fold.pairs))
        return [halves, halves]


class _PartialFits:
    """One system, fitted on parts of the training pairs. Each language is fitted apart, and each part only once."""

    def __init__(
        self, fit: Fitting, vectors: NDArray[Any], labels: NDArray[np.bool_], languages: NDArray[np.str_]
    ) -> None:
        self._fit, self._vectors, self._labels, self._languages = fit, vectors, labels, languages
        self._fitted: dict[bytes, Similarity] = {}

    def margins(self, fit_rows: Rows, vectors: NDArray[Any], languages: NDArray[np.str_]) -> NDArray[np.float64]:
        """Fit on `fit_rows` of the training pairs, and give the margins of the pairs in `vectors`."""
        margins = np.empty(len(vectors))
        for language in np.unique(languages):
            rows, is_scored = fit_rows & (self._languages == language), languages == language
            labels = self._labels[rows]
            if len(set(labels)) < 2:  # In a very small file. The one label that was seen is then the answer.
                margins[is_scored] = 1.0 if labels.any() else -1.0
                continue
            if rows.tobytes() not in self._fitted:
                self._fitted[rows.tobytes()] = self._fit(self._vectors[rows], labels)
            margins[is_scored] = self._fitted[rows.tobytes()].margins(vectors[is_scored])
        return margins

    def cross_validated(
        self, rows: Rows, folds: NDArray[np.int64], narrow: Callable[[Rows], Rows] | None = None
    ) -> NDArray[np.float64]:
        """Cross-validate within `rows` of the training pairs, and give their margins.

        `narrow` may leave some of the rows of each fit out.
        """
        margins = np.empty(len(rows))
        for fold in np.unique(folds[rows]):
            is_held = rows & (folds == fold)
            fit_rows = narrow(rows & ~is_held) if narrow else rows & ~is_held
            margins[is_held] = self.margins(fit_rows, self._vectors[is_held], self._languages[is_held])
        return margins[rows]
