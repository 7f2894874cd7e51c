"""The table of a study's models: their sizes, how they were trained, and their perplexities."""

import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from wicexp.report.distinct import distinct
from wicexp.report.models import differs_in_code, distinguishing_settings, provenance_by_id
from wicexp.report.number_formats import integer
from wicexp.report.study import Study
from wicexp.report.table import Cell, Number, Table
from wicexp.results.provenance import VALIDATION_LOSS, Provenance
from wicexp.results.stored_runs import MODEL, Run

_METRIC_COLUMNS = {
    "train/tokens": ("tokens read", ",.0f"),
    "train/seconds": ("seconds", ",.0f"),
    "valid/loss": ("valid loss", ".3f"),
    "valid/pseudo_perplexity": ("valid pseudo-perplexity", ",.1f"),
    "valid/perplexity": ("valid perplexity", ",.1f"),
    "test/pseudo_perplexity": ("test pseudo-perplexity", ",.1f"),
    "test/perplexity": ("test perplexity", ",.1f"),
}
"""The column's name and the format of its numbers, by the metric's key."""
_CLASSIFIER_WEIGHTS = "classifier.safetensors"


def models_table(study: Study) -> Table:
    """Return a row for each seed of each model, and one more for each further corpus that the seed was scored on."""
    rows: list[list[Cell]] = []
    for label, seeds in study.models.items():
        for provenance in seeds:
            for row in _model_rows(study, label, provenance):
                if row not in rows:
                    rows.append(row)
    columns = ["model", "seed", "parameters", "learning rate"]
    columns += [name for name, _ in _METRIC_COLUMNS.values()]
    columns.append("test corpus")

    names = [study.printed(seeds[0].name) for label, seeds in study.models.items() if label not in study.new_names]
    return Table(
        name="models",
        title=f"Models: {', '.join(distinct(names))}" if names else "Models",
        columns=columns,
        rows=rows,
        note="\n".join(_notes(study)),
        # A model folder does not mark which tensors are parameters. CSV files keep the name that programs read.
        headings={"parameters": "weights and buffers"},
        naming_columns=["model", "seed"],
    ).compact()


def has_labels_to_explain(study: Study) -> bool:
    """Return whether any label leaves out a setting in which the models differ, or shows a hash of the user's code."""
    return any(_settings_beyond_the_label(study, label) or _differs_in_code(study, label) for label in study.models)


def _notes(study: Study) -> list[str]:
    """Explain the labels, and say which columns can be compared."""
    notes = []
    for label in study.models:
        settings = _settings_beyond_the_label(study, label)
        if settings:
            notes.append(f"{study.printed(label)} also differs in: {', '.join(settings)}.")
    labels_with_code = [label for label in study.models if _differs_in_code(study, label)]
    if labels_with_code:
        notes.append("Your code changed between these trainings, and code= gives a hash of each version.")
    for label in labels_with_code:
        first_run = next(run for run in study.runs if study.labels[run.provenance.id] == label)
        notes.append(f"{study.printed(label)} is the model of {first_run.folder}.")
    if len(study.models) > 1:
        notes.append("Perplexities compare only within a column, and only on one corpus and vocabulary.")
        if any(_validation_loss(model.metrics) is not None for model in _all_models(study)):
            notes.append("Losses compare only between models with the same loss function.")
    return notes


def _all_models(study: Study) -> list[Provenance]:
    return list(provenance_by_id(run.provenance for run in study.runs).values())


def _differs_in_code(study: Study, label: str) -> bool:
    return differs_in_code(study.models[label][0], _all_models(study))


def _settings_beyond_the_label(study: Study, label: str) -> list[str]:
    settings = distinguishing_settings(study.models[label][0], _all_models(study)).values()
    without_number = label.partition(" (")[0]
    # The commas on both sides keep `width=6` from matching `width=64`.
    return [setting for setting in settings if f", {setting}," not in f", {without_number},"]


def _model_rows(study: Study, label: str, provenance: Provenance) -> list[list[Cell]]:
    """Return a row for each test corpus that one trained model was scored on, or one row if there is none."""
    runs = [run for run in study.runs if run.provenance.id == provenance.id]
    weight_count = _saved_weight_count(runs)
    # A module that conscores an optimiser ignores `optimizer.lr`, and reports the learning rate that it used.
    learning_rate = provenance.metrics.get("train/learning_rate", provenance.settings.get("optimizer.lr"))
    description: list[Cell] = [
        study.printed(label),
        integer(provenance.seed),
        Number(weight_count, ",d") if weight_count else None,
        Number(learning_rate, "g") if isinstance(learning_rate, int | float) else None,
    ]
    rows: list[list[Cell]] = []
    for run in runs:
        for record in run.records:
            if not record.is_scored and "test/tokens" in record.metrics:
                rows.append([*description, *_metric_cells(provenance.metrics | record.metrics), run.task_path])
    return rows or [[*description, *_metric_cells(provenance.metrics), None]]


def _validation_loss(metrics: dict[str, float]) -> float | None:
    """Return valid/loss, or else the validation loss that a user's module logged under a name such as val_loss."""
    if "valid/loss" in metrics:
        return metrics["valid/loss"]
    return next((value for name, value in metrics.items() if VALIDATION_LOSS.fullmatch(name)), None)


def _metric_cells(metrics: dict[str, float]) -> list[Cell]:
    validation_loss = _validation_loss(metrics)
    if validation_loss is not None:
        metrics = metrics | {"valid/loss": validation_loss}
    return [Number(metrics[key], style) if key in metrics else None for key, (_, style) in _METRIC_COLUMNS.items()]


def _saved_weight_count(runs: list[Run]) -> int:
    """Count the encoder's weights and buffers in the first of these runs that has a model folder, or return 0."""
    for folder in distinct(run.folder / MODEL for run in runs):
        files = [path for path in folder.rglob("*.safetensors") if path.name != _CLASSIFIER_WEIGHTS]
        try:
            if files:
                return sum(map(_weights_in, files))
        except (OSError, SafetensorError):
            continue  # A report needs only the results, so the count is left out if the weights are damaged.
    return 0


def _weights_in(path: Path) -> int:
    """Count a file's weights from its header alone."""
    with safe_open(path, framework="numpy") as file:
        names = file.keys()
        return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
