"""Finished run folders, read back."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.files import read_json
from wicexp.origin import Origin, load_origin
from wicexp.results import Record, load_results
from wicexp.tasks.predictions import Predictions, load_predictions

FORMAT = 1
"""Of run.json."""
RESULTS, PREDICTIONS, REPORT = "results.json", "predictions.json", "report.html"


@dataclass
class Run:
    folder: Path
    origin: Origin
    records: list[Record]
    predictions: Predictions
    """Empty for a task that makes none."""
    task_path: str | None = None
    task_digest: str | None = None

    @cached_property
    def items(self) -> dict[str, int]:
        """For each split with predictions, a hash of what was scored."""
        splits = self.predictions.items()
        return {name: hash((*(own.labels or ()), *own.pairs, *own.openings)) for name, own in splits}

    @property
    def scored(self) -> list[Record]:
        """The records with an accuracy, in the order of the predictions."""
        return [record for record in self.records if record.is_scored]


def load_run(folder: Path) -> Run:
    state = read_json(folder / "run.json", FORMAT) if (folder / "run.json").exists() else {}
    settings = state.get("settings", {})
    origin = Origin(**state["origin"]) if "origin" in state else load_origin(folder / "model")
    if origin is None:
        name = model_name(str(settings.get("model_dir", folder)))
        origin = Origin(state.get("facts", {}).get("the model", str(folder.resolve())), name)
    predictions = load_predictions(folder / PREDICTIONS) if (folder / PREDICTIONS).exists() else {}
    task = settings.get("task.path"), state.get("facts", {}).get("the task's data")
    return Run(folder, origin, load_results(folder / RESULTS), predictions, *task)


def model_name(location: str) -> str:
    """For a model that does not say what it is."""
    if location.startswith("hf:") and not Path(location.removeprefix("hf:")).is_dir():
        return location.removeprefix("hf:")
    path = Path(location.removeprefix("hf:")).expanduser().resolve()
    return (path.parent if path.name == "model" else path).name


def find_runs(locations: Iterable[Path]) -> list[Path]:
    """The finished runs at or under these folders, each once."""
    found: dict[Path, Path] = {}
    for location in locations:
        top = location.parent if location.name == RESULTS and location.is_file() else location
        if not top.is_dir():
            raise WicexpError(f"{location}: no such folder. Give run folders, or folders that hold some.")
        own = []
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(set(inner) - {"wandb", "checkpoints"}, key=lambda name: (len(name), name))
            if RESULTS in names and (Path(folder) == top or "run.json" in names):
                own.append(Path(folder))
        if not own:
            raise WicexpError(f"{location} holds no finished run: there is no {RESULTS} in it.")
        for run in own:
            found.setdefault(run.resolve(), run)
    return list(found.values())
