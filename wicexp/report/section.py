"""The systems of one task in a study: which are shown, which is selected on dev, and what each is called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wicexp.report.distinct import distinct
from wicexp.report.systems import TIE, Recipe, Seed, System, best_on_dev, select_system
from wicexp.results.records import C_CURVE, TaskInfo

Curve = dict[float, list[float]]
"""Each seed's score at each value of C."""


@dataclass(frozen=True, eq=False)
class Section:
    """A section has the systems that were scored on the same items."""

    task: str
    name: str
    """The task's name, with a number after it where an earlier section has other items of the same task."""
    sizes: dict[str, int]
    """The number of items of dev and of test, where they were scored."""
    all_systems: list[System]
    """The models' systems, and then the baselines."""
    hidden: frozenset[System] = frozenset()
    """The systems that the user left out. They still count wherever something is selected or corrected."""
    new_names: Mapping[str, str] = field(default_factory=dict)
    """The user's names for models, baselines, states and similarities. They change only what is printed."""

    @property
    def info(self) -> TaskInfo:
        """The description of the task."""
        return self.all_systems[0].info

    @property
    def title(self) -> str:
        """The task's title, with whatever else a reader must know of its items."""
        title = self.info.title
        record = self.all_systems[0].first.record
        folds = record.metrics.get("dev/folds")
        is_multilingual = "language" in record.params
        if folds and is_multilingual:
            title += f" (dev is cross-validated in {folds} folds)"
        elif folds:
            title += f" (dev is all of them, cross-validated in {folds} folds)"
        number_suffix = self.name.removeprefix(self.task)  # This is "-2" for a second set of items, and else empty.
        return title + number_suffix.replace("-", ", set ")

    @property
    def has_dev(self) -> bool:
        """Whether there is a dev split to select on."""
        return "dev" in self.sizes

    @property
    def reported_split(self) -> str:
        """The split that is plotted and tested: test where it was scored, and else dev."""
        return "test" if "test" in self.sizes else "dev"

    @cached_property
    def systems(self) -> list[System]:
        """The systems that are shown, at every C."""
        return self._shown(self.all_systems)

    @cached_property
    def models(self) -> list[str]:
        """The labels of the models that are shown, before any renaming."""
        return distinct(system.recipe.model for system in self.systems if system.recipe.model)

    @cached_property
    def all_main(self) -> list[System]:
        """The main rows, hidden or not: one for each state and similarity, and one for each baseline.

        A row's C, and a baseline's state and similarity, are selected on dev.
        """

        def row_of(recipe: Recipe) -> Recipe:
            return recipe.subject if recipe.baseline and self.has_dev else recipe.without_C

        return self._select_in_each_group(row_of)

    @cached_property
    def main(self) -> list[System]:
        """The rows of the task's main table: the systems in `all_main` that are shown."""
        return self._shown(self.all_main)

    @cached_property
    def selected_of_each_subject(self) -> list[System]:
        """The system that is reported for each model and for each baseline, hidden or not."""
        return self._select_in_each_group(lambda recipe: recipe.subject)

    @cached_property
    def selected_of_each_model(self) -> list[System]:
        """The system that is reported for each model that is shown."""
        return [system for system in self._shown(self.selected_of_each_subject) if not system.recipe.baseline]

    @cached_property
    def selected(self) -> System:
        """The best on dev of the models that are shown. Without a dev split, it is the first model by name."""
        return best_on_dev(self.selected_of_each_model or self.systems)

    @property
    def tied(self) -> list[System]:
        """The models' other systems that are shown, and whose score on dev equals the selected system's."""
        candidates = self.selected_of_each_model if self.selected.is_nested else self.main
        rivals = [system for system in candidates if system is not self.selected and not system.recipe.baseline]
        return [system for system in rivals if system.seed_scores("dev") and abs(self.lead(system, "dev")) < TIE]

    @property
    def hides_a_better_model(self) -> bool:
        """Whether a model that is not shown did better on dev than the selected one."""
        if not self.selected.seed_scores("dev"):
            return False
        hidden = [system for system in self.selected_of_each_subject if system in self.hidden]
        models = [system for system in hidden if not system.recipe.baseline and system.seed_scores("dev")]
        return any(self.lead(system, "dev") > TIE for system in models)

    def lead(self, system: System, split: str) -> float:
        """Return by how much a system is better than the selected one. It is negative where the system is worse."""
        difference = system.mean(split) - self.selected.mean(split)
        return difference if self.info.higher_is_better else -difference

    def caveats(self) -> list[str]:
        """Return why some scores cannot be taken at face value, each with its model's name if there are several."""
        caveats = []
        for system in self.selected_of_each_model:
            prefix = f"{self.subject(system)}: " if len(self.models) > 1 else ""
            caveats += [prefix + caveat for caveat in system.caveats]
        return caveats

    def printed(self, name: str) -> str:
        """Return a model's or a baseline's name as it is printed."""
        return self.new_names.get(name, name)

    def printed_method(self, name: str | None) -> str | None:
        """Return a state or a similarity as it is printed. A state's details stay as they are."""
        if not name:
            return None
        first, comma, details = name.partition(", ")
        return "/".join(self.printed(alternative) for alternative in first.split("/")) + comma + details

    def subject(self, system: System) -> str:
        """Return the name of a system's model or baseline, in as few words as tell it from the others."""
        recipe = system.recipe
        if recipe.baseline and recipe.model and len(self.models) > 1:
            return f"{self.printed(recipe.baseline)} ({self.printed(recipe.model)})"
        return self.printed(str(recipe.baseline or recipe.model))

    def describe(self, system: System) -> str:
        """Return a system's name, as in `small: hidden + cosine`. C is added unless dev selected that C."""
        recipe = system.recipe
        method = " + ".join(filter(None, [self.printed_method(recipe.state), self.printed_method(recipe.similarity)]))
        if isinstance(recipe.C, int | float) and system not in self.all_main:
            method += f", C={recipe.C:g}"
        if not method:
            return self.subject(system)
        needs_subject = recipe.baseline or len(self.models) > 1
        return f"{self.subject(system)}: {method}" if needs_subject else method

    def curves_over_C(self, split: str) -> dict[tuple[str, str], Curve]:
        """Return the curves that have several values of C, by the model's label and the printed state."""
        points: dict[tuple[str, str], dict[float, dict[Seed, float]]] = {}
        for system in self.systems:
            recipe = system.recipe
            if recipe.baseline or not recipe.C:
                continue
            state = str(self.printed_method(recipe.state))
            if recipe.similarity == "best":
                state += f" + {self.printed('best')}"
            curve = points.setdefault((str(recipe.model), state), {})
            for seed, trial in system.trials.items():
                scores_by_C = self._scores_by_C(recipe, trial.record.metrics, split)
                for C, score in scores_by_C.items():
                    curve.setdefault(C, {})[seed] = score
        curves = {}
        for model_and_state, curve in points.items():
            if len(curve) > 1:
                curves[model_and_state] = {C: list(curve[C].values()) for C in sorted(curve)}
        return curves

    def _scores_by_C(self, recipe: Recipe, metrics: Mapping[str, float], split: str) -> dict[float, float]:
        """Return a record's score at the C that it was fitted with and, on dev, at each C that `C=auto` tried."""
        scores: dict[float, float] = {}
        main_metric = f"{split}/{self.info.metric}"
        if isinstance(recipe.C, int | float) and main_metric in metrics:
            scores[recipe.C] = metrics[main_metric]
        for name, value in metrics.items():
            if split == "dev" and name.startswith(C_CURVE):
                scores[float(name.removeprefix(C_CURVE))] = value
        return scores

    def _select_in_each_group(self, group_of: Callable[[Recipe], Recipe]) -> list[System]:
        groups: dict[Recipe, list[System]] = {}
        for system in self.all_systems:
            groups.setdefault(group_of(system.recipe), []).append(system)
        return [select_system(group) for group in groups.values()]

    def _shown(self, systems: Sequence[System]) -> list[System]:
        return [system for system in systems if system not in self.hidden]
