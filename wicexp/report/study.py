"""Any set of runs as one study: its models, and for each task the systems, each pooled over seeds."""

from collections.abc import Sequence
from dataclasses import replace

from wicexp.report.models import model_labels, provenance_by_id
from wicexp.report.nested import nested_over_runs
from wicexp.report.recipes import RecipeNamer
from wicexp.report.section import Section
from wicexp.report.systems import Recipe, Seed, System, Trial, with_all_seeds_pooled
from wicexp.results.provenance import Provenance
from wicexp.results.stored_runs import Run, in_fixed_order


class Study:
    """A set of runs, grouped into models and tasks. The order in which the runs are given makes no difference.

    Attributes:
        runs: The runs, in the order of their folders.
        labels: Each model's label, by the id of its provenance. Seeds of one model share a label.
        models: The provenance of each seed, by the labels of the models that are shown.
        sections: A section for each set of items that was scored.
        new_names: The user's names for models, baselines, states and similarities.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = in_fixed_order(runs)
        provenances = provenance_by_id(run.provenance for run in self.runs)
        self.labels = model_labels(provenances.values())
        self.new_names: dict[str, str] = {}

        self.models: dict[str, list[Provenance]] = {}
        for provenance in provenances.values():
            self.models.setdefault(self.labels[provenance.id], []).append(provenance)

        self.sections: list[Section] = []
        for group in _group_by_items(self.runs):
            task = group[0].scored[0].task
            earlier = [section for section in self.sections if section.task == task]
            name = f"{task}-{len(earlier) + 1}" if earlier else task
            self.sections.append(Section(task, name, group[0].sizes, self._systems(group)))

        systems = [system for section in self.sections for system in section.all_systems]
        for number, system in enumerate(systems, 1):
            system.number = number

    def printed(self, name: str) -> str:
        """Return a model's or a baseline's name as it is printed."""
        return self.new_names.get(name, name)

    def add(self, section: Section, run: Run) -> None:
        """Add another system's predictions to a section, with the last row number, so that no other changes."""
        number = 1 + sum(len(other.all_systems) for other in self.sections)
        added = System(Recipe(run.provenance.name), {Seed(): Trial(run, position=0)}, number)
        models = [system for system in section.all_systems if not system.recipe.baseline]
        baselines = [system for system in section.all_systems if system.recipe.baseline]
        self.sections[self.sections.index(section)] = replace(section, all_systems=[*models, added, *baselines])

    def _systems(self, runs: list[Run]) -> list[System]:
        """Return the systems of runs on the same items: the models', and then the baselines."""
        namer = RecipeNamer(runs, self.labels)
        by_subject: dict[Recipe, dict[Recipe, System]] = {}
        # A selection over several runs comes first, and so replaces the single runs' selections.
        for run in [*nested_over_runs(runs), *runs]:
            for position, record in enumerate(run.scored):
                recipe = namer.recipe(run, record)
                subjects_systems = by_subject.setdefault(recipe.subject, {})
                system = subjects_systems.setdefault(recipe, System(recipe))
                # The same model scored twice in the same way is one seed, not two.
                seed = Seed(run.provenance.id if recipe.model else None, record.params.get("seed"))
                earlier_trial = system.trials.get(seed)
                if earlier_trial is None or not earlier_trial.run.predictions:
                    system.trials[seed] = Trial(run, position)

        systems = []
        for subjects_systems in by_subject.values():
            systems += with_all_seeds_pooled(list(subjects_systems.values()))
        model_order = [*self.models, None]

        def table_order(system: System) -> tuple[bool, int, bool]:
            return bool(system.recipe.baseline), model_order.index(system.recipe.model), system.is_nested

        return sorted(systems, key=table_order)


def _group_by_items(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that scored a task, so that any two in a group scored the same items."""
    groups: list[list[Run]] = []
    for run in runs:
        if not run.scored:
            continue
        matching = [group for group in groups if all(_have_same_items(run, other) for other in group)]
        if matching:
            matching[0].append(run)
        else:
            groups.append([run])
    return groups


def _have_same_items(first: Run, second: Run) -> bool:
    """Return whether two runs scored one task on the same items, judged by their predictions or else their digests."""
    if first.scored[0].task != second.scored[0].task:
        return False
    if first.info.metric != second.info.metric or first.sizes != second.sizes:
        return False
    both_have_predictions = first.items and second.items
    if not both_have_predictions and first.task_digest and second.task_digest:
        return first.task_digest == second.task_digest
    shared_splits = first.items.keys() & second.items.keys()
    return all(first.items[split] == second.items[split] for split in shared_splits)
