"""Read and write a run folder. The same run may resume in the folder, and any other run is refused."""

import logging
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from wicexp.components import registry
from wicexp.config.identity import (
    LIMITS,
    SAVED_BY,
    code_fingerprints,
    config_yaml,
    differences,
    flat_settings,
    is_free_to_change,
    nested_settings,
    recipe_settings,
)
from wicexp.config.schema import RunConfig
from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.io.files import write_json, write_text
from wicexp.models.encoder import Encoder
from wicexp.report.answers import write_prediction_files
from wicexp.report.files import check_report_files
from wicexp.report.study import Study
from wicexp.report.tracking.base import RunDescription, RunLog
from wicexp.report.tracking.loggers import new_run_log
from wicexp.results.predictions import save_predictions
from wicexp.results.provenance import Provenance
from wicexp.results.records import Record, save_results
from wicexp.results.stored_runs import (
    FORMAT,
    MODEL,
    PLOTS,
    REPORT,
    RESULTS,
    SETTINGS,
    STATE,
    Run,
    load_runs,
    load_state,
    predictions_file,
)
from wicexp.runs.command_line import record_command
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.scoring import ScoredTask
from wicexp.runs.versions import code_versions
from wicexp.similarity.fitted import Similarity

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

_CHECKPOINTS = "checkpoints"
_METRICS = "metrics.csv"
_PREDICTION_TABLES = "predictions"
_OUTPUTS = (
    MODEL,
    _CHECKPOINTS,
    RESULTS,
    _PREDICTION_TABLES,
    "predictions*.json",
    REPORT,
    "report",
    PLOTS,
    _METRICS,
    SETTINGS,
)
"""Globs of the files and folders that a run would replace in its folder."""
_MODEL_CONFIG = "config.json"
"""A folder with this file is a model folder, and no place for a run."""
_RUN_ID_BYTES = 6


