"""Any set of runs as one study: its systems, each pooled over seeds, and the winner on dev."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.origin import Origin
from wicexp.registry import PYTHON
from wicexp.report.models import model_labels
from wicexp.report.runs import Run
from wicexp.results import C_CURVE, Record, TaskInfo
from wicexp.stats import wilson_interval
from wicexp.tasks.pairs.published import PAPER
from wicexp.tasks.predictions import Answers

_IN_A_RECIPE = ("state", "similarity", "C", "seed")

Curve = dict[float, list[float]]
"""Each seed's figure at each value of C."""
Curves = dict[str, dict[str, Curve]]
"""By model, and then by state."""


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

    @property
    def info(self) -> TaskInfo:
        return self.first.run.info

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
        values = (trial.record.params.get("C") for trial in self.trials.values())
        return sorted({value for value in values if isinstance(value, int | float)})

    def _saved(self, split: str) -> list[tuple[Answers, int]]:
        saved = [(answers, trial.position) for trial in self.trials.values() if (answers := trial.answers(split))]
        return saved if len(saved) == len(self.trials) else []


@dataclass
class Section:
    """The systems that were scored on the same items."""

    task: str
    name: str
    sizes: dict[str, int]
    """For dev and for test, where they were scored."""
    systems: list[System]

    @property
    def info(self) -> TaskInfo:
        return self.systems[0].info

    @property
    def title(self) -> str:
        folds = self.systems[0].first.record.metrics.get("dev/folds")
        is_all = "language" not in self.systems[0].first.record.params
        by_folds = f" (dev is {'all of them, ' * is_all}cross-validated in {folds} folds)" if folds else ""
        return self.info.title + by_folds + self.name.removeprefix(self.task).replace("-", ", set ")

    @property
    def last_split(self) -> str:
        return list(self.sizes)[-1]

    @property
    def has_dev(self) -> bool:
        return "dev" in self.sizes

    @cached_property
    def winner(self) -> System:
        """Without a dev split there is no contest, and the first model's own choice stands."""
        return best_on_dev([system for system in self.systems if not system.recipe.control] or self.systems)

    @property
    def tied(self) -> list[System]:
        """The other systems whose figure on dev is the winner's."""
        rivals = (s for s in self.main if s is not self.winner and not s.recipe.control and s.figures("dev"))
        return [system for system in rivals if abs(system.mean() - self.winner.mean()) < 1e-12]

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(system.recipe.model for system in self.systems if system.recipe.model))

    @cached_property
    def main(self) -> list[System]:
        """Each state and similarity at its best C on dev, and each control in its best form."""
        rivals: dict[Any, list[System]] = {}
        for system in self.systems:
            rivals.setdefault(system.recipe[: 2 if system.recipe.control and self.has_dev else 4], []).append(system)
        return [best_on_dev(alike) for alike in rivals.values()]

    @cached_property
    def best_of_each_model(self) -> list[System]:
        real = [system for system in self.systems if not system.recipe.control]
        return [best_on_dev([system for system in real if system.recipe.model == model]) for model in self.models]

    def paper(self, system: System) -> tuple[float, float] | None:
        """The dev and test accuracy that were published for this recipe on WiC, with a biLM."""
        _, control, state, similarity, _ = system.recipe
        origin = system.first.run.origin
        is_bilm = origin.settings.get("model.objective") in ("joint", "separate") or not origin.id
        applies = self.task in ("wic", "sample_pairs") and is_bilm and not control
        return PAPER.get((str(state), str(similarity))) if applies else None

    def subject(self, system: System) -> str:
        """The model or the control, in as few words as tell it from the others."""
        model, control = system.recipe[:2]
        return f"{control} ({model})" if control and model and len(self.models) > 1 else str(control or model)

    def describe(self, system: System) -> str:
        _, control, state, similarity, _ = system.recipe
        method = " + ".join(filter(None, [state, similarity]))
        needs_subject = control or len(self.models) > 1 or not method
        return ": ".join(filter(None, [self.subject(system) if needs_subject else "", method]))

    def over_C(self, split: str) -> Curves:
        """For each model and state that has several values of C."""
        points: dict[tuple[str, str], dict[float, dict[Any, float]]] = {}
        for system in self.systems:
            model, control, state, similarity, C = system.recipe
            if control or not C:
                continue
            curve = points.setdefault((str(model), f"{state} + best" if similarity == "best" else str(state)), {})
            for seed, trial in system.trials.items():
                metrics = trial.record.metrics
                if isinstance(C, int | float) and (name := f"{split}/{self.info.metric}") in metrics:
                    curve.setdefault(C, {})[seed] = metrics[name]
                for name in metrics if split == "dev" else ():
                    if name.startswith(C_CURVE):
                        curve.setdefault(float(name.removeprefix(C_CURVE)), {})[seed] = metrics[name]
        curves: Curves = {}
        for (model, state), curve in points.items():
            if len(curve) > 1:
                curves.setdefault(model, {})[state] = {C: list(curve[C].values()) for C in sorted(curve)}
        return curves


