"""The table of a study's models: their sizes, how they were trained, and their perplexities."""

import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from wicexp.report.figures import integer
from wicexp.report.models import distinguishing_settings
from wicexp.report.study import Study
from wicexp.report.table import Cell, Number, Table
from wicexp.results.provenance import Provenance
from wicexp.results.stored_runs import MODEL, Run

_METRIC_COLUMNS = {
    "train/tokens": ("tokens read", ",.0f"),
    "train/seconds": ("seconds", ",.0f"),
    "valid/pseudo_perplexity": ("valid pseudo-perplexity", ",.1f"),
    "valid/perplexity": ("valid perplexity", ",.1f"),
    "test/pseudo_perplexity": ("test pseudo-perplexity", ",.1f"),
    "test/perplexity": ("test perplexity", ",.1f"),
}
"""The column's name and the format of its numbers, by the metric's key."""
_CLASSIFIER_WEIGHTS = "classifier.safetensors"


def models_table(study: Study) -> Table:
    """Return a row for each seed of each model, and one more for each further corpus that it was scored on."""
    rows: list[list[Cell]] = []
    for label, seeds in study.models.items():
        for provenance in seeds:
            for row in _model_rows(study, label, provenance):
                if row not in rows:
                    rows.append(row)
    columns = ["model", "seed", "parameters", "learning rate"]
    columns += [name for name, _ in _METRIC_COLUMNS.values()]
    columns.append("test corpus")

    notes = []
    for label in study.models:
        settings = _settings_beyond_the_label(study, label)
        if settings:
            notes.append(f"{study.printed(label)} also differs in: {', '.join(settings)}.")
    if len(study.models) > 1:
        notes.append("Perplexities compare only within a column, and only on one corpus and vocabulary.")
    names = [study.printed(seeds[0].name) for label, seeds in study.models.items() if label not in study.new_names]
    return Table(
        name="models",
        title=f"Models: {', '.join(dict.fromkeys(names))}" if names else "Models",
        columns=columns,
        rows=rows,
        note="\n".join(notes),
        naming_columns=["model", "seed"],
    ).compact()


def has_shortened_labels(study: Study) -> bool:
    """Return whether any model differs from the others in a setting that its label leaves out."""
    return any(_settings_beyond_the_label(study, label) for label in study.models)


def _settings_beyond_the_label(study: Study, label: str) -> list[str]:
    all_models = [run.provenance for run in study.runs]
    settings = distinguishing_settings(study.models[label][0], all_models).values()
    return [setting for setting in settings if f", {setting}," not in f", {label.partition(' (')[0]},"]


def _model_rows(study: Study, label: str, provenance: Provenance) -> list[list[Cell]]:
    runs = [run for run in study.runs if run.provenance.id == provenance.id]
    parameter_count = _parameter_count(runs)
    # A module with its own optimiser ignores the run's, and its training reports the learning rate that it used.
    learning_rate = provenance.metrics.get("train/learning_rate", provenance.settings.get("optimizer.lr"))
    description: list[Cell] = [
        study.printed(label),
        integer(provenance.seed),
        Number(parameter_count, ",d") if parameter_count else None,
        Number(learning_rate, "g") if isinstance(learning_rate, int | float) else None,
    ]
    rows: list[list[Cell]] = []
    for run in runs:
        for record in run.records:
            if not record.is_scored and "test/tokens" in record.metrics:
                rows.append([*description, *_metric_cells(provenance.metrics | record.metrics), run.task_path])
    return rows or [[*description, *_metric_cells(provenance.metrics), None]]


def _metric_cells(metrics: dict[str, float]) -> list[Cell]:
    return [Number(metrics[key], style) if key in metrics else None for key, (_, style) in _METRIC_COLUMNS.items()]


def _parameter_count(runs: list[Run]) -> int:
    """Count the encoder's weights in the first of these runs that has a model folder, or return 0."""
    for folder in dict.fromkeys(run.folder / MODEL for run in runs):
        files = [path for path in folder.rglob("*.safetensors") if path.name != _CLASSIFIER_WEIGHTS]
        try:
            if files:
                return sum(map(_weights_in, files))
        except (OSError, SafetensorError):
            continue  # A report needs only the results, so damaged weights cost it only this figure.
    return 0


def _weights_in(path: Path) -> int:
    """Count a file's weights from its header alone."""
    with safe_open(path, framework="numpy") as file:
        names = file.keys()
        return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
