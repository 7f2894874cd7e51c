"""Fit a similarity on a benchmark's training pairs, with cross-validation where the splits require it.

A margin is a pair's score minus the fitted threshold, so a margin above zero predicts the same sense.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.results.metrics import accuracy
from wicexp.results.records import C_CURVE, Params
from wicexp.results.selection import select_on_dev
from wicexp.similarity.fitted import FloatArray, Similarity
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.folds import lemma_folds, shuffled_ranks, without_chance_majority

CROSS_VALIDATED = "cv"
"""The key in `Margins` for the training pairs' margins, each from the fit that left that pair out."""

Margins = dict[str, NDArray[np.float64]]
"""The (pairs,) margins of each split."""
SplitVectors = Mapping[str, FloatArray]
"""What a similarity scores, for each split: (pairs, 2, width) vectors, or (pairs, features) for similarity=best."""
FitFunction = Callable[[FloatArray, NDArray[np.bool_]], Similarity]
"""A function that fits a similarity to the training pairs' vectors and labels."""
Mask = NDArray[np.bool_]
"""A subset of a split, as one boolean for each pair."""
Criterion = Callable[[NDArray[np.float64], NDArray[np.bool_]], float]
"""A function from margins and their labels to a value that is higher for a better system."""


class OuterFold(NamedTuple):
    """The margins of one system in one fold of nested cross-validation.

    Attributes:
        inner_margins: The margins of the dev pairs outside the fold, each from a fit that saw neither that pair nor
            the fold. These margins select the system.
        margins: The margins of the pairs in the fold. These margins give the reported accuracy.
    """

    inner_margins: NDArray[np.float64]
    margins: NDArray[np.float64]


