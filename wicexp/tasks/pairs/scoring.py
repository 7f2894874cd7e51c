"""Fit each state and similarity on a benchmark's training pairs, and calibrate their scores on dev."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from tqdm import tqdm

from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.states import states_in
from wicexp.results.predictions import rounded
from wicexp.results.records import NESTED, SELECTION, accuracy_metrics
from wicexp.results.selection import select_on_dev
from wicexp.results.stats import calibration_error, logistic
from wicexp.similarity.calibration import fit_platt_slope
from wicexp.similarity.choice import SIMILARITIES, similarities_in
from wicexp.similarity.combined import C_VALUES, fit_features, states_for, unfitted_combination
from wicexp.similarity.fitted import C_grid, Similarity, concatenate_states, fit_weights
from wicexp.similarity.stored import similarity_digest
from wicexp.tasks.context import TaskContext
from wicexp.tasks.pairs.audit import pair_hash
from wicexp.tasks.pairs.baselines import PAIR_BASELINES
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.fitting import CROSS_VALIDATED, FitFunction, FittedSystem, Fitter, Margins, SplitVectors
from wicexp.tasks.scores import Scores

log = logging.getLogger(__name__)

_STANDARD_ERRORS_OF_A_DISTANCE = 3
"""A similarity whose correlation with the labels is this far below zero is probably a distance."""


@dataclass(frozen=True, repr=False, kw_only=True)
class PairScores(Scores):
    """The log-odds of the same sense that one system gives each pair, with what was fitted to give them.

    Attributes:
        similarity: The fitted and calibrated similarity. A baseline that needs no encoder has none.
        selection_accuracies: The system's accuracy outside each fold, where dev both selects and reports.
    """

    similarity: Similarity | None
    selection_accuracies: list[float]


def saved_similarity(context: TaskContext) -> Similarity | None:
    """Return the run's similarity if it is fitted already, as under similarity=saved. It is then scored as it is."""
    if isinstance(context.similarity, Similarity) and context.similarity.is_fitted:
        return context.similarity
    return None


