"""A system is one way to score one model, pooled over that model's seeds. This also selects among systems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.results.predictions import SplitPredictions
from wicexp.results.records import Record, TaskInfo
from wicexp.results.stats import wilson_interval
from wicexp.results.stored_runs import Run


class Recipe(NamedTuple):
    model: str | None
    control: str | None
    state: str | None
    similarity: str | None
    C: float | str | None


class Trial(NamedTuple):
    """One seed of a system."""

    run: Run
    position: int

    @property
    def record(self) -> Record:
        return self.run.scored[self.position]

    def answers(self, split: str) -> SplitPredictions | None:
        """Where they were saved, and have labels."""
        answers = self.run.predictions.get(split)
        return answers if answers and answers.labels else None


@dataclass(eq=False)
class System:
    recipe: Recipe
    trials: dict[Any, Trial] = field(default_factory=dict)
    number: int = 0
    is_selected_per_seed: bool = False
    """Whether its seeds have different recipes: each the one that it selected."""

    @property
    def first(self) -> Trial:
        return next(iter(self.trials.values()))

    @property
    def info(self) -> TaskInfo:
        return self.first.run.info

    @property
    def is_nested(self) -> bool:
        return all(trial.record.is_nested for trial in self.trials.values())

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for trial in self.trials.values() for caveat in trial.run.info.caveats))

    def values(self, metric: str) -> list[float]:
        """One for each seed, or none unless all seeds have it."""
        seeds = [trial.record.metrics for trial in self.trials.values()]
        return [metrics[metric] for metrics in seeds] if all(metric in metrics for metrics in seeds) else []

    def figures(self, split: str) -> list[float]:
        """Each seed's main metric."""
        return self.values(f"{split}/{self.info.metric}")

    def mean(self, split: str = "dev") -> float:
        return fmean(self.figures(split))

    accuracy = mean

    def interval(self, split: str) -> tuple[float, float] | None:
        """The mean's 95% interval over the choice of items, where the task gives one."""
        lows, highs = (self.values(f"{split}/{self.info.metric}_{end}") for end in ("low", "high"))
        if len(lows) > 1 and self.right(split) is not None:
            return wilson_interval(self.mean(split), int(self.values(f"{split}/n")[0]))
        return (fmean(lows), fmean(highs)) if lows and highs else None

    def spread(self, split: str) -> float | None:
        return stdev(figures) if len(figures := self.figures(split)) > 1 else None

    def right(self, split: str) -> NDArray[np.bool_] | None:
        """Where the answer is yes or no, as (seeds, items), if every seed's predictions were saved."""
        saved = self._saved(split)
        can_tell = saved and self.info.metric == "accuracy" and all(answers.is_yes_or_no for answers, _ in saved)
        return np.array([answers.right(position) for answers, position in saved]) if can_tell else None

    def resampled(self, split: str) -> NDArray[np.float64] | None:
        """For any other metric, its values as (seeds, bootstrap samples)."""
        saved = self._saved(split)
        can_tell = saved and all(answers.resampled for answers, _ in saved)
        return np.array([answers.resampled[position] for answers, position in saved]) if can_tell else None

    @property
    def chosen_C(self) -> list[float]:
        values = (trial.record.params.get("C") for trial in self.trials.values() if not trial.record.is_nested)
        return sorted({value for value in values if isinstance(value, int | float)})

    def _saved(self, split: str) -> list[tuple[SplitPredictions, int]]:
        saved = [(answers, trial.position) for trial in self.trials.values() if (answers := trial.answers(split))]
        return saved if len(saved) == len(self.trials) else []


def selected(systems: Sequence[System]) -> System:
    """The system to report for one model. It has all of the model's seeds, wherever any system does."""
    if pooled := [system for system in systems if system.is_selected_per_seed]:
        return best_on_dev(pooled)
    if nested := [system for system in systems if system.is_nested]:
        return best_on_dev(nested)
    most_seeds = max(len(system.trials) for system in systems)
    return best_on_dev(system for system in systems if len(system.trials) == most_seeds)


def with_all_seeds_pooled(systems: list[System]) -> list[System]:
    """Give one model's systems. If none can be reported for every seed, add one that pools each seed's selection.

    That happens where each seed brought another state from an earlier task, or was scored in other ways.
    """
    seeds = list(dict.fromkeys(seed for system in systems for seed in system.trials))
    own_selections: dict[Any, System] = {}
    for seed in seeds:
        alone = [System(system.recipe, {seed: system.trials[seed]}) for system in systems if seed in system.trials]
        own_selections[seed] = selected(alone)
    recipes = {system.recipe for system in own_selections.values()}
    can_select_on_dev = bool(systems[0].figures("dev")) and len(selected(systems).trials) == len(seeds)
    if can_select_on_dev or len(recipes) == 1:
        return systems

    def listed(values: Iterable[str | None]) -> str | None:
        return "/".join(sorted(set(filter(None, values)))) or None

    model, control, _, _, C = next(iter(recipes))
    state, similarity = listed(recipe.state for recipe in recipes), listed(recipe.similarity for recipe in recipes)
    recipe = Recipe(model, control, state, similarity, C if len({recipe.C for recipe in recipes}) == 1 else "auto")
    trials = {seed: system.first for seed, system in own_selections.items()}
    others = [
        system for system in systems if not all(system.recipe == own_selections[seed].recipe for seed in system.trials)
    ]
    return [System(recipe, trials, is_selected_per_seed=True), *others]


def best_on_dev(systems: Iterable[System]) -> System:
    """Of systems without a dev figure, one that its task marked as chosen, or else the task's first."""
    systems = list(systems)
    if on_dev := [system for system in systems if system.figures("dev")]:
        sign = -1 if on_dev[0].info.higher_is_better else 1
        return min(on_dev, key=lambda system: (round(sign * system.mean(), 12), *_tie_break(system)))
    if chosen := [system for system in systems if system.first.record.chosen]:
        return min(chosen, key=_tie_break)
    return min(systems, key=lambda system: (system.first.position, *_tie_break(system)))


def _tie_break(system: System) -> tuple[Any, ...]:
    """It rests neither on test nor on the order in which the runs were named."""
    _, _, state, similarity, C = system.recipe
    trials = system.trials.values()
    is_passed_over = not any(trial.record.chosen for trial in trials)
    names = sorted((trial.run.provenance.name, trial.run.provenance.id) for trial in trials)
    return is_passed_over, state or "", similarity or "", C if isinstance(C, int | float) else 0, names
