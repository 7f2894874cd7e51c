"""Fit each similarity on a benchmark's pairs, choose on dev, and give the records and the predictions."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from wicexp.data.text.uses import sentence_key
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.states import states_in
from wicexp.results.predictions import SplitPredictions, rounded
from wicexp.results.records import NESTED, SELECTION, Record, accuracy_metrics
from wicexp.results.stats import calibration_error, logistic
from wicexp.similarity.calibration import fit_platt_slope
from wicexp.similarity.choice import SIMILARITIES, similarities_in
from wicexp.similarity.combined import C_VALUES, fit_features, states_for, unfitted
from wicexp.similarity.fitted import C_grid, Similarity, fit_threshold, fit_weights, joined
from wicexp.tasks.base import Outcome
from wicexp.tasks.pairs.audit import pair_hash
from wicexp.tasks.pairs.baselines import FOR_PAIRS
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.fitting import Fitter, Fitting, Margins, SplitVectors, System
from wicexp.tasks.pairs.slices import slices
from wicexp.tasks.vectors import cached_vectors

log = logging.getLogger(__name__)


class PairScorer:
    """Every similarity is fitted on train, then chosen and calibrated on dev. Test labels are only counted against."""

    def __init__(
        self,
        benchmark: Benchmark,
        state: str,
        similarity: Any,
        C: str | float | list[float],
        cache: Path | None = None,
        control_seed: int | None = None,
        settings: Any = None,
        *,
        with_baselines: bool = False,
    ) -> None:
        """A `similarity` that is fitted already is scored as it is. `settings` has `folds` and `cross_validate`.

        `with_baselines` adds the controls that need no model. `control_seed`, which gives the untrained network its
        weights, adds all of them.
        """
        self._state, self._cache, self._asked = state, cache, states_in(state)
        self._similarities = similarities_in(similarity)
        self._is_whole_study = similarity == "all" and control_seed is not None
        self._saved = similarity if isinstance(similarity, Similarity) and similarity.is_fitted else None
        if self._saved:
            benchmark = replace(benchmark, splits={k: split for k, split in benchmark.splits.items() if k != "train"})
        self._benchmark, self._control_seed = benchmark, None if self._saved else control_seed
        self._has_baselines = not self._saved and (with_baselines or control_seed is not None)
        self._C = [] if C == "auto" else list(dict.fromkeys(map(float, C if isinstance(C, list) else [C])))
        self._fitter = Fitter(benchmark, getattr(settings, "folds", 5))
        self._labels, self._cross_validates = self._fitter.labels, getattr(settings, "cross_validate", False)

    @property
    def benchmark(self) -> Benchmark:
        return self._benchmark

    def digest(self) -> str:
        return hashlib.sha256(repr(self._benchmark).encode()).hexdigest()

    def wording_digest(self) -> str:
        """Of what `digest` leaves out: the ids, and how the sentences were spaced and spelled."""
        splits = self._benchmark.splits.values()
        content = [
            (split.ids, [sentence_key(use.words) for pair in split.pairs for use in pair.uses]) for split in splits
        ]
        return hashlib.sha256(ascii(content).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        for state in states_for(self._asked):
            encoder.width(state)
        systems = [self._as_saved(encoder, self._saved)] if self._saved else list(self._systems(encoder, self._C))
        winner = max(systems, key=self._fitter.dev_accuracy)
        if not self._saved:
            self._warn_of_distances(systems)
        nested = self._nested(systems)
        reported = nested[0] if nested else winner
        systems += nested
        if self._control_seed is not None:
            systems += self._controls(encoder, self._control_seed)
        if self._has_baselines:
            systems += self._baselines()
        splits = self._benchmark.splits
        train = splits["train"].pairs if "train" in splits and not self._benchmark.folds else None
        predictions = {
            name: SplitPredictions(
                split.labels, [], split.pairs, slices(split.pairs, train, encoder), split.ids, has_idx=split.has_idx
            )
            for name, split in splits.items()
            if name != "train"
        }
        if self._benchmark.selection_folds:
            predictions["dev"].folds = self._benchmark.selection_folds
            predictions["dev"].selection_accuracies = self._fitter.selection_accuracies(reported)
        records = []
        for system in systems:
            margins, slope = self._fitter.reported_margins(system), self._slope(system)
            for name, answers in predictions.items():
                answers.log_odds.append(rounded(slope * margins[name]))
            system.similarity = system.similarity and system.similarity.changed(sharpness=slope)
            metrics = self._metrics(margins, slope) | system.tried
            records.append(Record(self._benchmark.name, system.params, metrics, chosen=system is reported))
        return Outcome(records, self._with_fitted_pairs(winner.similarity), predictions)

    def _with_fitted_pairs(self, similarity: Similarity | None) -> Similarity | None:
        if similarity is None or self._saved:
            return similarity
        hashes = set(map(pair_hash, self._benchmark.splits["train"].pairs))
        return similarity.changed(fitted_pairs=" ".join(sorted(hashes)))

    def _slope(self, system: System) -> float:
        """From its margins to log-odds."""
        if self._saved and self._saved.sharpness:
            return self._saved.sharpness
        if SELECTION in system.params:  # Its margins are log-odds already.
            return 1.0
        return fit_platt_slope(self._fitter.reported_margins(system)["dev"], self._labels["dev"])

    def _nested(self, systems: list[System]) -> list[System]:
        """Where dev both selects among these and reports: one more system, which selects anew for each fold."""
        if not self._benchmark.selection_folds or len(systems) < 2:
            return []
        in_log_odds = [_scaled(system, self._slope(system)) for system in systems]
        winner = max(in_log_odds, key=self._fitter.dev_accuracy)
        outer_folds = self._fitter.select_in_each_fold(in_log_odds)
        return [System(winner.params | {SELECTION: NESTED}, winner.margins, outer_folds=outer_folds)]

    def _vectors(self, encoder: Encoder, states: list[str]) -> dict[str, dict[str, Vectors]]:
        splits = self._benchmark.splits.items()
        return {name: cached_vectors(encoder, split.pairs, states, self._cache) for name, split in splits}

    def _as_saved(self, encoder: Encoder, similarity: Similarity) -> System:
        states = similarity.states
        vectors = self._vectors(encoder, states).items()
        system = System.of(similarity, {name: similarity.margins(joined(split, states)) for name, split in vectors})
        system.params["saved"] = hashlib.sha256(repr(similarity).encode()).hexdigest()[:6]
        return system

    def _systems(self, encoder: Encoder, C_values: list[float]) -> Iterator[System]:
        # A control may lack the states that were asked for.
        asked = self._asked if set(states_for(self._asked)) <= set(encoder.states) else []
        if single := [similarity for similarity in self._similarities if similarity.kind != "best"]:
            states = asked or list(encoder.state_widths)
            vectors = self._vectors(encoder, states)
            cells = [(state, similarity) for state in states for similarity in single]
            for state, similarity in tqdm(cells, "Fitting", leave=False, unit="row", disable=None):
                yield from self._cell(state, similarity, {k: split[state] for k, split in vectors.items()}, C_values)
        if len(single) < len(self._similarities):
            yield from self._combinations(encoder, asked, C_values)
        elif self._is_whole_study:  # The values of C that suit weighted are far too large for best.
            yield from self._combinations(encoder, asked, [])

    def _cell(self, state: str, similarity: Similarity, vectors: SplitVectors, C_values: list[float]) -> list[System]:
        if similarity.kind != "weighted":
            return [self._fit(similarity.changed(state=state).fit, vectors)]
        tried = {C: self._fit(partial(fit_weights, state, C), vectors) for C in C_values or C_grid(vectors["train"])}
        return list(tried.values()) if C_values else [self._fitter.most_accurate(tried)]

    def _warn_of_distances(self, systems: list[System]) -> None:
        """A threshold takes the higher scores for the same sense, so a distance would silently score near chance."""
        labels = self._labels["train"]
        for system in (system for system in systems if system.params["similarity"] not in (*SIMILARITIES, "best")):
            margins = system.margins["train"]
            if np.ptp(margins) and np.corrcoef(margins, labels)[0, 1] < -3 / len(labels) ** 0.5:
                log.warning(
                    f"The similarity {system.params['similarity']} is lower for the same sense than for different "
                    f"ones, with state={system.params['state']}. If it is a distance, return its negative."
                )

    def _combinations(self, encoder: Encoder, asked: list[str], C_values: list[float]) -> Iterator[System]:
        combined = asked or encoder.clues
        states = states_for(combined)
        vectors = self._vectors(encoder, states)
        combination = unfitted("+".join(asked) or "all", combined, vectors["train"])
        features = {name: combination.features(joined(vectors.pop(name), states)) for name in list(vectors)}
        tried = {}
        for C in tqdm(C_values or C_VALUES, "Fitting", leave=False, unit="C", disable=None):
            fit = partial(fit_features, combination, C)
            tried[C] = system = self._fitter.fit(fit, features, cross_validates=self._cross_validates or not C_values)
            system.similarity = system.similarity and combination.with_weights(system.similarity)
        yield from tried.values() if C_values else [self._fitter.likeliest(tried)]

    def _fit(self, fit: Fitting, vectors: SplitVectors) -> System:
        return self._fitter.fit(fit, vectors, cross_validates=self._cross_validates)

    def _controls(self, encoder: Encoder, seed: int) -> Iterator[System]:
        for name, control in encoder.controls(seed).items():
            # Their vectors are of another size, so the model's values of C would not suit them.
            forms = list(self._systems(control, []))
            for system in forms + self._nested(forms):
                yield replace(system, params={"control": name} | system.params)

    def _baselines(self) -> Iterator[System]:
        for name, score in FOR_PAIRS.items():
            # As vectors of width 1 whose dot product is the score.
            scores = {split: score(labelled.pairs) for split, labelled in self._benchmark.splits.items()}
            vectors = {split: np.stack([row, np.ones(len(row))], 1)[..., None] for split, row in scores.items()}
            params = {"control": name, "state": None, "similarity": None, "C": None}
            yield System(params, self._fit(partial(fit_threshold, name, "dot"), vectors).margins)

    def _metrics(self, margins: Margins, slope: float) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, labels in self._labels.items():
            metrics |= accuracy_metrics(name, int(((margins[name] > 0) == labels).sum()), len(labels))
        if "cv" in margins:
            right = (margins["cv"] > 0) == self._labels["train"]
            metrics |= accuracy_metrics("cv", int(right.sum()), len(right))
        if "test" in self._labels:
            probabilities = logistic(slope * margins["test"])
            metrics["test/calibration_error"] = calibration_error(probabilities, self._labels["test"])
        if folds := self._benchmark.folds:
            metrics["dev/folds"] = len(set(folds))
        return metrics


def _scaled(system: System, slope: float) -> System:
    margins = {name: slope * values for name, values in system.margins.items()}
    outer_folds = [part._replace(margins=slope * part.margins) for part in system.outer_folds]
    return replace(system, margins=margins, outer_folds=outer_folds)
