"""How a model was trained: what lets a report name it, and pool it with its other seeds."""

import csv
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Required, TypedDict

from wicexp.components.component import HYDRA_TARGET_KEY
from wicexp.components.registry import PYTHON
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.fingerprints import code_digests
from wicexp.results.records import load_results
from wicexp.results.stored_keys import from_stored, to_stored

FORMAT = 3
"""The version of training.json. Format 1 has no checksums, and format 2 has no `checked_tasks`."""
FILE = "training.json"
CLASS = "class"
"""The last name in the key of the setting that names a user's class, as in `model.class`."""
CODE = "_code_"
"""The last name in the key of the setting that holds a hash of a user's code, as in `model._code_`."""
VALIDATION_LOSS = re.compile(r"(val|valid|validation)[/_]loss")
"""The names under which a LightningModule commonly logs its validation loss."""

_SECTIONS = ("model.", "optimizer.", "data.", "trainer.", "callbacks.")
"""The sections of a run's settings that say how its model was trained."""
_SECTION_OF_COMPONENT = {"the model": "model", "the loss": "model.loss", "the optimizer": "optimizer"}
"""The section of the settings for each component of a training, by the component's name in run.json's fingerprints."""
_CALLBACK = "the callback "
"""The prefix of a callback's name in run.json's fingerprints."""
_MAX_CURVE_POINTS = 200

_IMPLIED: dict[str, dict[str, Any]] = {
    "model": {
        "width": 1,
        "cells": 1,
        "layers": 1,
        "tied": False,
        "softmax": "sampled",
        "negatives": 2,
        "dense": 0,
        "dropout": 0.0,
        "filter_widths": [],
        "filters": [],
        "characters": 32,
        "character_width": 15,
        "window": 5,
        "random_unknowns": False,
        "adapter_rank": 0,
        "repeats": 1,
        "relatives": 0,
        "gloss_encoder": None,
        "swap_rate": 0.0,
        "lowercase_rate": 0.0,
        "stores_tagger": False,
        "languages": None,
        "default_grain": "coarse",
    },
    "optimizer": {"embedding_lr": 1.0, "softmax_lr": 1.0, "damping": 1.0, "warmup": 0.0, "decay": 1.0, "name": "adam"},
    "data": {"lemmatize": False, "pairs": [], "cleaning": 1},
    "task": {
        "language": "en",
        "folds": 5,
        "widths": [1, 2, 3],
        "filters": 100,
        "dropout": 0.3,
        "lr": 0.005,
        "lr_decay": 0.7,
        "batch_size": 50,
        "epochs": 10,
        "patience": 2,
        "cross_validate": False,
    },
}
"""The value to assume, by section and key, for each setting that a stored run may lack."""
_INCIDENTAL_IN_OLD_RUNS = (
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
"""The keys that only say where or how a training ran, in the runs whose model has no training.json.

A new setting is not added here. Declare `Trait.INCIDENTAL` on its field instead.
"""


def implied_settings() -> dict[str, Any]:
    """Return the values to assume for keys that a stored run lacks, since they are newer or of another component."""
    settings: dict[str, Any] = {}
    for section, values in _IMPLIED.items():
        settings |= {f"{section}.{key}": value for key, value in values.items()}
    return settings | {"precision": "32"}


class StoredProvenance(TypedDict, total=False):
    """The stored keys of training.json, and of the entry `origin` in run.json, with their types."""

    id: Required[str]
    name: Required[str]
    seed: int | None
    corpus: str | None
    settings: dict[str, Any]
    metrics: dict[str, float]
    curves: dict[str, list[list[float]]]
    checked_tasks: list[str] | None


# Each stored key, in the file's order, with the attribute that it holds. Attributes may be renamed, and keys may not.
_KEYS = {
    "id": "id",
    "name": "name",
    "seed": "seed",
    "corpus": "corpus",
    "settings": "settings",
    "metrics": "metrics",
    "curves": "curves",
    "checked_tasks": "checked_tasks",
}


@dataclass
class Provenance:
    """How a model was trained. For a model that wicexp did not train, only the id and the name are known."""

    id: str
    """An identifier that differs between any two trainings."""
    name: str
    seed: int | None = None
    corpus: str | None = None
    """The digest of the corpus."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings that decided the weights, under dotted keys. They include a hash of each user component's code."""
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    """For each metric, points of (tokens read, value)."""
    checked_tasks: list[str] | None = None
    """For a sense-tuned model, the data sets whose sentences were found and left out of its training text."""

    def __post_init__(self) -> None:
        if not self.settings:
            return
        self.settings = dict(self.settings)
        for key, value in implied_settings().items():
            if key.startswith(_SECTIONS):
                self.settings.setdefault(key, value)

    @classmethod
    def of_training(cls, folder: Path, run: dict[str, Any], metrics: dict[str, float]) -> "Provenance":
        """Make the provenance from a run folder and its run.json, whose incidental settings the caller has removed."""
        settings = _model_settings(run["settings"])
        settings |= _code_settings(run["facts"])
        settings["data.name"] = run.get("sources", settings["data.name"])
        name = settings.pop("model.name")
        return cls(
            id=f"{run['id']}-{metrics.get('train/tokens', 0)}",
            name=name,
            seed=run["settings"]["seed"],
            corpus=run["facts"].get("the corpus"),
            settings=settings,
            metrics=metrics,
            curves=_read_curves(folder / "metrics.csv"),
            checked_tasks=run.get("checked_tasks"),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, object]) -> "Provenance":
        """Make the provenance from stored values that have been checked against `StoredProvenance`."""
        return cls(**from_stored(stored, _KEYS))

    def to_json(self) -> dict[str, Any]:
        """Return the form that training.json and run.json store."""
        return to_stored(self, _KEYS)

    def completed_from_run(self, folder: Path, run: Mapping[str, Any]) -> "Provenance":
        """Add what earlier releases left out for a user's components: the code's hashes, and curves such as val_loss.

        `run` is the run.json in `folder`. Nothing is added unless that run trained this model.
        """
        is_training_run = run.get("command") == "train" and self.id.startswith(f"{run.get('id')}-")
        if not is_training_run:
            return self
        code_settings = _code_settings(run.get("facts", {}))
        if code_settings.keys() <= self.settings.keys():
            return self
        curves = _read_curves(folder / "metrics.csv") | self.curves
        return replace(self, settings=self.settings | code_settings, curves=curves)

    def save(self, model: Path) -> None:
        """Write training.json into the model folder."""
        write_json(model / FILE, FORMAT, self.to_json())


