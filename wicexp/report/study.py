"""Any set of runs as one study: its systems, each pooled over seeds, and the winner on dev."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wicexp.components.registry import PYTHON
from wicexp.report.models import model_labels
from wicexp.report.nested import nested_over_runs
from wicexp.report.systems import Recipe, System, Trial, best_on_dev, selected, with_all_seeds_pooled
from wicexp.results.provenance import Provenance
from wicexp.results.records import C_CURVE, SELECTION, Record, TaskInfo
from wicexp.results.stored_runs import Run, in_fixed_order
from wicexp.tasks.pairs.published import PAPER

_IN_A_RECIPE = ("state", "similarity", "C", "seed", SELECTION)
IN_EACH_FOLD = "selected in each fold"
"""What stands for the state of a nested cross-validation."""

Curve = dict[float, list[float]]
"""Each seed's figure at each value of C."""
Curves = dict[str, dict[str, Curve]]
"""By model, and then by state."""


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
        """Without a dev split there is no contest, and the first model by name is shown."""
        return best_on_dev(self.best_of_each_model or self.systems)

    @property
    def tied(self) -> list[System]:
        """The other systems whose figure on dev is the winner's."""
        candidates = self.best_of_each_model if self.winner.is_nested else self.main
        rivals = (s for s in candidates if s is not self.winner and not s.recipe.control and s.figures("dev"))
        return [system for system in rivals if abs(system.mean() - self.winner.mean()) < 1e-12]

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(system.recipe.model for system in self.systems if system.recipe.model))

    @cached_property
    def main(self) -> list[System]:
        """Each state and similarity at its best C on dev, and each control in its best form."""
        rivals: dict[Any, list[System]] = {}
        for system in self.systems:
            model, control, state, similarity, _ = system.recipe
            row = (model, control) if control and self.has_dev else (model, control, state, similarity)
            rivals.setdefault(row, []).append(system)
        return [selected(alike) for alike in rivals.values()]

    @cached_property
    def best_of_each_model(self) -> list[System]:
        real = [system for system in self.systems if not system.recipe.control]
        by_model = ([system for system in real if system.recipe.model == model] for model in self.models)
        return [selected(systems) for systems in by_model if systems]

    def caveats(self) -> list[str]:
        """Why some models' figures cannot be taken at face value, each with the model's name if there are several."""
        notes = []
        for system in self.best_of_each_model:
            prefix = f"{system.recipe.model}: " if len(self.models) > 1 else ""
            notes += [prefix + caveat for caveat in system.caveats]
        return notes

    def paper(self, system: System) -> tuple[float, float] | None:
        """The dev and test accuracy that were published for this recipe on WiC, with a biLM."""
        _, control, state, similarity, _ = system.recipe
        provenance = system.first.run.provenance
        is_bilm = provenance.settings.get("model.objective") in ("joint", "separate") or not provenance.id
        applies = self.task == "wic" and not self.info.path and is_bilm and not control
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


class Study:
    def __init__(self, runs: Sequence[Run]) -> None:
        runs = in_fixed_order(runs)
        self.runs, self.labels = runs, model_labels(run.provenance for run in runs)
        self.models: dict[str, list[Provenance]] = {}
        """Each label's seeds."""
        for provenance in {run.provenance.id: run.provenance for run in runs}.values():
            self.models.setdefault(self.labels[provenance.id], []).append(provenance)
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
        system = System(Recipe(run.provenance.name, None, None, None, None), {None: Trial(run, 0)}, number)
        systems.insert(sum(not other.recipe.control for other in systems), system)
        self.sections[self.sections.index(section)] = Section(section.task, section.name, section.sizes, systems)

    def _systems(self, runs: list[Run]) -> list[System]:
        """The models' systems, and then the controls."""
        # A selection over several runs comes first, and so takes the place of each one's own.
        by_subject: dict[tuple[str | None, str | None], dict[Recipe, System]] = {}
        recipes = _Recipes(runs, self.labels)
        for run in [*nested_over_runs(runs), *runs]:
            for position, record in enumerate(run.scored):
                recipe = recipes.of(run, record)
                systems = by_subject.setdefault((recipe.model, recipe.control), {})
                trials = systems.setdefault(recipe, System(recipe)).trials
                # The same model scored twice in the same way is one seed, not two.
                seed = run.provenance.id if recipe.model else None, record.params.get("seed")
                if seed not in trials or not trials[seed].run.predictions:
                    trials[seed] = Trial(run, position)
        pooled = [system for systems in by_subject.values() for system in with_all_seeds_pooled(list(systems.values()))]
        order = [*self.models, None]
        return sorted(
            pooled, key=lambda system: (bool(system.recipe.control), order.index(system.recipe.model), system.is_nested)
        )


class _Recipes:
    """Names each record of some runs on the same items, by all that sets it apart from the others."""

    def __init__(self, runs: list[Run], model_labels: dict[str, str]) -> None:
        self._model_labels = model_labels
        self._similarity_names = _similarity_names(runs)
        real = [record.params for run in runs for record in run.scored if "control" not in record.params]
        keys = dict.fromkeys(key for params in real for key in params if key not in _IN_A_RECIPE)
        self._varied_params = [key for key in keys if len({str(params.get(key)) for params in real}) > 1]
        values: dict[tuple[str, str], set[str]] = {}
        for run in runs:
            for key, value in run.scoring_settings.items():
                values.setdefault((model_labels[run.provenance.id], key), set()).add(str(value))
        self._varied_settings = {model_and_key for model_and_key, distinct in values.items() if len(distinct) > 1}
        fitted_on = {run.task_digest for run in runs if "saved" not in run.scored[0].params} - {None}
        self._has_several_training_sets = len(fitted_on) > 1

    def of(self, run: Run, record: Record) -> Recipe:
        params = record.params
        control = params.get("control")
        # A control that names no state reads no encoder, and is the same for every model.
        model = None if control and not params.get("state") else self._model_labels[run.provenance.id]
        sources = [f"fitted on {run.task_path}"] if self._has_several_training_sets and run.task_path and model else []
        if record.is_nested:
            return Recipe(model, control, ", ".join([IN_EACH_FOLD, *sources]), None, None)
        details = [f"{key}={params[key]}" for key in self._varied_params if key in params]
        settings = run.scoring_settings.items()
        details += [f"{key}={value}" for key, value in settings if (model, key) in self._varied_settings]
        state = ", ".join(map(str, filter(None, [params.get("state"), *details, *sources]))) or None
        kind = params.get("similarity")
        similarity = self._similarity_names.get((kind, run.code.get(str(kind))))
        C = "auto" if any(name.startswith(C_CURVE) for name in record.metrics) else params.get("C")
        return Recipe(model, control, state, similarity, C)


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
