"""A system is one way to score one model, pooled over that model's seeds. This also selects among systems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.report.distinct import distinct
from wicexp.results.predictions import SplitPredictions
from wicexp.results.records import Record, TaskInfo
from wicexp.results.selection import select_on_dev
from wicexp.results.stats import wilson_interval
from wicexp.results.stored_runs import Run

_DIGITS = 12
TIE = 10.0**-_DIGITS
"""Two scores that are closer than this differ only by rounding."""


class Recipe(NamedTuple):
    """A recipe is all that sets a system apart from the others on the same items. Seeds share a recipe."""

    model: str | None
    """The model's label, or None for a baseline that needs no model."""
    baseline: str | None = None
    state: str | None = None
    """The state, followed by any other params and settings that differ, as in `hidden, precision=bf16`."""
    similarity: str | None = None
    C: float | str | None = None
    """A number, or "auto" where each seed selected its C on dev."""

    @property
    def subject(self) -> "Recipe":
        """The recipe of the model or the baseline alone, without the way in which they were scored."""
        return Recipe(self.model, self.baseline)

    @property
    def without_C(self) -> "Recipe":
        """The recipe with C set to None."""
        return self._replace(C=None)


class Seed(NamedTuple):
    """A seed tells a system's trials apart, by the training that made the model and by a task's own seed."""

    model_id: str | None = None
    task_seed: int | None = None


class Trial(NamedTuple):
    """A trial is one seed of a system."""

    run: Run
    position: int
    """The index of the trial's record in `run.scored`, which is also the index of the trial's predictions."""

    @property
    def record(self) -> Record:
        """The record with the trial's metrics."""
        return self.run.scored[self.position]

    def labelled_predictions(self, split: str) -> SplitPredictions | None:
        """Return the run's predictions on a split, if they were saved and have labels."""
        predictions = self.run.predictions.get(split)
        return predictions if predictions and predictions.labels else None


@dataclass(eq=False)
class System:
    """A system is one row of a results table: a recipe, with a trial for each seed."""

    recipe: Recipe
    trials: dict[Seed, Trial] = field(default_factory=dict)
    number: int = 0
    """The number in the column #, which is unique in a study."""
    is_selected_per_seed: bool = False
    """Whether the row pools seeds that each selected a different state or similarity."""

    @property
    def first(self) -> Trial:
        """The first seed's trial, which is used wherever only one seed can be shown."""
        return next(iter(self.trials.values()))

    @property
    def info(self) -> TaskInfo:
        """The description of the task that the system was scored on."""
        return self.first.run.info

    @property
    def is_nested(self) -> bool:
        """Whether the system's score on dev comes from nested cross-validation."""
        return all(trial.record.is_nested for trial in self.trials.values())

    @property
    def caveats(self) -> list[str]:
        """The reasons why the system's scores cannot be taken at face value, each once."""
        return distinct(caveat for trial in self.trials.values() for caveat in trial.run.info.caveats)

    @property
    def C_values(self) -> list[float]:
        """The distinct values of C that the seeds were fitted with."""
        values = [trial.record.params.get("C") for trial in self.trials.values() if not trial.record.is_nested]
        return sorted({value for value in values if isinstance(value, int | float)})

    def values(self, metric: str) -> list[float]:
        """Return each seed's value of a metric such as dev/n, or nothing unless all seeds have it."""
        records = [trial.record for trial in self.trials.values()]
        if all(metric in record.metrics for record in records):
            return [record.metrics[metric] for record in records]
        return []

    def seed_scores(self, split: str) -> list[float]:
        """Return each seed's main metric on a split."""
        return self.values(f"{split}/{self.info.metric}")

    def mean(self, split: str = "dev") -> float:
        """Return the main metric's mean over the seeds."""
        return fmean(self.seed_scores(split))

    def sd(self, split: str) -> float | None:
        """Return the main metric's standard deviation over the seeds, if there are several."""
        scores = self.seed_scores(split)
        return stdev(scores) if len(scores) > 1 else None

    def interval(self, split: str) -> tuple[float, float] | None:
        """Return the mean's 95% interval over the choice of items, where the task gives one."""
        lows = self.values(f"{split}/{self.info.metric}_low")
        highs = self.values(f"{split}/{self.info.metric}_high")
        if not (lows and highs):
            return None
        is_accuracy_over_seeds = len(lows) > 1 and self.correct(split) is not None
        if is_accuracy_over_seeds:
            item_count = int(self.values(f"{split}/n")[0])
            return wilson_interval(self.mean(split), item_count)
        return fmean(lows), fmean(highs)

    def correct(self, split: str) -> NDArray[np.bool_] | None:
        """Return which predictions were right, as (seeds, items), if they are yes or no and every seed's were saved."""
        rows = []
        for trial in self.trials.values():
            predictions = trial.labelled_predictions(split)
            if not (predictions and predictions.is_yes_or_no and self.info.metric == "accuracy"):
                return None
            rows.append(predictions.right(trial.position))
        return np.array(rows)

    def resampled(self, split: str) -> NDArray[np.float64] | None:
        """Return the main metric's values as (seeds, bootstrap samples), if every seed's were saved."""
        rows = []
        for trial in self.trials.values():
            predictions = trial.labelled_predictions(split)
            if not (predictions and predictions.resampled):
                return None
            rows.append(predictions.resampled[trial.position])
        return np.array(rows)