def load_provenance(model: Path) -> Provenance | None:
    """Read how the model in this folder was trained, or return None if there is no record of its training."""
    try:
        if not (model / FILE).exists():
            return _provenance_from_run(model)
        content = read_json(model / FILE, FORMAT)
        # This only checks the types. Its result is not used, since it would turn counts into floats.
        typed(content, StoredProvenance, model / FILE)
    except (KeyError, TypeError) as error:
        raise WicexpError(f"The record of how {model} was trained is damaged. Copy the folder again.") from error
    provenance = Provenance.from_json(content)
    run_folder = model.resolve().parent
    try:
        run = read_json(run_folder / "run.json", FORMAT)
    except WicexpError:  # A model folder can be used without its run.
        return provenance
    return provenance.completed_from_run(run_folder, run)


def _provenance_from_run(model: Path) -> Provenance | None:
    """Read the provenance of an early model without training.json, if the model is still in its training run."""
    model = model.resolve()
    folder = model.parent
    is_in_finished_run = (folder / "run.json").exists() and (folder / "results.json").exists()
    if model.name != "model" or not is_in_finished_run:
        return None
    run = read_json(folder / "run.json", FORMAT)
    if run["command"] != "train":
        return None
    settings = {key: value for key, value in run["settings"].items() if key not in _INCIDENTAL_IN_OLD_RUNS}
    training_record = load_results(folder / "results.json")[0]
    return Provenance.of_training(folder, run | {"settings": settings}, training_record.metrics)


def _model_settings(run_settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that decided the weights. Import paths are cut to class names: a model folder has none."""
    settings = {}
    for key, value in run_settings.items():
        if not key.startswith(_SECTIONS):
            continue
        if key.endswith(HYDRA_TARGET_KEY):
            settings[key.replace(HYDRA_TARGET_KEY, CLASS)] = value.rpartition(".")[2]
        else:
            settings[key] = value
    starting_model = run_settings.get("model_dir")
    if starting_model:
        is_import_path = starting_model.startswith(PYTHON)
        settings["model_dir"] = starting_model.rpartition(".")[2] if is_import_path else starting_model
    if run_settings.get("teacher"):
        settings["teacher"] = run_settings["teacher"]
    if settings.get("model.objective") == "pairs":  # Fine-tuning trains one state.
        settings["state"] = run_settings["state"]
    return settings


def _code_settings(fingerprints: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the hash of each user component that took part in a training, under keys such as `model._code_`.

    Tasks and similarities are left out, since they do not change the weights.
    """
    settings = {}
    for component, digest in code_digests(fingerprints).items():
        if component in _SECTION_OF_COMPONENT:
            settings[f"{_SECTION_OF_COMPONENT[component]}.{CODE}"] = digest
        elif component.startswith(_CALLBACK):
            settings[f"callbacks.{component.removeprefix(_CALLBACK)}.{CODE}"] = digest
    return settings


def _has_curve(metric: str) -> bool:
    return metric.endswith(("/loss", "perplexity")) or VALIDATION_LOSS.fullmatch(metric) is not None


def _read_curves(path: Path) -> dict[str, list[list[float]]]:
    """Read each loss and perplexity in metrics.csv against the tokens read. Damaged values are skipped."""
    if not path.exists():
        return {}
    complete_lines = path.read_text("utf-8", "replace").split("\n")[:-1]
    curves: dict[str, list[list[float]]] = {}
    tokens = 0.0
    for row in csv.DictReader(complete_lines):
        with suppress(ValueError):
            tokens = float(row.get("train/tokens") or tokens)
        for name, value in row.items():
            if value and name and _has_curve(name):
                with suppress(ValueError):
                    rounded = float(f"{float(value):.5g}")
                    curves.setdefault(name, []).append([tokens, rounded])
    return {name: _thin_curve(points) for name, points in curves.items()}


def _thin_curve(points: list[list[float]]) -> list[list[float]]:
    """Keep evenly spaced points, counted from the end so that the last one stays."""
    stride = len(points) // _MAX_CURVE_POINTS + 1
    first = (len(points) - 1) % stride
    return points[first::stride]
