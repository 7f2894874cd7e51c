"""Word in Context: does the focus word have the same sense in both sentences?"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.config import SIMILARITIES
from wicexp.data.benchmarks import Benchmark
from wicexp.encoders.base import Encoder
from wicexp.results import C_CURVE, Record, accuracy_metrics
from wicexp.similarity.calibration import fit_sharpness
from wicexp.similarity.fitted import C_grid, Similarity, best_threshold, fit_threshold, fit_weights
from wicexp.stats import calibration_error, logistic
from wicexp.tasks.base import Outcome
from wicexp.tasks.controls import WITHOUT_A_MODEL
from wicexp.tasks.predictions import Answers, rounded
from wicexp.tasks.slices import slices
from wicexp.tasks.vectors import cached_vectors, focus_vectors

__all__ = ["WicTask", "focus_vectors"]


@dataclass
class _System:
    params: dict[str, Any]
    margins: dict[str, NDArray[np.float64]]
    """For each split, the scores less the threshold."""
    similarity: Similarity | None = None
    tried: dict[str, float] = field(default_factory=dict)


class WicTask:
    """Every similarity is fitted on train, then chosen and calibrated on dev. Test labels are only counted against."""

    def __init__(
        self,
        benchmark: Benchmark,
        state: str,
        similarity: str,
        C: str | float | list[float],
        cache: Path | None = None,
        control_seed: int | None = None,
    ) -> None:
        """With `control_seed`, which gives the untrained network its weights, the controls are scored too."""
        self._benchmark, self._state, self._cache, self._control_seed = benchmark, state, cache, control_seed
        self._kinds = SIMILARITIES if similarity == "all" else (similarity,)
        self._C = [] if C == "auto" else list(dict.fromkeys(map(float, C if isinstance(C, list) else [C])))
        self._labels = {name: np.array(split.labels) for name, split in benchmark.splits.items() if split.labels}

    def digest(self) -> str:
        return hashlib.sha256(repr(self._benchmark).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        systems = list(self._systems(encoder, self._C))
        winner = max(systems, key=self._dev_accuracy)
        if self._control_seed is not None:
            systems += self._controls(encoder, self._control_seed)
        splits = self._benchmark.splits
        predictions = {
            name: Answers(split.labels, [], split.pairs, slices(split.pairs, splits["train"].pairs, encoder))
            for name, split in splits.items()
            if name != "train"
        }
        records = []
        for system in systems:
            sharpness = fit_sharpness(system.margins["dev"], self._labels["dev"])
            for name, answers in predictions.items():
                answers.log_odds.append(rounded(sharpness * system.margins[name]))
            system.similarity = system.similarity and replace(system.similarity, sharpness=sharpness)
            metrics = self._metrics(system, sharpness)
            records.append(Record(self._benchmark.name, system.params, metrics, chosen=system is winner))
        return Outcome(records, winner.similarity, predictions)

    def _systems(self, encoder: Encoder, C_values: list[float]) -> Iterator[_System]:
        states = [self._state] if self._state in encoder.state_widths else list(encoder.state_widths)
        splits = self._benchmark.splits
        vectors = {name: cached_vectors(encoder, split.pairs, states, self._cache) for name, split in splits.items()}

        def scored(similarity: Similarity) -> _System:
            params = {"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}
            margins = {name: similarity.margins(own[similarity.state]) for name, own in vectors.items()}
            return _System(params, margins, similarity)

        cells = [(state, kind) for state in states for kind in self._kinds]
        for state, kind in tqdm(cells, "Fitting", leave=False, unit="row", disable=None):
            train = vectors["train"][state], self._labels["train"]
            if kind != "weighted":
                yield scored(fit_threshold(state, kind, *train))
            elif C_values:
                yield from (scored(fit_weights(state, C, *train)) for C in C_values)
            else:
                tried = {C: scored(fit_weights(state, C, *train)) for C in C_grid(train[0])}
                curve = {f"{C_CURVE}{C:g}": self._dev_accuracy(system) for C, system in tried.items()}
                yield replace(max(tried.values(), key=self._dev_accuracy), tried=curve)

    def _controls(self, encoder: Encoder, seed: int) -> Iterator[_System]:
        for name, control in encoder.controls(seed).items():
            # Their vectors are of another size, so the model's values of C would not suit them.
            for system in self._systems(control, []):
                yield replace(system, params={"control": name} | system.params)
        for name, score in WITHOUT_A_MODEL.items():
            scores = {split: score(own.pairs) for split, own in self._benchmark.splits.items()}
            threshold = best_threshold(scores["train"], self._labels["train"])
            params = {"control": name, "state": None, "similarity": None, "C": None}
            yield _System(params, {split: own - threshold for split, own in scores.items()})

    def _dev_accuracy(self, system: _System) -> float:
        return float(np.mean((system.margins["dev"] > 0) == self._labels["dev"]))

    def _metrics(self, system: _System, sharpness: float) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, labels in self._labels.items():
            metrics |= accuracy_metrics(name, int(((system.margins[name] > 0) == labels).sum()), len(labels))
        if "test" in self._labels:
            probabilities = logistic(sharpness * system.margins["test"])
            metrics["test/calibration_error"] = calibration_error(probabilities, self._labels["test"])
        return metrics | system.tried
