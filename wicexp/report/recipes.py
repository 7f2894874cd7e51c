"""Name each record by all that sets it apart from the other records on the same items."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from wicexp.components.registry import PYTHON
from wicexp.report.distinct import distinct
from wicexp.report.systems import Recipe
from wicexp.results.records import C_CURVE, SELECTION, Record
from wicexp.results.stored_runs import Run

IN_EACH_FOLD = "selected in each fold"
"""What the column `state` shows for a nested cross-validation."""
_NOT_LISTED_AFTER_THE_STATE = ("state", "similarity", "C", "seed", SELECTION)


class RecipeNamer:
    """Make the recipes for some runs on the same items. A recipe names only what differs between those runs."""

    def __init__(self, runs: Sequence[Run], model_labels: Mapping[str, str]) -> None:
        self._model_labels = model_labels
        self._similarity_names = _similarity_names(runs)
        self._varied_params = _varied_params(runs)
        self._setting_values: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        """The values that each model was scored with, by the model's label and the setting's key."""
        for run in runs:
            for key, value in run.scoring_settings.items():
                self._setting_values[model_labels[run.provenance.id], key].add(str(value))
        fitted_runs = [run for run in runs if "saved" not in run.scored[0].params]
        training_sets = {run.task_digest for run in fitted_runs if run.task_digest is not None}
        self._has_several_training_sets = len(training_sets) > 1

    def recipe(self, run: Run, record: Record) -> Recipe:
        """Return the recipe of one of a run's scored records."""
        # A baseline that names no state uses no encoder, and is the same for every model.
        needs_model = not record.is_control or bool(record.state)
        model = self._model_labels[run.provenance.id] if needs_model else None
        training_set = []  # This has at most one phrase.
        if self._has_several_training_sets and run.task_path and model:
            training_set.append(f"fitted on {run.task_path}")
        if record.is_nested:
            return Recipe(model, record.control, state=", ".join([IN_EACH_FOLD, *training_set]))

        details = [str(record.state)] if record.state else []
        details += [f"{key}={record.params[key]}" for key in self._varied_params if key in record.params]
        for key, value in run.scoring_settings.items():
            if len(self._setting_values[model, key]) > 1:
                details.append(f"{key}={value}")
        selected_its_C = any(name.startswith(C_CURVE) for name in record.metrics)
        return Recipe(
            model,
            record.control,
            state=", ".join(details + training_set) or None,
            similarity=self._similarity_names.get(_similarity_and_code(run, record)),
            C="auto" if selected_its_C else record.params.get("C"),
        )


def _varied_params(runs: Sequence[Run]) -> list[str]:
    """Return the params that differ between the models' records, and have no column of their own."""
    records = [record for run in runs for record in run.scored if not record.is_control]
    varied = []
    for key in distinct(key for record in records for key in record.params):
        values = {str(record.params.get(key)) for record in records}
        if len(values) > 1 and key not in _NOT_LISTED_AFTER_THE_STATE:
            varied.append(key)
    return varied


def _similarity_and_code(run: Run, record: Record) -> tuple[str | None, str | None]:
    """Return a similarity's name and the hash of its source, since two runs may mean different code by one name."""
    return record.similarity, run.code.get(str(record.similarity))


def _similarity_names(runs: Sequence[Run]) -> dict[tuple[str | None, str | None], str]:
    """Return a short name for each similarity, with a number after it if an earlier similarity has that name."""
    names = {}
    times_used: Counter[str] = Counter()
    for run in runs:
        for record in run.scored:
            key = _similarity_and_code(run, record)
            if not record.similarity or key in names:
                continue
            name = str(record.similarity)
            if name.startswith(PYTHON):
                name = name.rpartition(".")[2]
            times_used[name] += 1
            names[key] = name if times_used[name] == 1 else f"{name} ({times_used[name]})"
    return names