class RunFolder:
    """The folder of one run, and its run.json.

    The constructor writes nothing. It refuses a folder whose run had other settings, except for training limits.

    Attributes:
        earlier: What run.json held when this job began, or None in a new folder.
    """

    def __init__(self, command: str, config: RunConfig) -> None:
        check_job_outputs(config)
        self.path = config.run_folder
        self.model = self.path / MODEL
        self.checkpoints = self.path / _CHECKPOINTS
        self.metrics = self.path / _METRICS
        self.finished_tasks = self.path / ".progress"

        self._command = command
        self._config = config
        self._settings = {key: value for key, value in flat_settings(config).items() if not is_free_to_change(key)}
        self._run_json: dict[str, Any] = {"command": command, "settings": self._settings, "facts": {}}

        self.earlier = self._read_run_json()
        if self.earlier and self.earlier["command"] != command:
            raise self.refusal(f"it was made by {self.earlier['command']}, and this is {command}")
        changes = self._changed_settings()
        if command == "train":  # Only the engine can tell whether a limit has grown.
            changes = {key: change for key, change in changes.items() if key not in LIMITS}
        if changes:
            raise self.refusal("; ".join(changes.values()))

    @property
    def is_finished(self) -> bool:
        """Whether the folder has a finished run. A run without its results or predictions counts as unfinished."""
        if not (self.earlier and self.earlier["finished"]):
            return False
        needed_files = [RESULTS, *self.earlier.get("predictions", [])]
        return all((self.path / name).exists() for name in needed_files)

    def changed_limits(self) -> str:
        """Describe how this job's limits differ from the earlier run's limits."""
        return "; ".join(change for key, change in self._changed_settings().items() if key in LIMITS)

    def refusal(self, cause: str) -> WicexpError:
        """Make the error for a job that differs from the earlier run."""
        return WicexpError(f"{self.path} holds another run: {cause}. Give a new run_dir, or repeat the first command.")

    def add_fingerprints(self, fingerprints: Mapping[str, object]) -> None:
        """Add fingerprints, such as a corpus's digest, to run.json. Their keys appear in messages to the user."""
        self._run_json["facts"].update(fingerprints)

    def require_same(self, fingerprints: Mapping[str, object]) -> None:
        """Add these fingerprints and the digests of the user's code, and refuse any change since the earlier run."""
        fingerprints = {**code_fingerprints(self._config), **fingerprints}
        self.add_fingerprints(fingerprints)
        earlier_fingerprints = self.earlier["facts"] if self.earlier else {}
        for name, value in fingerprints.items():
            if name in earlier_fingerprints and earlier_fingerprints[name] != value:
                raise self.refusal(f"{name} has changed")

    def new_log(self) -> RunLog:
        """Make the run's logger, which has not yet written anything."""
        return new_run_log(self._config.logger, self.path)

    @contextmanager
    def claim(self, command_line: str, entries: Mapping[str, object]) -> Iterator[RunLog]:
        """Lock the folder, write run.json (with `entries`), config.yaml and command.sh, and start the logger."""
        if self._config.report:
            check_report_files(self.path / REPORT)
        run_log = self.new_log()
        with self._lock(), run_log:
            if self._read_run_json() != self.earlier:
                raise WicexpError(f"Another job has just used {self.path}. Repeat the command, or give a new run_dir.")
            self._run_json.update(entries)
            self._run_json["id"] = self.earlier["id"] if self.earlier else secrets.token_hex(_RUN_ID_BYTES)
            self._add_versions()
            write_json(self.path / STATE, FORMAT, {**self._run_json, "finished": False})
            write_text(self.path / SETTINGS, config_yaml(self._config, self._command))
            record_command(self.path, command_line)
            description = RunDescription(
                id=self._run_json["id"],
                command=self._command,
                nested_settings=nested_settings(self._config),
                flat_settings=flat_settings(self._config),
                swept=self._config.swept,
            )
            run_log.start(description)
            yield run_log

    def provenance(self, training_record: Record) -> Provenance:
        """Give the provenance of the model that this run has just trained."""
        run_json = {**self._run_json, "settings": recipe_settings(self._settings)}
        return Provenance.of_training(self.path, run_json, training_record.metrics)

    def save_model(
        self,
        encoder: Encoder,
        similarity: Similarity | None = None,
        classifier: "Classifier | None" = None,
        provenance: Provenance | None = None,
        source: Path | None = None,
    ) -> None:
        """Save the model folder, if the encoder can be saved. With `source`, copy that folder and add fitted parts."""
        from wicexp.models import store

        if not store.can_save(encoder):
            if self._command == "train":
                store.warn_if_unsaveable(encoder)
            else:  # No warning is needed, since the user still has the encoder.
                log.info(
                    f"No model folder is saved, since {encoder.name} is not a registered kind that can save itself."
                )
            return
        if similarity and not registry.is_registered("similarities", similarity.kind):
            log.info(f"The similarity {similarity.kind} is not registered, so no model folder can hold it.")
            similarity = None
        if not source:
            store.save_model(self.model, encoder, similarity, provenance, classifier)
        elif similarity or classifier:
            store.copy_model(source, self.model, similarity, classifier, encoder)

    def save_results(self, records: list[Record], scored_tasks: Sequence[ScoredTask], run_log: RunLog) -> None:
        """Write all `records` and each task's predictions, mark the run as finished, then write and log the tables."""
        has_several_tasks = len(scored_tasks) > 1
        for scored in scored_tasks:
            if scored.outcome.predictions:
                name = predictions_file(scored.name if has_several_tasks else None)
                save_predictions(self.path / name, scored.outcome.predictions)
                self._run_json.setdefault("predictions", []).append(name)
            self._save_plots(scored)
        save_results(self.path / RESULTS, records, {scored.name: scored.info for scored in scored_tasks})

        if self._command == "train" and not self.model.exists():  # No model folder could hold the provenance.
            training_record = records[0]
            self._run_json["origin"] = self.provenance(training_record).to_json()
        entries = {key: value for key, value in self._run_json.items() if value is not None}
        write_json(self.path / STATE, FORMAT, {**entries, "finished": True})
        shutil.rmtree(self.finished_tasks, ignore_errors=True)

        runs = load_runs(self.path)
        self._write_views(runs, has_several_tasks=has_several_tasks, keeps_existing=False)
        run_log.log_runs(runs)

    def restore_views(self) -> None:
        """Write the tables of predictions and the report, where a finished run lacks them."""
        runs = load_runs(self.path)
        with suppress(WicexpError):  # The folder may be read-only, and the results can still be shown.
            self._write_views(runs, has_several_tasks=len(runs) > 1, keeps_existing=True)

    def _lock(self) -> AbstractContextManager[object]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise WicexpError(f"Another job is running in {self.path}. Wait for it, or give a new run_dir.") from error
        except OSError as error:
            raise WicexpError(f"Cannot write to run_dir {self.path}: {error.strerror}.") from error

    def _read_run_json(self) -> dict[str, Any] | None:
        """Return the content of run.json. Without that file, return None, unless a run would replace other files."""
        # List the outputs before looking for run.json: under torchrun, rank 0 may be writing them just after it.
        taken_names = [path.name for pattern in (*_OUTPUTS, _MODEL_CONFIG) for path in self.path.glob(pattern)]
        if (self.path / STATE).exists():
            return load_state(self.path)
        if SETTINGS in taken_names and is_saved_config(self.path / SETTINGS):  # Left by a group of jobs.
            taken_names.remove(SETTINGS)
        if taken_names:
            raise WicexpError(
                f"run_dir {self.path} is not a run folder, but already holds {taken_names[0]}. Give a new one."
            )
        return None

    def _changed_settings(self) -> dict[str, str]:
        """Describe, by its key, each setting that differs from the earlier run's."""
        if not self.earlier:
            return {}
        # The first release stored no versions, and no trainer for a run that only scores.
        lacks_trainer = self._command != "train" and "versions" not in self.earlier
        changes = {}
        for key, (old, new) in differences(self.earlier["settings"], self._settings).items():
            if not (lacks_trainer and key.startswith("trainer.")):
                changes[key] = f"{key} was {_as_typed(old)} and is now {_as_typed(new)}"
        return changes

    def _add_versions(self) -> None:
        """Add the code's versions to run.json. A run that resumes under other versions also keeps the earlier ones."""
        current = code_versions()
        self._run_json["versions"] = current
        if not self.earlier:
            return
        used_before = [*self.earlier.get("earlier_versions", []), self.earlier.get("versions")]
        others = [versions for versions in used_before if versions and versions != current]
        if others:
            self._run_json["earlier_versions"] = others

    def _save_plots(self, scored: ScoredTask) -> None:
        """Write the plots that a user's task draws, and a JSON file of their captions."""
        plots = scored.render_plots()
        if not plots:
            return
        for number, files in enumerate(plots.values(), 1):
            for suffix, content in files.items():
                with atomic_file(self.path / PLOTS / f"{scored.name}-{number}.{suffix}") as file:
                    file.write(content)
        write_json(self.path / PLOTS / f"{scored.name}.json", FORMAT, {"captions": list(plots)})

    def _write_views(self, runs: list[Run], *, has_several_tasks: bool, keeps_existing: bool) -> None:
        """Write the files that only show the stored results: the tables of predictions, and the report."""
        for run in runs:
            if not run.scored:
                continue
            folder = self.path / _PREDICTION_TABLES
            if has_several_tasks:
                folder = folder / run.scored[0].task
            write_prediction_files(run, folder, keep_existing=keeps_existing)

        page = self.path / REPORT
        if self._config.report and not (keeps_existing and page.exists()):
            from wicexp.report.page import write_report  # Imported late, since matplotlib is slow to load.

            check_report_files(page)
            write_report(Study(runs), page)


def earlier_settings(folder: Path) -> dict[str, Any]:
    """Give the settings of the run in a folder by their dotted keys, or an empty dictionary if there is no run."""
    return load_state(folder).get("settings", {})


def is_saved_config(path: Path) -> bool:
    """Return whether wicexp wrote this config.yaml, so that it may be replaced."""
    try:
        return f"{SAVED_BY}:".encode() in path.read_bytes()
    except OSError:
        return False


def _as_typed(value: object) -> str:
    """Show a value as the user would type it."""
    return "null" if value is None else str(value)
