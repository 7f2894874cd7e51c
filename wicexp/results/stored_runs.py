"""The names of a run folder's files, and reading finished runs back."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from wicexp.data.paths import user_path
from wicexp.data.text.ordering import natural_sort_key
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed
from wicexp.results.fingerprints import code_digests
from wicexp.results.predictions import Predictions, load_predictions
from wicexp.results.provenance import Provenance, StoredProvenance, load_provenance
from wicexp.results.records import ABOUT_THE_MODEL, Record, TaskInfo, load_results, load_task_infos

FORMAT = 1
"""The version of run.json."""

# The files and folders in a run folder.
RESULTS = "results.json"
PREDICTIONS = "predictions.json"
REPORT = "report.html"
STATE = "run.json"
SETTINGS = "config.yaml"
MODEL = "model"
PLOTS = "plots"

# The names of fingerprints in run.json.
_MODEL_FINGERPRINT = "the model"
_DATA_FINGERPRINT = "the task's data"

_TASK_KEYS_SHOWN_ELSEWHERE = ("name", "path", "test", "language", "prior", "cross_validate", "_target_")
"""The task settings that a report already shows through the task's title, records or data."""
_FOLDERS_WITHOUT_RUNS = ("wandb", "checkpoints")


@dataclass
class Run:
    """What a finished run folder holds for one task.

    Attributes:
        folder: The run folder.
        provenance: How the scored model was made.
        records: The task's records. If the folder has one task, they include the record of the training.
        predictions: The task's predictions. They are empty for a task that makes none.
        task_path: Where the user's own data was, if the task scored any.
        task_digest: A hash of the data that was scored.
        stored_info: The task's description, which the first releases did not store. Use `info`.
        code: Hashes of the source of the user's similarities, by their names.
        settings: The settings that tell the run from others, by their dotted keys.
    """

    folder: Path
    provenance: Provenance = field(repr=False)
    records: list[Record] = field(repr=False)
    predictions: Predictions = field(repr=False)
    task_path: str | None = None
    task_digest: str | None = field(default=None, repr=False)
    stored_info: TaskInfo | None = field(default=None, repr=False)
    code: dict[str, str | None] = field(default_factory=dict, repr=False)
    settings: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def items(self) -> dict[str, int]:
        """A hash of the items that were scored, for each split with predictions. It is valid only in this process."""
        hashes = {}
        for name, split in self.predictions.items():
            hashes[name] = hash((repr(split.labels), *split.pairs, *split.openings, *split.groups))
        return hashes

    @property
    def scored(self) -> list[Record]:
        """The records with the task's main metric on all the items, in the order of the predictions."""
        return [record for record in self.records if record.is_scored and not record.is_subset]

    @cached_property
    def info(self) -> TaskInfo:
        """The task's title, main metric and other facts for a report."""
        return self.stored_info or TaskInfo.implied(self.scored[0].task)

    @property
    def scoring_settings(self) -> dict[str, Any]:
        """The settings that can change a score, but are in neither a record's params nor the provenance."""
        settings = {}
        if "precision" in self.settings:
            settings["precision"] = self.settings["precision"]
        own_prefix = f"task.{self.scored[0].task}."  # A run of several tasks has keys such as task.wic.folds.
        for key, value in self.settings.items():
            if not key.startswith("task."):
                continue
            name = key.removeprefix(own_prefix if key.startswith(own_prefix) else "task.")
            is_other_tasks_or_nested = "." in name
            if not is_other_tasks_or_nested and name not in _TASK_KEYS_SHOWN_ELSEWHERE:
                settings[name] = value
        return settings

    @property
    def sizes(self) -> dict[str, int]:
        """The number of items of dev and of test, if they were scored. It is 0 if the task recorded no count."""
        metrics = self.scored[0].metrics
        scored_splits = [split for split in ("dev", "test") if f"{split}/{self.info.metric}" in metrics]
        return {split: int(metrics.get(f"{split}/n", 0)) for split in scored_splits}


class _StoredState(TypedDict):
    """The stored keys of run.json that every release wrote, and their types."""

    command: str
    settings: dict[str, Any]
    facts: dict[str, Any]
    id: str
    finished: bool
    origin: NotRequired[StoredProvenance | None]


def load_state(folder: Path) -> dict[str, Any]:
    """Read and check a folder's run.json. The result is empty if there is none."""
    path = folder / STATE
    if not path.exists():
        return {}
    return read_json(path, FORMAT, lambda state: typed(state, _StoredState, path))


