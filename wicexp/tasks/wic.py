"""Word in Context: does the focus word have the same sense in both sentences?"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.config import SIMILARITIES
from wicexp.data.benchmarks import Benchmark
from wicexp.encoders.base import Encoder, Vectors
from wicexp.results import C_CURVE, Record, accuracy_metrics
from wicexp.similarity.calibration import fit_sharpness
from wicexp.similarity.fitted import C_grid, Similarity, fit_threshold, fit_weights
from wicexp.stats import calibration_error, logistic
from wicexp.tasks.base import Outcome
from wicexp.tasks.controls import FOR_PAIRS
from wicexp.tasks.predictions import Answers, rounded
from wicexp.tasks.slices import slices
from wicexp.tasks.vectors import cached_vectors, focus_vectors

__all__ = ["WicTask", "focus_vectors"]


Margins = dict[str, NDArray[np.float64]]
"""For each split, the scores less the threshold."""


@dataclass
class _System:
    params: dict[str, Any]
    margins: Margins
    similarity: Similarity | None = None
    tried: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, similarity: Similarity, margins: Margins) -> "_System":
        return cls({"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}, margins, similarity)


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
    ) -> None:
        """A `similarity` that is fitted already is scored as it is.

        With `control_seed`, which gives the untrained network its weights, the controls are scored too.
        """
        self._benchmark, self._state, self._cache, self._control_seed = benchmark, state, cache, control_seed
        self._saved = similarity if isinstance(similarity, Similarity) else None
        self._kinds = (similarity,) if isinstance(similarity, str) and similarity != "all" else SIMILARITIES
        if self._saved:
            benchmark = replace(
                benchmark, splits={name: own for name, own in benchmark.splits.items() if name != "train"}
            )
            self._benchmark, self._control_seed = benchmark, None
        self._C = [] if C == "auto" else list(dict.fromkeys(map(float, C if isinstance(C, list) else [C])))
        self._labels = {name: np.array(split.labels) for name, split in benchmark.splits.items() if split.labels}

    def digest(self) -> str:
        return hashlib.sha256(repr(self._benchmark).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        if self._state != "all":
            encoder.width(self._state)
        systems = [self._as_saved(encoder, self._saved)] if self._saved else list(self._systems(encoder, self._C))
        winner = max(systems, key=self._dev_accuracy)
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
            sharpness = (self._saved and self._saved.sharpness) or fit_sharpness(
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

    def _as_saved(self, encoder: Encoder, similarity: Similarity) -> _System:
        vectors = self._vectors(encoder, [similarity.state]).items()
        system = _System.of(similarity, {name: similarity.margins(own[similarity.state]) for name, own in vectors})
        system.params["saved"] = hashlib.sha256(repr(similarity).encode()).hexdigest()[:6]
        return system

    def _systems(self, encoder: Encoder, C_values: list[float]) -> Iterator[_System]:
        states = [self._state] if self._state in encoder.states else list(encoder.state_widths)
        vectors = self._vectors(encoder, states)
        cells = [(state, kind) for state in states for kind in self._kinds]
        for state, kind in tqdm(cells, "Fitting", leave=False, unit="row", disable=None):
            own = {name: split[state] for name, split in vectors.items()}
            if kind != "weighted":
                yield _System.of(*self._fit(partial(fit_threshold, state, kind), own))
                continue
            tried = {
                C: _System.of(*self._fit(partial(fit_weights, state, C), own)) for C in C_values or C_grid(own["train"])
            }
            if C_values:
                yield from tried.values()
            else:
                curve = {f"{C_CURVE}{C:g}": self._dev_accuracy(system) for C, system in tried.items()}
                yield replace(max(tried.values(), key=self._dev_accuracy), tried=curve)

    def _fit(self, fit: Callable[..., Similarity], vectors: dict[str, NDArray[Any]]) -> tuple[Similarity, Margins]:
        """Under cross-validation, each pair's margin on dev is from the fit that left its fold out."""
        train, labels, folds = vectors["train"], self._labels["train"], np.array(self._benchmark.folds or [])
        similarity = fit(train, labels)
        margins = {name: similarity.margins(own) for name, own in vectors.items()}
        for is_held in (folds == fold for fold in np.unique(folds)):
            margins["dev"][is_held] = fit(train[~is_held], labels[~is_held]).margins(train[is_held])
        return similarity, margins

    def _controls(self, encoder: Encoder, seed: int) -> Iterator[_System]:
        for name, control in encoder.controls(seed).items():
            # Their vectors are of another size, so the model's values of C would not suit them.
            for system in self._systems(control, []):
                yield replace(system, params={"control": name} | system.params)
        for name, score in FOR_PAIRS.items():
            # As vectors of width 1 whose dot product is the score.
            scores = {split: score(own.pairs) for split, own in self._benchmark.splits.items()}
            vectors = {split: np.stack([own, np.ones(len(own))], 1)[..., None] for split, own in scores.items()}
            params = {"control": name, "state": None, "similarity": None, "C": None}
            yield _System(params, self._fit(partial(fit_threshold, name, "dot"), vectors)[1])

    def _dev_accuracy(self, system: _System) -> float:
        return float(np.mean((system.margins["dev"] > 0) == self._labels["dev"]))

    def _metrics(self, system: _System, sharpness: float) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, labels in self._labels.items():
            metrics |= accuracy_metrics(name, int(((system.margins[name] > 0) == labels).sum()), len(labels))
        if "test" in self._labels:
            probabilities = logistic(sharpness * system.margins["test"])
            metrics["test/calibration_error"] = calibration_error(probabilities, self._labels["test"])
        if folds := self._benchmark.folds:
            metrics["dev/folds"] = len(set(folds))
        return metrics | system.tried