@dataclass(frozen=True)
class FittedSystem:
    """A system that is fitted, but not yet calibrated.

    Attributes:
        params: The params of the system's record.
        margins: The margins on each split.
        similarity: The similarity that was fitted on all of train.
        accuracy_at_each_C: The dev accuracy of each value that C=auto tried, as metrics for the record.
        outer_folds: The margins under nested cross-validation, which is used if dev serves for both selection and
            reporting.
    """

    params: Params
    margins: Margins
    similarity: Similarity | None = None
    accuracy_at_each_C: dict[str, float] = field(default_factory=dict)
    outer_folds: list[OuterFold] = field(default_factory=list)

    @classmethod
    def of(cls, similarity: Similarity, margins: Margins) -> "FittedSystem":
        """Return the system of a fitted similarity, with the state, the similarity and C as params."""
        params = {"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}
        return cls(params, margins, similarity)

    def scaled_by(self, slope: float) -> "FittedSystem":
        """Return a copy whose reported margins are multiplied by `slope`. The `inner_margins` are unchanged."""
        margins = {split: slope * values for split, values in self.margins.items()}
        outer_folds = [OuterFold(fold.inner_margins, slope * fold.margins) for fold in self.outer_folds]
        return replace(self, margins=margins, outer_folds=outer_folds)


def log_likelihood(margins: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the labels' mean log-likelihood, taking the margins as log-odds."""
    margins_against_label = np.where(labels, -margins, margins)
    return -float(np.logaddexp(0, margins_against_label).mean())


class Fitter:
    """Fits systems on one benchmark, and selects a system without looking at the pairs that are reported.

    Attributes:
        labels: The labels of each labelled split.
    """

    def __init__(self, benchmark: Benchmark, fold_count: int) -> None:
        self.labels = {name: np.array(split.labels) for name, split in benchmark.splits.items() if split.labels}
        self._benchmark = benchmark
        self._fold_count = fold_count
        selection_folds = np.array(benchmark.selection_folds or [])
        self._outer_masks: list[Mask] = [selection_folds == fold for fold in np.unique(selection_folds)]

    def fit(self, fit: FitFunction, vectors: SplitVectors, *, cross_validates: bool = False) -> FittedSystem:
        """Fit one system on train, and find its margins on every split.

        If dev and train are the same pairs, the dev margins are cross-validated. Otherwise `cross_validates` adds
        cross-validated margins for train, under the key `CROSS_VALIDATED`.
        """
        similarity = fit(vectors["train"], self.labels["train"])
        margins = {split: similarity.margins(split_vectors) for split, split_vectors in vectors.items()}

        fits = _SubsetFits(fit, vectors["train"], self.labels["train"], self._languages("train"))
        all_of_train = np.ones(len(vectors["train"]), bool)
        if self._fits_each_language:
            for split, split_vectors in vectors.items():
                margins[split] = fits.margins(all_of_train, split_vectors, self._languages(split))
        if self._benchmark.folds:
            margins["dev"] = fits.cross_validate(all_of_train, self._folds, narrow=self._without_chance_majorities)
        elif cross_validates and self._has_several_folds:
            margins[CROSS_VALIDATED] = fits.cross_validate(all_of_train, self._folds)

        outer_folds = []
        for fold, in_fold in enumerate(self._outer_masks):
            inner_margins = self._inner_margins(fits, margins["dev"], fold)
            outer_folds.append(OuterFold(inner_margins, margins["dev"][in_fold]))
        return replace(FittedSystem.of(similarity, margins), outer_folds=outer_folds)

    def dev_accuracy(self, system: FittedSystem) -> float:
        """Return the accuracy by which a system is selected on all of dev."""
        return accuracy(system.margins["dev"], self.labels["dev"])

    def select_C_by_accuracy(self, system_of_C: dict[float, FittedSystem]) -> FittedSystem:
        """Select C by the accuracy on dev."""
        selected = select_on_dev(system_of_C.values(), self.dev_accuracy)
        return self._with_selection_of_C(selected, system_of_C, accuracy)

    def select_C_by_likelihood(self, system_of_C: dict[float, FittedSystem]) -> FittedSystem:
        """Select C by the log loss on dev and under cross-validation, which is far steadier than dev's accuracy."""

        def held_out_likelihood(system: FittedSystem) -> float:
            likelihood = log_likelihood(system.margins["dev"], self.labels["dev"])
            if CROSS_VALIDATED in system.margins:
                likelihood += log_likelihood(system.margins[CROSS_VALIDATED], self.labels["train"])
            return likelihood

        selected = select_on_dev(system_of_C.values(), held_out_likelihood)
        return self._with_selection_of_C(selected, system_of_C, log_likelihood)

    def select_in_each_fold(self, systems: Sequence[FittedSystem], criterion: Criterion = accuracy) -> list[OuterFold]:
        """Select the system that does best outside each outer fold, and return its margins for that fold."""
        return [self._select_in_fold(systems, fold, criterion) for fold in range(len(self._outer_masks))]

    def selection_accuracies(self, system: FittedSystem) -> list[float]:
        """Return the system's accuracy outside each of its outer folds."""
        accuracies = []
        for fold, outer_fold in enumerate(system.outer_folds):
            accuracies.append(accuracy(outer_fold.inner_margins, self._labels_outside(fold)))
        return accuracies

    def reported_margins(self, system: FittedSystem) -> Margins:
        """Return the margins to report. Under nested cross-validation, no dev pair's label affects its own margin."""
        dev_margins = system.margins["dev"].copy()
        for fold, outer_fold in enumerate(system.outer_folds):
            dev_margins[self._outer_masks[fold]] = outer_fold.margins
        return system.margins | {"dev": dev_margins}

    def _select_in_fold(self, systems: Sequence[FittedSystem], fold: int, criterion: Criterion) -> OuterFold:
        labels = self._labels_outside(fold)
        candidates = [system.outer_folds[fold] for system in systems]
        return select_on_dev(candidates, lambda candidate: criterion(candidate.inner_margins, labels))

    def _labels_outside(self, fold: int) -> NDArray[np.bool_]:
        return self.labels["dev"][~self._outer_masks[fold]]

    def _with_selection_of_C(
        self, selected: FittedSystem, system_of_C: dict[float, FittedSystem], criterion: Criterion
    ) -> FittedSystem:
        """Record each C's accuracy in the selected system. Each outer fold selects C separately."""
        accuracies = {f"{C_CURVE}{C:g}": self.dev_accuracy(system) for C, system in system_of_C.items()}
        outer_folds = self.select_in_each_fold(list(system_of_C.values()), criterion)
        return replace(selected, accuracy_at_each_C=accuracies, outer_folds=outer_folds)

    def _inner_margins(self, fits: "_SubsetFits", dev_margins: NDArray[np.float64], fold: int) -> NDArray[np.float64]:
        """Return the margins of the dev pairs outside an outer fold, from fits that never saw that fold."""
        outside = ~self._outer_masks[fold]
        if not self._benchmark.folds:  # Dev is separate from train, so no fit has seen the dev pairs.
            return dev_margins[outside]
        return fits.cross_validate(outside, self._inner_folds, narrow=self._without_chance_majorities)

    def _without_chance_majorities(self, mask: Mask) -> Mask:
        """Balance the labels of a fit's training pairs in each language, as `without_chance_majority` describes."""
        languages = self._languages("train")
        kept = np.zeros(len(mask), bool)
        for language in np.unique(languages):
            in_language = mask & (languages == language)
            kept |= without_chance_majority(self.labels["train"], in_language, self._shuffled_ranks)
        return kept

    @cached_property
    def _shuffled_ranks(self) -> NDArray[np.int64]:
        """The order that decides which pairs of a chance majority are left out."""
        return shuffled_ranks(self._benchmark.splits["train"])

    @property
    def _fits_each_language(self) -> bool:
        """Whether a threshold is fitted for each language, as is done for joined languages without a training split."""
        return bool(self._benchmark.folds and self._benchmark.languages)

    def _languages(self, split: str) -> NDArray[np.str_]:
        """Return each pair's language if the languages are fitted separately, and otherwise "" for every pair."""
        if not self._fits_each_language:
            return np.full(len(self._benchmark.splits[split].pairs), "")
        if split == "train":  # Here train and dev are the same pairs.
            split = "dev"
        return np.array(self._benchmark.languages[split])

    @property
    def _has_several_folds(self) -> bool:
        return bool(self._folds.any())

    @cached_property
    def _folds(self) -> NDArray[np.int64]:
        """Each training pair's fold. Every fold is 0 if train is too small, or was used to tune the encoder."""
        if self._benchmark.folds:
            return np.array(self._benchmark.folds)
        train = self._benchmark.splits["train"]
        rarer_label_count = min(Counter(train.labels).values())
        if rarer_label_count <= 2 or self._benchmark.is_for_tuning:
            return np.zeros(len(train.pairs), np.int64)
        return np.array(lemma_folds(train, min(self._fold_count, rarer_label_count)))

    @cached_property
    def _inner_folds(self) -> NDArray[np.int64]:
        """Each pair's fold in the inner loop of nested cross-validation.

        The inner folds are the remaining outer folds, so the fit without folds i and j is reused for both. With only
        two outer folds, each outer fold is split in half.
        """
        if len(self._outer_masks) > 2:
            return self._folds
        halves = np.zeros(len(self._folds), np.int64)
        for in_fold in self._outer_masks:
            rows = np.flatnonzero(in_fold).tolist()
            if len(rows) > 2:
                fold_split = self._benchmark.splits["train"].subset(rows)
                halves[in_fold] = lemma_folds(fold_split, count=2)
            else:  # Each half gets at most one pair.
                halves[in_fold] = np.arange(len(rows))
        return halves


class _SubsetFits:
    """One system, fitted on subsets of the training pairs. Languages are fitted separately, and fits are cached."""

    def __init__(
        self, fit: FitFunction, vectors: FloatArray, labels: NDArray[np.bool_], languages: NDArray[np.str_]
    ) -> None:
        self._fit = fit
        self._vectors = vectors
        self._labels = labels
        self._languages = languages
        self._similarity_of_subset: dict[bytes, Similarity] = {}

    def margins(self, fitted_on: Mask, vectors: FloatArray, languages: NDArray[np.str_]) -> NDArray[np.float64]:
        """Fit on a subset of the training pairs, and return the margins of the pairs in `vectors`."""
        margins = np.empty(len(vectors))
        for language in np.unique(languages):
            subset = fitted_on & (self._languages == language)
            is_scored = languages == language
            labels = self._labels[subset]
            if len(set(labels)) < 2:  # In a very small file, a subset may have only one label. Predict that label.
                margins[is_scored] = 1.0 if labels.any() else -1.0
                continue
            key = subset.tobytes()
            if key not in self._similarity_of_subset:
                self._similarity_of_subset[key] = self._fit(self._vectors[subset], labels)
            margins[is_scored] = self._similarity_of_subset[key].margins(vectors[is_scored])
        return margins

    def cross_validate(
        self, subset: Mask, folds: NDArray[np.int64], narrow: Callable[[Mask], Mask] | None = None
    ) -> NDArray[np.float64]:
        """Cross-validate within a subset of the training pairs, and return that subset's margins.

        `narrow` maps the mask of each fit's training pairs to the mask of the pairs to keep.
        """
        margins = np.empty(len(subset))
        for fold in np.unique(folds[subset]):
            held_out = subset & (folds == fold)
            fitted_on = subset & ~held_out
            if narrow is not None:
                fitted_on = narrow(fitted_on)
            margins[held_out] = self.margins(fitted_on, self._vectors[held_out], self._languages[held_out])
        return margins[subset]
