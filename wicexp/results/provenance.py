"""How a model was trained: what lets a report name it, and pool it with its other seeds."""

import csv
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wicexp.components.component import TARGET
from wicexp.components.registry import PYTHON
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.records import load_results

FORMAT = 3
"""Format 1 has no checksums, and format 2 no `checked_tasks`."""
FILE = "training.json"

_SECTIONS = ("model.", "optimizer.", "data.", "trainer.", "callbacks.")
_BESIDE_THE_POINT = (
    "data.path",
    "data.books_path",
    "trainer.accelerator",
    "trainer.strategy",
    "trainer.kernel",
    "trainer.val_check_interval",
    "trainer.limit_val_batches",
    "trainer.deterministic",
    "trainer.detect_anomaly",
    "trainer.profiler",
)
_CURVE_POINTS = 200
_IMPLIED: dict[str, dict[str, Any]] = {
    "model": {"width": 1, "cells": 1, "layers": 1, "tied": False, "softmax": "sampled", "negatives": 2, "dense": 0}
    | {"dropout": 0.0, "filter_widths": [], "filters": [], "characters": 32, "character_width": 15, "window": 5}
    | {"random_unknowns": False},
    "optimizer": {"embedding_lr": 1.0, "softmax_lr": 1.0, "damping": 1.0, "warmup": 0.0, "decay": 1.0, "name": "adam"},
    "data": {"lemmatize": False, "pairs": [], "cleaning": 1},
    "task": {"language": "en", "folds": 5, "widths": [1, 2, 3], "filters": 100, "dropout": 0.3, "lr": 0.005}
    | {"lr_decay": 0.7, "batch_size": 50, "epochs": 10, "patience": 2, "cross_validate": False},
}


def implied_settings() -> dict[str, Any]:
    """What a stored run had for the keys that it lacks, which are newer than it or belong to another kind of part."""
    sections = {f"{section}.{key}": value for section, values in _IMPLIED.items() for key, value in values.items()}
    return sections | {"precision": "32"}


@dataclass
class Provenance:
    id: str
    """Differs between any two trainings."""
    name: str
    seed: int | None = None
    corpus: str | None = None
    """Its digest."""
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    """For each metric, points of (tokens read, value)."""
    checked_tasks: list[str] | None = None
    """Of a model that learned senses: the data sets whose sentences were found and left out of its text."""

    def __post_init__(self) -> None:
        implied = {key: value for key, value in implied_settings().items() if key.startswith(_SECTIONS)}
        self.settings = self.settings and self.settings | implied | self.settings

    @classmethod
    def of_training(cls, folder: Path, run: dict[str, Any], metrics: dict[str, float]) -> "Provenance":
        """From a run folder and what its run.json holds."""
        settings = {}
        for key, value in run["settings"].items():
            if key.startswith(_SECTIONS) and key not in _BESIDE_THE_POINT:
                # A model folder holds no import path, so a user's class is kept by its name alone.
                settings[key.replace(TARGET, "class")] = value.rpartition(".")[2] if key.endswith(TARGET) else value
        settings["data.name"] = run.get("sources", settings["data.name"])
        if start := run["settings"].get("model_dir"):
            settings["model_dir"] = start.rpartition(".")[2] if start.startswith(PYTHON) else start
        if teacher := run["settings"].get("teacher"):
            settings["teacher"] = teacher
        if settings.get("model.objective") == "pairs":
            settings["state"] = run["settings"]["state"]
        name, seed, corpus = settings.pop("model.name"), run["settings"]["seed"], run["facts"].get("the corpus")
        curves = _curves(folder / "metrics.csv")
        training_id = f"{run['id']}-{metrics.get('train/tokens', 0)}"
        return cls(training_id, name, seed, corpus, settings, metrics, curves, run.get("checked_tasks"))

    def save(self, model: Path) -> None:
        write_json(model / FILE, FORMAT, asdict(self))


def load_provenance(model: Path) -> Provenance | None:
    """A model folder without a record of its own may still lie in the run folder that trained it."""
    run = model.resolve().parent
    try:
        if (model / FILE).exists():
            content = read_json(model / FILE, FORMAT)
            typed(content, Provenance, model / FILE)
            return Provenance(**{key: value for key, value in content.items() if key != "format"})
        if model.resolve().name == "model" and (run / "run.json").exists() and (run / "results.json").exists():
            state = read_json(run / "run.json", FORMAT)
            if state["command"] == "train":
                return Provenance.of_training(run, state, load_results(run / "results.json")[0].metrics)
    except (KeyError, TypeError) as error:
        raise WicexpError(f"The record of how {model} was trained is damaged. Copy the folder again.") from error
    return None


def _curves(path: Path) -> dict[str, list[list[float]]]:
    curves: dict[str, list[list[float]]] = {}
    tokens = 0.0
    for row in csv.DictReader(path.read_text("utf-8", "replace").split("\n")[:-1] if path.exists() else []):
        with suppress(ValueError):  # A damaged row costs only its point.
            tokens = float(row.get("train/tokens") or tokens)
        for name, value in row.items():
            if value and name and name.endswith(("/loss", "perplexity")):
                with suppress(ValueError):
                    curves.setdefault(name, []).append([tokens, float(f"{float(value):.5g}")])
    # Thinned from the end, so that the last point stays.
    return {name: points[:: -(len(points) // _CURVE_POINTS + 1)][::-1] for name, points in curves.items()}
