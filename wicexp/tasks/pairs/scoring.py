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

_DISTANCE_WARNING_THRESHOLD = 3
"""A similarity whose correlation with the labels is this many standard errors below zero is probably a distance."""
_SAVED_DIGEST_LENGTH = 6
"""How many characters of a saved similarity's digest identify the similarity in a record."""


@dataclass(frozen=True, repr=False, kw_only=True)
class PairScores(Scores):
    """The log-odds of the same sense that one system gives each pair, with the system's fitted similarity.

    Attributes:
        similarity: The fitted and calibrated similarity. It is None for a baseline that needs no encoder.
        selection_accuracies: The system's accuracy outside each outer fold, under nested cross-validation.
    """

    similarity: Similarity | None
    selection_accuracies: list[float]


def saved_similarity(context: TaskContext) -> Similarity | None:
    """Return the run's similarity if it is fitted already, as under similarity=saved, and otherwise None."""
    if isinstance(context.similarity, Similarity) and context.similarity.is_fitted:
        return context.similarity
    return None


class PairScorer:
    """Gives the `Scores` of every system that the run's settings ask for. No test label has an effect on any score.

    Attributes:
        benchmark: The splits that are scored. With a saved similarity, train is left out.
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
        return self._calibrate_candidates(systems)

    def score_baselines(self, encoder: Encoder) -> list[PairScores]:
        """Return the systems of a sweep's baseline encoders, and then the baselines that need no encoder.

        With a saved similarity there are no baselines, since baselines would have to be fitted.
        """
        if self._saved is not None:
            return []
        baselines = []
        for name, control in self._context.controls(encoder).items():
            # A baseline encoder's vectors differ in size from the model's, so C is selected again (C=auto).
            systems = self._fit_systems(control, C_values=[])
            for scores in self._calibrate_candidates(systems):
                params = {"control": name} | scores.params
                baselines.append(replace(scores, params=params))
        for name in PAIR_BASELINES:
            system = self._fit_baseline(name)
            baselines.append(self._calibrate(system))
        return baselines

    # Fitting on train. An empty `C_values` means C=auto.

    def _fit_systems(self, encoder: Encoder, C_values: list[float]) -> list[FittedSystem]:
        """Fit each requested similarity on each requested state of one encoder."""
        asked_states = states_in(self._context.state)
        has_asked_states = set(states_for(asked_states)) <= set(encoder.states)
        if not has_asked_states:  # A baseline encoder may lack the states. All its states are then used.
            asked_states = []

        systems = []
        single_state_similarities = [similarity for similarity in self._similarities if similarity.kind != "best"]
        if single_state_similarities:
            states = asked_states or list(encoder.state_widths)
            vectors = self._encode_splits(encoder, states)
            grid = [(state, similarity) for state in states for similarity in single_state_similarities]
            for state, similarity in tqdm(grid, desc="Fitting", leave=False, unit="row", disable=None):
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
        """Fit one similarity of one state. Return one system, or a system for each C that the user listed."""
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
        state_name = "+".join(asked_states) or "all"
        combination = unfitted_combination(state_name, feature_names, vectors["train"])
        features = {}
        for split in self.benchmark.splits:
            # Pop each split's vectors, so that their memory is freed once the features are computed.
            features[split] = combination.features(concatenate_states(vectors.pop(split), states))

        cross_validates = self._cross_validate or not C_values
        system_of_C = {}
        for C in tqdm(C_values or C_VALUES, desc="Fitting", leave=False, unit="C", disable=None):
            system = self._fitter.fit(partial(fit_features, combination, C), features, cross_validates=cross_validates)
            # The fitted regression takes features. Put its weights into `combination`, which takes vectors.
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
            # Each pair becomes the two vectors [score] and [1].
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
        system.params["saved"] = similarity_digest(similarity)[:_SAVED_DIGEST_LENGTH]
        return system

    def _encode_splits(self, encoder: Encoder, states: list[str]) -> dict[str, dict[str, Vectors]]:
        """Return the (pairs, 2, width) vectors by split, and then by state."""
        splits = self.benchmark.splits
        return {name: self._context.vectors(encoder, split.pairs, states) for name, split in splits.items()}

    def _warn_if_distance(self, system: FittedSystem) -> None:
        """Warn if a user's similarity seems to be a distance. Higher scores must mean the same sense."""
        kind = system.params["similarity"]
        margins = system.margins["train"]
        is_built_in = kind in (*SIMILARITIES, "best")
        is_constant = np.ptp(margins) == 0
        if is_built_in or is_constant:
            return
        correlation = np.corrcoef(margins, self._fitter.labels["train"])[0, 1]
        if correlation < -_DISTANCE_WARNING_THRESHOLD / len(margins) ** 0.5:
            log.warning(
                f"The similarity {kind} is lower for the same sense than for different "
                f"ones, with state={system.params['state']}. If it is a distance, return its negative."
            )

    # Calibrating on dev.

    def _calibrate_candidates(self, systems: list[FittedSystem]) -> list[PairScores]:
        """Calibrate one encoder's systems.

        If dev serves for both selection and reporting, a "nested" system is added, which repeats the selection in
        each outer fold. The nested system takes its params and its similarity from the system selected on all of dev.
        """
        calibrated = [self._calibrate(system) for system in systems]
        if not self.benchmark.selection_folds or len(systems) < 2:
            return calibrated
        in_log_odds = [system.scaled_by(self._platt_slope(system)) for system in systems]
        best_index = select_on_dev(range(len(systems)), lambda index: self._fitter.dev_accuracy(systems[index]))
        nested = FittedSystem(
            params=systems[best_index].params | {SELECTION: NESTED},
            margins=in_log_odds[best_index].margins,
            outer_folds=self._fitter.select_in_each_fold(in_log_odds),
        )
        nested_scores = replace(self._calibrate(nested), similarity=calibrated[best_index].similarity)
        return [*calibrated, nested_scores]

    def _calibrate(self, system: FittedSystem) -> PairScores:
        """Turn a system's margins into log-odds."""
        slope = self._platt_slope(system)
        margins = self._fitter.reported_margins(system)
        similarity = system.similarity
        if similarity is not None:
            similarity = similarity.changed(platt_slope=slope)
            if self._saved is None:
                similarity = similarity.changed(fitted_pairs=self._hashes_of_train)
        log_odds = {split: rounded(slope * margins[split]) for split in self.benchmark.splits}
        return PairScores(
            system.params,
            log_odds,
            metrics=self._further_metrics(margins, slope) | system.accuracy_at_each_C,
            similarity=similarity,
            selection_accuracies=self._fitter.selection_accuracies(system),
        )

    def _platt_slope(self, system: FittedSystem) -> float:
        """Return the factor that turns a system's margins into log-odds."""
        if self._saved is not None and self._saved.platt_slope:
            return self._saved.platt_slope
        is_nested = SELECTION in system.params
        if is_nested:  # A nested system's margins are log-odds already.
            return 1.0
        return fit_platt_slope(self._fitter.reported_margins(system)["dev"], self._fitter.labels["dev"])

    def _further_metrics(self, margins: Margins, slope: float) -> dict[str, float]:
        """Return the cross-validated accuracy, the calibration error and the number of folds, where they apply."""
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
        """The hashes of the training pairs. A similarity stores them, so that later runs can skip those pairs."""
        hashes = {pair_hash(pair) for pair in self.benchmark.splits["train"].pairs}
        return " ".join(sorted(hashes))


def _values_of_C(setting: str | float | list[float]) -> list[float]:
    """Return the distinct values that the setting `C` lists. The list is empty for C=auto."""
    if setting == "auto":
        return []
    if isinstance(setting, list):
        values = [float(C) for C in setting]
        return list(dict.fromkeys(values))  # Drop repeats, and keep the order.
    return [float(setting)]