class PairScorer:
    """Gives the `Scores` of every system that the run's settings ask for. No test label has an effect on any score.

    Attributes:
        benchmark: The splits that are scored. With a saved similarity, train is not among them.
    """

    def __init__(self, benchmark: Benchmark, context: TaskContext, *, folds: int, cross_validate: bool) -> None:
        self._saved = saved_similarity(context)
        if self._saved is not None:
            held_out = {name: split for name, split in benchmark.splits.items() if name != "train"}
            benchmark = replace(benchmark, splits=held_out)
        self.benchmark = benchmark
        self._context = context
        self._cross_validate = cross_validate
        self._similarities = similarities_in(context.similarity)
        self._fitter = Fitter(benchmark, folds)

    def score_encoder(self, encoder: Encoder) -> list[PairScores]:
        """Return the encoder's own systems: each state with each similarity, or else the saved similarity alone."""
        for state in states_for(states_in(self._context.state)):
            encoder.width(state)  # This refuses a state that the encoder lacks.
        if self._saved is not None:
            return [self._calibrate(self._apply_saved(encoder, self._saved))]
        systems = self._fit_systems(encoder, _values_of_C(self._context.C))
        for system in systems:
            self._warn_if_distance(system)
        return self._calibrate_rivals(systems)

    def score_baselines(self, encoder: Encoder) -> list[PairScores]:
        """Return the systems of a sweep's control encoders, and then the baselines that need no encoder.

        A saved similarity gets none, since they would have to be fitted.
        """
        if self._saved is not None:
            return []
        baselines = []
        for name, control in self._context.controls(encoder).items():
            # A control's vectors are of another size, so the model's values of C would not suit them.
            systems = self._fit_systems(control, C_values=[])
            for scores in self._calibrate_rivals(systems):
                baselines.append(replace(scores, params={"control": name} | scores.params))
        for name in PAIR_BASELINES:
            baselines.append(self._calibrate(self._fit_baseline(name)))
        return baselines

    # Fitting on train. An empty `C_values` stands for C=auto.

    def _fit_systems(self, encoder: Encoder, C_values: list[float]) -> list[FittedSystem]:
        asked_states = states_in(self._context.state)
        if not set(states_for(asked_states)) <= set(encoder.states):  # A control may lack them.
            asked_states = []

        systems = []
        of_one_state = [similarity for similarity in self._similarities if similarity.kind != "best"]
        if of_one_state:
            states = asked_states or list(encoder.state_widths)
            vectors = self._encode_splits(encoder, states)
            grid = [(state, similarity) for state in states for similarity in of_one_state]
            for state, similarity in tqdm(grid, "Fitting", leave=False, unit="row", disable=None):
                state_vectors = {split: by_state[state] for split, by_state in vectors.items()}
                systems += self._fit_similarity(state, similarity, state_vectors, C_values)

        is_whole_sweep = self._context.similarity == "all" and self._context.control_seed is not None
        if any(similarity.kind == "best" for similarity in self._similarities):
            systems += self._fit_combination(encoder, asked_states, C_values)
        elif is_whole_sweep:  # The values of C that suit similarity=weighted are far too large for similarity=best.
            systems += self._fit_combination(encoder, asked_states, C_values=[])
        return systems

    def _fit_similarity(
        self, state: str, similarity: Similarity, vectors: SplitVectors, C_values: list[float]
    ) -> list[FittedSystem]:
        """Fit one similarity of one state. That gives one system, or one for each C that the user listed."""
        if similarity.kind != "weighted":
            return [self._fit(similarity.changed(state=state).fit, vectors)]
        system_of_C = {}
        for C in C_values or C_grid(vectors["train"]):
            system_of_C[C] = self._fit(partial(fit_weights, state, C), vectors)
        if C_values:
            return list(system_of_C.values())
        return [self._fitter.select_C_by_accuracy(system_of_C)]

    def _fit_combination(self, encoder: Encoder, asked_states: list[str], C_values: list[float]) -> list[FittedSystem]:
        """Fit similarity=best, which is one regression over several similarities of several states."""
        feature_names = asked_states or encoder.feature_states
        states = states_for(feature_names)
        vectors = self._encode_splits(encoder, states)
        combination = unfitted_combination("+".join(asked_states) or "all", feature_names, vectors["train"])
        features = {}
        for split in self.benchmark.splits:
            features[split] = combination.features(
                concatenate_states(vectors.pop(split), states)
            )  # Popping frees their memory.

        cross_validates = self._cross_validate or not C_values
        system_of_C = {}
        for C in tqdm(C_values or C_VALUES, "Fitting", leave=False, unit="C", disable=None):
            system = self._fitter.fit(partial(fit_features, combination, C), features, cross_validates=cross_validates)
            # What was fitted scores features, and what is saved must score vectors.
            assert system.similarity is not None
            system_of_C[C] = replace(system, similarity=combination.with_weights(system.similarity))
        if C_values:
            return list(system_of_C.values())
        return [self._fitter.select_C_by_likelihood(system_of_C)]

    def _fit_baseline(self, name: str) -> FittedSystem:
        """Fit a threshold for one of `PAIR_BASELINES`, by making each score the dot product of two vectors."""
        vectors = {}
        for split_name, split in self.benchmark.splits.items():
            scores = PAIR_BASELINES[name](split.pairs)
            vectors[split_name] = np.stack([scores, np.ones(len(scores))], axis=1)[..., None]  # (pairs, 2, 1)
        fitted = self._fit(Similarity(state=name, kind="dot").fit, vectors)
        return FittedSystem({"control": name, "state": None, "similarity": None, "C": None}, fitted.margins)

    def _fit(self, fit: FitFunction, vectors: SplitVectors) -> FittedSystem:
        return self._fitter.fit(fit, vectors, cross_validates=self._cross_validate)

    def _apply_saved(self, encoder: Encoder, similarity: Similarity) -> FittedSystem:
        margins = {}
        for split, by_state in self._encode_splits(encoder, similarity.states).items():
            margins[split] = similarity.margins(concatenate_states(by_state, similarity.states))
        system = FittedSystem.of(similarity, margins)
        system.params["saved"] = similarity_digest(similarity)[:6]
        return system

    def _encode_splits(self, encoder: Encoder, states: list[str]) -> dict[str, dict[str, Vectors]]:
        """Return the (pairs, 2, width) vectors by split, and then by state."""
        splits = self.benchmark.splits
        return {name: self._context.vectors(encoder, split.pairs, states) for name, split in splits.items()}

    def _warn_if_distance(self, system: FittedSystem) -> None:
        """Warn of a user's distance, which would score at chance, since higher must mean the same sense."""
        kind = system.params["similarity"]
        margins = system.margins["train"]
        if kind in (*SIMILARITIES, "best") or np.ptp(margins) == 0:
            return
        correlation = np.corrcoef(margins, self._fitter.labels["train"])[0, 1]
        if correlation < -_STANDARD_ERRORS_OF_A_DISTANCE / len(margins) ** 0.5:
            log.warning(
                f"The similarity {kind} is lower for the same sense than for different "
                f"ones, with state={system.params['state']}. If it is a distance, return its negative."
            )

    # Calibrating on dev.

    def _calibrate_rivals(self, systems: list[FittedSystem]) -> list[PairScores]:
        """Calibrate one encoder's systems.

        Where dev both selects among them and reports, one more system is added, which selects anew for each fold.
        Its params and its similarity are those of the system that is selected on all of dev.
        """
        calibrated = [self._calibrate(system) for system in systems]
        if not self.benchmark.selection_folds or len(systems) < 2:
            return calibrated
        in_log_odds = [system.scaled_by(self._platt_slope(system)) for system in systems]
        selected = select_on_dev(range(len(systems)), lambda index: self._fitter.dev_accuracy(systems[index]))
        nested = FittedSystem(
            params=systems[selected].params | {SELECTION: NESTED},
            margins=in_log_odds[selected].margins,
            outer_folds=self._fitter.select_in_each_fold(in_log_odds),
        )
        return [*calibrated, replace(self._calibrate(nested), similarity=calibrated[selected].similarity)]

    def _calibrate(self, system: FittedSystem) -> PairScores:
        """Turn a system's margins into log-odds."""
        slope = self._platt_slope(system)
        margins = self._fitter.reported_margins(system)
        similarity = system.similarity
        if similarity is not None:
            similarity = similarity.changed(platt_slope=slope)
            if self._saved is None:
                similarity = similarity.changed(fitted_pairs=self._hashes_of_train)
        return PairScores(
            system.params,
            {split: rounded(slope * margins[split]) for split in self.benchmark.splits},
            metrics=self._further_metrics(margins, slope) | system.accuracy_at_each_C,
            similarity=similarity,
            selection_accuracies=self._fitter.selection_accuracies(system),
        )

    def _platt_slope(self, system: FittedSystem) -> float:
        """Return the factor that turns a system's margins into log-odds."""
        if self._saved is not None and self._saved.platt_slope:
            return self._saved.platt_slope
        if SELECTION in system.params:  # A nested system's margins are log-odds already.
            return 1.0
        return fit_platt_slope(self._fitter.reported_margins(system)["dev"], self._fitter.labels["dev"])

    def _further_metrics(self, margins: Margins, slope: float) -> dict[str, float]:
        """Return the figures of a system's record that follow its accuracy on each split."""
        labels = self._fitter.labels
        metrics: dict[str, float] = {}
        if CROSS_VALIDATED in margins:
            is_right = (margins[CROSS_VALIDATED] > 0) == labels["train"]
            metrics |= accuracy_metrics("cv", int(is_right.sum()), len(is_right))
        if "test" in labels:
            probabilities = logistic(slope * margins["test"])
            metrics["test/calibration_error"] = calibration_error(probabilities, labels["test"])
        if self.benchmark.folds:
            metrics["dev/folds"] = len(set(self.benchmark.folds))
        return metrics

    @cached_property
    def _hashes_of_train(self) -> str:
        """The training pairs as a similarity remembers them, so that it is never scored on them later."""
        hashes = {pair_hash(pair) for pair in self.benchmark.splits["train"].pairs}
        return " ".join(sorted(hashes))


def _values_of_C(setting: str | float | list[float]) -> list[float]:
    """Return the distinct values that the setting `C` lists. C=auto lists none."""
    if setting == "auto":
        return []
    if isinstance(setting, list):
        return list(dict.fromkeys(float(C) for C in setting))
    return [float(setting)]
