"""Finished run folders, read back."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wicexp.data.paths import user_path
from wicexp.data.text.ordering import natural_sort_key
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed
from wicexp.results.predictions import Predictions, load_predictions
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.results.records import ABOUT_THE_MODEL, Record, TaskInfo, load_results, load_task_infos

FORMAT = 1
"""Of run.json."""
RESULTS, PREDICTIONS, REPORT = "results.json", "predictions.json", "report.html"
STATE, SETTINGS, MODEL, PLOTS = "run.json", "config.yaml", "model", "plots"
_SHOWN_ELSEWHERE = ("name", "path", "test", "language", "prior", "cross_validate", "_target_")
"""Keys of a task."""
CODE_OF = "the code of "
"""Starts the name of a fact in run.json that is a hash of a user's source."""
DEFINITION_OF = "the file, the arguments or a helper of "
"""Starts the name of one that also covers all else that the user's component rests on."""


@dataclass
class Run:
    """One task's part of a finished run folder."""

    folder: Path
    provenance: Provenance
    records: list[Record]
    predictions: Predictions
    """Empty for a task that makes none."""
    task_path: str | None = None
    task_digest: str | None = None
    stored_info: TaskInfo | None = None
    code: dict[str, str | None] = field(default_factory=dict)
    """Hashes of the source of the user's similarities, by their names."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that tell the run from others, by their dotted keys."""

    @cached_property
    def items(self) -> dict[str, int]:
        """For each split with predictions, a hash of what was scored."""
        splits = self.predictions.items()
        return {
            name: hash((repr(split.labels), *split.pairs, *split.openings, *split.groups)) for name, split in splits
        }

    @property
    def scored(self) -> list[Record]:
        """The records with the task's main metric, in the order of the predictions."""
        return [record for record in self.records if record.is_scored and not record.is_subset]

    @cached_property
    def info(self) -> TaskInfo:
        return self.stored_info or TaskInfo.implied(self.scored[0].task)

    @property
    def scoring_settings(self) -> dict[str, Any]:
        """Those that can change a figure, though neither a record's params nor the model's origin show them."""
        task_prefixes = (f"task.{self.scored[0].task}.", "task.")
        settings = {"precision": self.settings["precision"]} if "precision" in self.settings else {}
        for key, value in self.settings.items():
            name = next((key.removeprefix(prefix) for prefix in task_prefixes if key.startswith(prefix)), None)
            if name and "." not in name and name not in _SHOWN_ELSEWHERE:
                settings[name] = value
        return settings

    @property
    def sizes(self) -> dict[str, int]:
        """The items of dev and of test, for those that were scored. Zero where the task does not count them."""
        metrics = self.scored[0].metrics
        return {s: int(metrics.get(f"{s}/n", 0)) for s in ("dev", "test") if f"{s}/{self.info.metric}" in metrics}


@dataclass
class _State:
    """What is sure to be in run.json, and of which type."""

    command: str
    settings: dict[str, Any]
    facts: dict[str, Any]
    id: str
    finished: bool
    origin: Provenance | None = None


def load_state(folder: Path) -> dict[str, Any]:
    """What run.json holds, or nothing if there is none."""
    path = folder / STATE
    return read_json(path, FORMAT, lambda state: typed(state, _State, path)) if path.exists() else {}


def load_runs(folder: Path) -> list[Run]:
    """One for each task that was scored in the folder. With several, the records of the model itself come last."""
    state = load_state(folder)
    settings, fingerprints = state.get("settings", {}), state.get("facts", {})
    provenance = Provenance(**state["origin"]) if "origin" in state else load_provenance(folder / MODEL)
    if provenance is None:
        provenance = Provenance(
            fingerprints.get("the model", str(folder.resolve())), model_name(str(settings.get("model_dir", folder)))
        )
    records, infos = load_results(folder / RESULTS), load_task_infos(folder / RESULTS)
    code = {
        name.removeprefix(prefix): digest
        for prefix in (CODE_OF, DEFINITION_OF)
        for name, digest in fingerprints.items()
        if name.startswith(prefix)
    }

    def run(task: str, some: list[Record]) -> Run:
        path = folder / predictions_file(task if len(infos) > 1 else None)
        info, predictions = infos.get(task), load_predictions(path) if path.exists() else {}
        task_path, digest = (
            (info.path, info.digest) if info else (settings.get("task.path"), fingerprints.get("the task's data"))
        )
        return Run(folder, provenance, some, predictions, task_path, digest, info, code, settings)

    if len(infos) <= 1:
        return [run(next(iter(infos), ""), records)]
    groups = {task: [r for r in records if r.task == task] for task in infos if task not in ABOUT_THE_MODEL}
    groups["lm"] = [record for record in records if not record.is_scored]
    return [run(task, some) for task, some in groups.items() if some]


def in_fixed_order(runs: Iterable[Run]) -> list[Run]:
    """By their folders, with numbers in their order, so that no report depends on how its runs were listed."""
    return sorted(runs, key=lambda run: [natural_sort_key(name) for name in run.folder.resolve().parts])


def load_run(folder: Path) -> Run:
    """The first task's."""
    return load_runs(folder)[0]


def predictions_file(task: str | None) -> str:
    """`task` is given where the run has several."""
    return f"predictions-{task}.json" if task else PREDICTIONS


def saved_plots(folder: Path, task: str) -> dict[str, Path]:
    """The PNG files that a task drew when it ran, by their captions."""
    path = folder / PLOTS / f"{task}.json"
    captions = read_json(path, FORMAT)["captions"] if path.exists() else []
    return {caption: folder / PLOTS / f"{task}-{number}.png" for number, caption in enumerate(captions, 1)}


def model_name(location: str) -> str:
    """For a model that does not say what it is."""
    if location.startswith("py:"):
        return location.rpartition(".")[2]
    if location.startswith("hf:") and not Path(location.removeprefix("hf:")).is_dir():
        return location.removeprefix("hf:")
    path = user_path(location.removeprefix("hf:")).resolve()
    return (path.parent if path.name == "model" else path).name


def find_runs(locations: Iterable[Path]) -> list[Path]:
    """The finished runs at or under these folders, each once."""
    found: dict[Path, Path] = {}
    for location in locations:
        top = location.parent if location.name == RESULTS and location.is_file() else location
        if not top.is_dir():
            raise WicexpError(f"{location}: no such folder. Give run folders, or folders that hold some.")
        inside = []
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(set(inner) - {"wandb", "checkpoints"}, key=lambda name: (len(name), name))
            if RESULTS in names and (Path(folder) == top or STATE in names):
                inside.append(Path(folder))
        if not inside:
            raise WicexpError(f"{location} holds no finished run: there is no {RESULTS} in it.")
        for run in inside:
            found.setdefault(run.resolve(), run)
    return list(found.values())