def select_system(systems: Sequence[System]) -> System:
    """Return the system to report for one model.

    A row that pools each seed's selection is preferred, then a nested cross-validation, and then the systems with the
    most seeds. Among those, the best on dev is taken.
    """
    pooled = [system for system in systems if system.is_selected_per_seed]
    nested = [system for system in systems if system.is_nested]
    most_seeds = max(len(system.trials) for system in systems)
    complete = [system for system in systems if len(system.trials) == most_seeds]
    return best_on_dev(pooled or nested or complete)


def best_on_dev(systems: Sequence[System]) -> System:
    """Return the system with the best mean on dev.

    If no system was scored on dev, return a system that its task marked as selected, or else the task's first system.
    """
    ranked = sorted(systems, key=_preference)
    if any(system.seed_scores("dev") for system in ranked):
        return select_on_dev(ranked, _dev_score, higher_is_better=ranked[0].info.higher_is_better)
    marked = [system for system in ranked if system.first.record.chosen]
    return marked[0] if marked else min(ranked, key=lambda system: system.first.position)


def with_all_seeds_pooled(systems: list[System]) -> list[System]:
    """Return one model's systems. If no system suits all seeds, add a system that pools each seed's selection.

    That happens where each seed brought another state from an earlier task, or was scored in other ways.
    """
    selections: dict[Seed, System] = {}
    for seed in distinct(seed for system in systems for seed in system.trials):
        with_this_seed = [system for system in systems if seed in system.trials]
        single_seed_systems = [System(system.recipe, {seed: system.trials[seed]}) for system in with_this_seed]
        selections[seed] = select_system(single_seed_systems)
    recipes = {system.recipe for system in selections.values()}
    has_dev = bool(systems[0].seed_scores("dev"))
    one_system_has_all_seeds = len(select_system(systems).trials) == len(selections)
    if (has_dev and one_system_has_all_seeds) or len(recipes) == 1:
        return systems

    C_values = {recipe.C for recipe in recipes}
    pooled_recipe = systems[0].recipe._replace(
        state=_alternatives(recipe.state for recipe in recipes),
        similarity=_alternatives(recipe.similarity for recipe in recipes),
        C=C_values.pop() if len(C_values) == 1 else "auto",
    )
    trials = {seed: system.first for seed, system in selections.items()}
    pooled = [System(pooled_recipe, trials, is_selected_per_seed=True)]
    for system in systems:
        is_wholly_pooled = all(system.recipe == selections[seed].recipe for seed in system.trials)
        if not is_wholly_pooled:
            pooled.append(system)
    return pooled


def _alternatives(names: Iterable[str | None]) -> str | None:
    """Join the distinct names, as in `hidden/predictor`."""
    return "/".join(sorted({name for name in names if name})) or None


def _dev_score(system: System) -> float | None:
    return round(system.mean("dev"), _DIGITS) if system.seed_scores("dev") else None


class _Preference(NamedTuple):
    """The order that breaks a tie. Neither test scores nor the order of the runs affect it."""

    is_passed_over_by_its_runs: bool
    state: str
    similarity: str
    C: float
    models: list[tuple[str, str]]


def _preference(system: System) -> _Preference:
    """Return a system's sort key for breaking ties. The system with the smallest key wins."""
    recipe = system.recipe
    trials = system.trials.values()
    return _Preference(
        is_passed_over_by_its_runs=not any(trial.record.chosen for trial in trials),
        state=recipe.state or "",
        similarity=recipe.similarity or "",
        C=recipe.C if isinstance(recipe.C, int | float) else 0,
        models=sorted((trial.run.provenance.name, trial.run.provenance.id) for trial in trials),
    )
