"""Any set of runs as one study: its systems, each pooled over seeds, and the winner on dev."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.origin import Origin
from wicexp.report.models import model_labels
from wicexp.report.runs import Run
from wicexp.report.tables import PAPER, split_sizes, title
from wicexp.results import C_CURVE, Record
from wicexp.tasks.pairs.controls import WITHOUT_A_MODEL
from wicexp.tasks.predictions import Answers

_IN_A_RECIPE = ("state", "similarity", "C", "seed")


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

    def answers(self, split: str) -> Answers | None:
        """Where they were saved, and have labels."""
        answers = self.run.predictions.get(split)
        return answers if answers and answers.labels else None


@dataclass(eq=False)
class System:
    recipe: Recipe
    trials: dict[Any, Trial] = field(default_factory=dict)
    number: int = 0

    @property
    def first(self) -> Trial:
        return next(iter(self.trials.values()))

    def values(self, metric: str) -> list[float]:
        """One for each seed, or none unless all seeds have it."""
        metrics = [trial.record.metrics for trial in self.trials.values()]
        return [own[metric] for own in metrics] if all(metric in own for own in metrics) else []

    def accuracy(self, split: str = "dev") -> float:
        return fmean(self.values(f"{split}/accuracy"))

    def spread(self, split: str) -> float | None:
        return stdev(self.values(f"{split}/accuracy")) if len(self.trials) > 1 else None

    def right(self, split: str) -> NDArray[np.bool_] | None:
        """As (seeds, items), if every seed's predictions were saved."""
        rows = [own.right(trial.position) for trial in self.trials.values() if (own := trial.answers(split))]
        return np.array(rows) if len(rows) == len(self.trials) else None

    @property
    def chosen_C(self) -> list[float]:
        values = (trial.record.params.get("C") for trial in self.trials.values())
        return sorted({value for value in values if value is not None})


@dataclass
class Section:
    """The systems that were scored on the same items."""

    task: str
    name: str
    sizes: dict[str, int]
    """For dev and, if it was scored, test."""
    systems: list[System]

    @property
    def title(self) -> str:
        return title(self.winner.first.record) + self.name.removeprefix(self.task).replace("-", ", set ")

    @property
    def last_split(self) -> str:
        return list(self.sizes)[-1]

    @cached_property
    def winner(self) -> System:
        return best_on_dev([system for system in self.systems if not system.recipe.control] or self.systems)

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(system.recipe.model for system in self.systems if system.recipe.model))

    @cached_property
    def main(self) -> list[System]:
        """Each state and similarity at its best C on dev, and each control in its best form."""
        rivals: dict[Any, list[System]] = {}
        for system in self.systems:
            rivals.setdefault(system.recipe[: 2 if system.recipe.control else 4], []).append(system)
        return [best_on_dev(own) for own in rivals.values()]

    @cached_property
    def best_of_each_model(self) -> list[System]:
        real = [system for system in self.systems if not system.recipe.control]
        return [best_on_dev([system for system in real if system.recipe.model == model]) for model in self.models]

    def paper(self, system: System) -> tuple[float, float] | None:
        """The published dev and test accuracy of this recipe."""
        _, control, state, similarity, _ = system.recipe
        return PAPER.get((str(state), str(similarity))) if self.task == "wic" and not control else None

    def subject(self, system: System) -> str:
        """The model or the control, in as few words as tell it from the others."""
        model, control = system.recipe[:2]
        return f"{control} ({model})" if control and model and len(self.models) > 1 else str(control or model)

    def describe(self, system: System) -> str:
        _, control, state, similarity, _ = system.recipe
        method = " + ".join(filter(None, [state, similarity]))
        return ": ".join(filter(None, [self.subject(system) if control or len(self.models) > 1 else "", method]))

    def over_C(self, split: str) -> dict[str, dict[str, dict[float, list[float]]]]:
        """For each model and state with several values of C: each seed's accuracy at each value."""
        curves: dict[str, dict[str, dict[float, dict[Any, float]]]] = {}
        for system in self.systems:
            model, control, state, similarity, C = system.recipe
            state = f"{state} + best" if similarity == "best" else state
            for seed, trial in system.trials.items() if C and not control else ():
                metrics, points = trial.record.metrics, curves.setdefault(str(model), {}).setdefault(str(state), {})
                if isinstance(C, float):
                    points.setdefault(C, {})[seed] = metrics[f"{split}/accuracy"]
                for name in metrics if split == "dev" else ():
                    if name.startswith(C_CURVE):
                        points.setdefault(float(name.removeprefix(C_CURVE)), {})[seed] = metrics[name]
        return {
            model: own
            for model, states in curves.items()
            if (own := {s: {C: list(p[C].values()) for C in sorted(p)} for s, p in states.items() if len(p) > 1})
        }


def best_on_dev(systems: Iterable[System]) -> System:
    return max(systems, key=lambda system: round(system.accuracy(), 12))


class Study:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.labels = runs, model_labels(run.origin for run in runs)
        self.models: dict[str, list[Origin]] = {}
        """Each label's seeds."""
        for origin in {run.origin.id: run.origin for run in runs}.values():
            self.models.setdefault(self.labels[origin.id], []).append(origin)
        alike: list[list[Run]] = []
        for run in (run for run in runs if run.scored):
            if own := next((own for own in alike if all(_have_same_items(run, other) for other in own)), None):
                own.append(run)
            else:
                alike.append([run])
        self.sections: list[Section] = []
        for own in alike:
            task = own[0].scored[0].task
            earlier = sum(section.task == task for section in self.sections)
            name = f"{task}-{earlier + 1}" if earlier else task
            self.sections.append(Section(task, name, split_sizes(own[0].scored[0]), self._systems(own)))
        for number, system in enumerate((system for section in self.sections for system in section.systems), 1):
            system.number = number

    def _systems(self, runs: list[Run]) -> list[System]:
        systems: dict[Recipe, System] = {}
        own = [record.params for run in runs for record in run.scored if "control" not in record.params]
        fitted_on = {run.task_digest for run in runs if "saved" not in run.scored[0].params} - {None}
        keys = dict.fromkeys(key for its in own for key in its)
        varied = [key for key in keys if key not in _IN_A_RECIPE and len({str(its.get(key)) for its in own}) > 1]
        for run in runs:
            for position, record in enumerate(run.scored):
                params = record.params
                origin = None if params.get("control") in WITHOUT_A_MODEL else run.origin.id
                C = "auto" if any(name.startswith(C_CURVE) for name in record.metrics) else params.get("C")
                details = [f"{key}={params[key]}" for key in varied if key in params]
                details += [f"fitted on {run.task_path}"] if len(fitted_on) > 1 and run.task_path and origin else []
                state = ", ".join(filter(None, [params.get("state"), *details])) or None
                recipe = Recipe(
                    origin and self.labels[origin], params.get("control"), state, params.get("similarity"), C
                )
                # The same model scored twice in the same way is one seed, not two.
                trials = systems.setdefault(recipe, System(recipe)).trials
                seed = origin, params.get("seed")
                if seed not in trials or not trials[seed].run.predictions:
                    trials[seed] = Trial(run, position)
        order = [*self.models, None]
        return sorted(systems.values(), key=lambda own: (bool(own.recipe.control), order.index(own.recipe.model)))


def _have_same_items(first: Run, second: Run) -> bool:
    one, other = first.scored[0], second.scored[0]
    if (one.task, split_sizes(one)) != (other.task, split_sizes(other)):
        return False
    return all(second.items.get(split, own) == own for split, own in first.items.items())
