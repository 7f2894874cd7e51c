"""Word in Context: does the focus word have the same sense in both sentences?"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wicexp.config import SIMILARITIES, TaskConfig, clues_in
from wicexp.encoders.base import Encoder, Vectors
from wicexp.results import Record, accuracy_metrics
from wicexp.similarity.calibration import fit_platt_slope
from wicexp.similarity.combined import C_VALUES, fit_features, states_for, unfitted
from wicexp.similarity.fitted import C_grid, Similarity, fit_threshold, fit_weights, joined
from wicexp.stats import calibration_error, logistic
from wicexp.tasks.base import Outcome
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.controls import FOR_PAIRS
from wicexp.tasks.pairs.fitting import Fitter, Fitting, SplitVectors, System
from wicexp.tasks.pairs.slices import slices
from wicexp.tasks.predictions import Answers, rounded
from wicexp.tasks.vectors import cached_vectors, focus_vectors

__all__ = ["WicTask", "focus_vectors"]


class WicTask:
    """Every similarity is fitted on train, then chosen and calibrated on dev. Test labels are only counted against."""

    def __init__(
        self,
        benchmark: Benchmark,
        state: str,
        similarity: str | Similarity,
        C: str | float | list[float],
        cache: Path | None = None,
        control_seed: int | None = None,
        settings: TaskConfig | None = None,
    ) -> None:
        """A `similarity` that is fitted already is scored as it is.

        With `control_seed`, which gives the untrained network its weights, the controls are scored too.
        """
        self._benchmark, self._state, self._cache, self._control_seed = benchmark, state, cache, control_seed
        self._clues = clues_in(state)
        self._saved = similarity if isinstance(similarity, Similarity) else None
        self._kinds = (similarity,) if isinstance(similarity, str) and similarity != "all" else SIMILARITIES
        if self._saved:
            benchmark = replace(
                benchmark, splits={name: own for name, own in benchmark.splits.items() if name != "train"}
            )
            self._benchmark, self._control_seed = benchmark, None
        self._C = [] if C == "auto" else list(dict.fromkeys(map(float, C if isinstance(C, list) else [C])))
        self._fitter = Fitter(benchmark, settings.folds if settings else TaskConfig.folds)
        self._labels, self._cross_validates = self._fitter.labels, bool(settings and settings.cross_validate)

    @property
    def benchmark(self) -> Benchmark:
        return self._benchmark

    def digest(self) -> str:
        return hashlib.sha256(repr(self._benchmark).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        for state in states_for(self._clues):
            encoder.width(state)
        systems = [self._as_saved(encoder, self._saved)] if self._saved else list(self._systems(encoder, self._C))
        winner = max(systems, key=self._fitter.dev_accuracy)
        if self._control_seed is not None:
            systems += self._controls(encoder, self._control_seed)
        splits = self._benchmark.splits
        train = splits["train"].pairs if "train" in splits and not self._benchmark.folds else None
        predictions = {
            name: Answers(split.labels, [], split.pairs, slices(split.pairs, train, encoder), split.ids)
            for name, split in splits.items()
            if name != "train"
        }
        records = []
        for system in systems:
            sharpness = (self._saved and self._saved.sharpness) or fit_platt_slope(
                system.margins["dev"], self._labels["dev"]
            )
            for name, answers in predictions.items():
                answers.log_odds.append(rounded(sharpness * system.margins[name]))
            system.similarity = system.similarity and replace(system.similarity, sharpness=sharpness)
            metrics = self._metrics(system, sharpness)
            records.append(Record(self._benchmark.name, system.params, metrics, chosen=system is winner))
        return Outcome(records, winner.similarity, predictions)

    def _vectors(self, encoder: Encoder, states: list[str]) -> dict[str, dict[str, Vectors]]:
        splits = self._benchmark.splits.items()
        return {name: cached_vectors(encoder, split.pairs, states, self._cache) for name, split in splits}

    def _as_saved(self, encoder: Encoder, similarity: Similarity) -> System:
        states = similarity.states
        vectors = self._vectors(encoder, states).items()
        system = System.of(similarity, {name: similarity.margins(joined(own, states)) for name, own in vectors})
        system.params["saved"] = hashlib.sha256(repr(similarity).encode()).hexdigest()[:6]
        return system

    def _systems(self, encoder: Encoder, C_values: list[float]) -> Iterator[System]:
        # A control may lack the states that were asked for.
        asked = self._clues if set(states_for(self._clues)) <= set(encoder.states) else []
        if self._kinds == ("best",):
            yield from self._combinations(encoder, asked, C_values)
            return
        states = asked or list(encoder.state_widths)
        vectors = self._vectors(encoder, states)
        cells = [(state, kind) for state in states for kind in self._kinds]
        for state, kind in tqdm(cells, "Fitting", leave=False, unit="row", disable=None):
            own = {name: split[state] for name, split in vectors.items()}
            if kind != "weighted":
                yield self._fit(partial(fit_threshold, state, kind), own)
                continue
            tried = {C: self._fit(partial(fit_weights, state, C), own) for C in C_values or C_grid(own["train"])}
            yield from tried.values() if C_values else [self._fitter.most_accurate(tried)]

    def _combinations(self, encoder: Encoder, asked: list[str], C_values: list[float]) -> Iterator[System]:
        clues = asked or encoder.clues
        states = states_for(clues)
        vectors = self._vectors(encoder, states)
        combination = unfitted("+".join(asked) or "all", clues, vectors["train"])
        features = {name: combination.features(joined(vectors.pop(name), states)) for name in list(vectors)}
        tried = {}
        for C in tqdm(C_values or C_VALUES, "Fitting", leave=False, unit="C", disable=None):
            fit = partial(fit_features, combination, C)
            tried[C] = system = self._fitter.fit(fit, features, self._cross_validates or not C_values)
            system.similarity = system.similarity and combination.with_weights(system.similarity)
        yield from tried.values() if C_values else [self._fitter.likeliest(tried)]

    def _fit(self, fit: Fitting, vectors: SplitVectors) -> System:
        return self._fitter.fit(fit, vectors, self._cross_validates)

    def _controls(self, encoder: Encoder, seed: int) -> Iterator[System]:
        for name, control in encoder.controls(seed).items():
            # Their vectors are of another size, so the model's values of C would not suit them.
            for system in self._systems(control, []):
                yield replace(system, params={"control": name} | system.params)
        for name, score in FOR_PAIRS.items():
            # As vectors of width 1 whose dot product is the score.
            scores = {split: score(own.pairs) for split, own in self._benchmark.splits.items()}
            vectors = {split: np.stack([own, np.ones(len(own))], 1)[..., None] for split, own in scores.items()}
            params = {"control": name, "state": None, "similarity": None, "C": None}
            yield System(params, self._fit(partial(fit_threshold, name, "dot"), vectors).margins)

    def _metrics(self, system: System, sharpness: float) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, labels in self._labels.items():
            metrics |= accuracy_metrics(name, int(((system.margins[name] > 0) == labels).sum()), len(labels))
        if "cv" in system.margins:
            right = (system.margins["cv"] > 0) == self._labels["train"]
            metrics |= accuracy_metrics("cv", int(right.sum()), len(right))
        if "test" in self._labels:
            probabilities = logistic(sharpness * system.margins["test"])
            metrics["test/calibration_error"] = calibration_error(probabilities, self._labels["test"])
        if folds := self._benchmark.folds:
            metrics["dev/folds"] = len(set(folds))
        return metrics | system.tried