def load_runs(folder: Path) -> list[Run]:
    """Read one `Run` for each task that was scored in a folder.

    With several tasks, the records about the model's training make a separate `Run`, which comes last.
    """
    state = load_state(folder)
    settings = state.get("settings", {})
    fingerprints = state.get("facts", {})
    provenance = _read_provenance(folder, state)
    records = load_results(folder / RESULTS)
    infos = load_task_infos(folder / RESULTS)

    runs = []
    records_by_task = _records_by_task(records, list(infos))
    for task, task_records in records_by_task.items():
        predictions_path = folder / predictions_file(task if len(infos) > 1 else None)
        info = infos.get(task)
        run = Run(
            folder=folder,
            provenance=provenance,
            records=task_records,
            predictions=load_predictions(predictions_path) if predictions_path.exists() else {},
            task_path=info.path if info else settings.get("task.path"),
            task_digest=info.digest if info else fingerprints.get(_DATA_FINGERPRINT),
            stored_info=info,
            code=code_digests(fingerprints),
            settings=settings,
        )
        runs.append(run)
    return runs


def _read_provenance(folder: Path, state: Mapping[str, Any]) -> Provenance:
    """Return the provenance from run.json, or else from the model folder, or else name the model by its location."""
    if state.get("origin"):
        return Provenance.from_json(state["origin"]).completed_from_run(folder, state)
    provenance = load_provenance(folder / MODEL)
    if provenance is not None:
        return provenance
    model_id = state.get("facts", {}).get(_MODEL_FINGERPRINT, str(folder.resolve()))
    location = state.get("settings", {}).get("model_dir", folder)
    return Provenance(model_id, model_name(str(location)))


def _records_by_task(records: list[Record], tasks: list[str]) -> dict[str, list[Record]]:
    """Group a folder's records by task. With several tasks, the records about the model go under "lm"."""
    if not tasks:  # The first releases did not list their one task.
        return {"": records}
    if len(tasks) == 1:
        return {tasks[0]: records}
    by_task = {}
    for task in tasks:
        if task not in ABOUT_THE_MODEL:
            by_task[task] = [record for record in records if record.task == task]
    by_task["lm"] = [record for record in records if not record.is_scored]
    return {task: task_records for task, task_records in by_task.items() if task_records}


def in_fixed_order(runs: Iterable[Run]) -> list[Run]:
    """Sort runs by their folders, with 2 before 10, so that no report depends on how the runs were listed."""
    return sorted(runs, key=lambda run: [natural_sort_key(name) for name in run.folder.resolve().parts])


def predictions_file(task: str | None) -> str:
    """Return the name of a task's file of predictions. Give `task` only where the run has several."""
    return f"predictions-{task}.json" if task else PREDICTIONS


def saved_plots(folder: Path, task: str) -> dict[str, Path]:
    """Return the PNG files that a task drew when it ran, by their captions."""
    path = folder / PLOTS / f"{task}.json"
    captions = read_json(path, FORMAT)["captions"] if path.exists() else []
    return {caption: folder / PLOTS / f"{task}-{number}.png" for number, caption in enumerate(captions, 1)}


def model_name(location: str) -> str:
    """Name a model that has no provenance, by its class, its name on the Hub, or its folder."""
    if location.startswith("py:"):
        return location.rpartition(".")[2]
    without_prefix = location.removeprefix("hf:")
    if location.startswith("hf:") and not Path(without_prefix).is_dir():
        return without_prefix
    folder = user_path(without_prefix).resolve()
    return folder.parent.name if folder.name == MODEL else folder.name


def find_runs(locations: Iterable[Path]) -> list[Path]:
    """Return the finished runs at or under these folders, each once. A location may also be a results.json."""
    run_at_path: dict[Path, Path] = {}
    for location in locations:
        is_results_file = location.name == RESULTS and location.is_file()
        top = location.parent if is_results_file else location
        if not top.is_dir():
            raise WicexpError(f"{location}: no such folder. Give run folders, or folders that hold some.")
        runs = _runs_under(top)
        if not runs:
            raise WicexpError(f"{location} holds no finished run: there is no {RESULTS} in it.")
        for run in runs:
            run_at_path.setdefault(run.resolve(), run)
    return list(run_at_path.values())


def _runs_under(top: Path) -> list[Path]:
    """Return the folders at or under `top` that hold a finished run."""
    runs = []
    for folder, subfolders, files in os.walk(top):
        # Changing the list in place steers the walk. Shorter names come first, so that job 2 comes before job 10.
        wanted = [name for name in subfolders if name not in _FOLDERS_WITHOUT_RUNS]
        subfolders[:] = sorted(wanted, key=lambda name: (len(name), name))
        # Below the top, a results.json without a run.json is some other program's.
        is_ours = Path(folder) == top or STATE in files
        if RESULTS in files and is_ours:
            runs.append(Path(folder))
    return runs