def best_on_dev(systems: Iterable[System]) -> System:
    """Of systems without a dev figure, the one that its task marked as chosen, or else the first."""
    systems = list(systems)
    if on_dev := [system for system in systems if system.figures("dev")]:
        sign = -1 if on_dev[0].info.higher_is_better else 1
        return min(on_dev, key=lambda system: (round(sign * system.mean(), 12), *_tie_break(system)))
    return next((system for system in systems if system.first.record.chosen), systems[0])


def _tie_break(system: System) -> tuple[Any, ...]:
    """It rests neither on test nor on the order in which the runs were named."""
    _, _, state, similarity, C = system.recipe
    trials = system.trials.values()
    is_passed_over = not any(trial.record.chosen for trial in trials)
    names = sorted((trial.run.origin.name, trial.run.origin.id, str(trial.run.folder)) for trial in trials)
    return is_passed_over, state or "", similarity or "", C if isinstance(C, int | float) else 0, names


class Study:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.labels = runs, model_labels(run.origin for run in runs)
        self.models: dict[str, list[Origin]] = {}
        """Each label's seeds."""
        for origin in {run.origin.id: run.origin for run in runs}.values():
            self.models.setdefault(self.labels[origin.id], []).append(origin)
        groups: list[list[Run]] = []
        for run in (run for run in runs if run.scored):
            if group := next((g for g in groups if all(_have_same_items(run, other) for other in g)), None):
                group.append(run)
            else:
                groups.append([run])
        self.sections: list[Section] = []
        for group in groups:
            task = group[0].scored[0].task
            earlier = sum(section.task == task for section in self.sections)
            name = f"{task}-{earlier + 1}" if earlier else task
            self.sections.append(Section(task, name, group[0].sizes, self._systems(group)))
        for number, system in enumerate((system for section in self.sections for system in section.systems), 1):
            system.number = number

    def add(self, section: Section, run: Run) -> None:
        """Add another system's predictions. It is numbered last, so that the others keep their numbers."""
        number = 1 + sum(len(other.systems) for other in self.sections)
        systems = list(section.systems)
        system = System(Recipe(run.origin.name, None, None, None, None), {None: Trial(run, 0)}, number)
        systems.insert(sum(not other.recipe.control for other in systems), system)
        self.sections[self.sections.index(section)] = Section(section.task, section.name, section.sizes, systems)

    def _systems(self, runs: list[Run]) -> list[System]:
        systems: dict[Recipe, System] = {}
        real = [record.params for run in runs for record in run.scored if "control" not in record.params]
        fitted_on = {run.task_digest for run in runs if "saved" not in run.scored[0].params} - {None}
        keys = dict.fromkeys(key for params in real for key in params)
        varied = [key for key in keys if key not in _IN_A_RECIPE and len({str(params.get(key)) for params in real}) > 1]
        similarity_names = _similarity_names(runs)
        for run in runs:
            for position, record in enumerate(run.scored):
                params = record.params
                # A control that names no state reads no encoder, and is the same for every model.
                origin = None if "control" in params and not params.get("state") else run.origin.id
                C = "auto" if any(name.startswith(C_CURVE) for name in record.metrics) else params.get("C")
                details = [f"{key}={params[key]}" for key in varied if key in params]
                if len(fitted_on) > 1 and run.task_path and origin is not None:
                    details.append(f"fitted on {run.task_path}")
                state = ", ".join(map(str, filter(None, [params.get("state"), *details]))) or None
                similarity = similarity_names.get((kind := params.get("similarity"), run.code.get(str(kind))))
                model = None if origin is None else self.labels[origin]
                recipe = Recipe(model, params.get("control"), state, similarity, C)
                # The same model scored twice in the same way is one seed, not two.
                trials = systems.setdefault(recipe, System(recipe)).trials
                seed = origin, params.get("seed")
                if seed not in trials or not trials[seed].run.predictions:
                    trials[seed] = Trial(run, position)
        order = [*self.models, None]
        return sorted(
            systems.values(), key=lambda system: (bool(system.recipe.control), order.index(system.recipe.model))
        )


def _similarity_names(runs: list[Run]) -> dict[tuple[Any, str | None], str]:
    """For each similarity with the hash of its code, a short name that no other has."""
    names: dict[tuple[Any, str | None], str] = {}
    for run in runs:
        for kind in filter(None, (record.params.get("similarity") for record in run.scored)):
            if (key := (kind, run.code.get(str(kind)))) not in names:
                short = kind.rpartition(".")[2] if str(kind).startswith(PYTHON) else str(kind)
                rivals = sum(name.partition(" (")[0] == short for name in names.values())
                names[key] = f"{short} ({rivals + 1})" if rivals else short
    return names


def _have_same_items(first: Run, second: Run) -> bool:
    if (first.scored[0].task, first.info.metric, first.sizes) != (
        second.scored[0].task,
        second.info.metric,
        second.sizes,
    ):
        return False
    if not (first.items and second.items) and first.task_digest and second.task_digest:
        return first.task_digest == second.task_digest
    return all(second.items.get(split, items) == items for split, items in first.items.items())
