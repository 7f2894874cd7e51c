"""The one owner of a run folder. The same run may go on in it, and any other is refused."""

import logging
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.config.identity import LIMITS, code_facts, differences, flat_settings, is_free_to_change, nested_settings
from wicexp.config.schema import RunConfig
from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.io.files import write_json, write_text
from wicexp.models.encoder import Encoder
from wicexp.report.answers import write_answers
from wicexp.report.files import check_report_files
from wicexp.report.study import Study
from wicexp.report.tracking.loggers import LightningLog
from wicexp.report.tracking.wandb_run import Tracker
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
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.scoring import Scored
from wicexp.runs.versions import versions
from wicexp.similarity.fitted import Similarity

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

RunLog = Tracker | LightningLog

_CHECKPOINTS, _METRICS, _ANSWERS = "checkpoints", "metrics.csv", "predictions"
_OUTPUTS = (MODEL, _CHECKPOINTS, RESULTS, _ANSWERS, "predictions*.json", REPORT, "report", PLOTS, _METRICS, SETTINGS)
"""Globs of all that a run writes into its folder."""


class RunFolder:
    """Making one refuses a folder whose run had other settings, limits aside, and writes nothing."""

    def __init__(self, command: str, config: RunConfig) -> None:
        check_job_outputs(config)
        self.path = config.run_folder
        self.model, self.checkpoints, self.metrics = self.path / MODEL, self.path / _CHECKPOINTS, self.path / _METRICS
        self.progress = self.path / ".progress"
        self._command, self._config, self._nested = command, config, nested_settings(config)
        self._settings = {key: value for key, value in flat_settings(config).items() if not is_free_to_change(key)}
        self._state: dict[str, Any] = {"command": command, "settings": self._settings}
        self.earlier = self._read()
        if self.earlier and self.earlier["command"] != command:
            raise self.refusal(f"it was made by {self.earlier['command']}, and this is {command}")
        if changes := self._changes(of_limits=False):
            raise self.refusal(changes)

    def changed_limits(self) -> str:
        return self._changes(of_limits=True)

    def require_same(self, fingerprints: dict[str, Any], *, is_binding: bool = True) -> None:
        """Record what the settings alone don't fix, such as a corpus's digest, under the name that a user knows."""
        fingerprints = code_facts(self._config) | fingerprints
        self._state["facts"] = self._state.get("facts", {}) | fingerprints
        for name, value in fingerprints.items() if is_binding else ():
            if self.earlier and self.earlier["facts"].get(name, value) != value:
                raise self.refusal(f"{name} has changed")

    @property
    def is_finished(self) -> bool:
        """One that has lost its results or its predictions is scored again."""
        if not (self.earlier and self.earlier["finished"]):
            return False
        return all((self.path / name).exists() for name in [RESULTS, *self.earlier.get("predictions", [])])

    def refusal(self, cause: str) -> WicexpError:
        return WicexpError(f"{self.path} holds another run: {cause}. Give a new run_dir, or repeat the first command.")

    def new_log(self) -> RunLog:
        """One that has not yet written anything."""
        logger = self._config.logger
        return LightningLog(logger, self.path) if isinstance(logger, Component) else Tracker()

    @contextmanager
    def claim(self, **notes: Any) -> Iterator[RunLog]:
        """Lock the folder for this run, record the run in it with `notes`, and start the logger."""
        if self._config.report:
            check_report_files(self.path / REPORT)
        run_log = self.new_log()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise WicexpError(f"Another job is running in {self.path}. Wait for it, or give a new run_dir.") from error
        except OSError as error:
            raise WicexpError(f"Cannot write to run_dir {self.path}: {error.strerror}.") from error
        with lock, run_log:
            if self._read() != self.earlier:
                raise WicexpError(f"Another job has just used {self.path}. Repeat the command, or give a new run_dir.")
            self._state |= (
                notes | {"id": self.earlier["id"] if self.earlier else secrets.token_hex(6)} | self._versions()
            )
            write_json(self.path / STATE, FORMAT, self._state | {"finished": False})
            write_text(self.path / SETTINGS, OmegaConf.to_yaml(self._nested))
            if isinstance(run_log, LightningLog):
                run_log.log_settings(flat_settings(self._config))
            elif not isinstance(logger := self._config.logger, Component):
                run_log.start(logger, self.path, self._state["id"], self._command, self._nested, self._config.swept)
            yield run_log

    def provenance(self, training: Record) -> Provenance:
        """Of the model that this run has just trained."""
        return Provenance.of_training(self.path, self._state, training.metrics)

    def save_model(
        self,
        encoder: Encoder,
        similarity: Similarity | None = None,
        classifier: "Classifier | None" = None,
        provenance: Provenance | None = None,
        source: Path | None = None,
    ) -> None:
        """Save as much as a model folder can hold. With a `source`, that is a copy of it with what was newly fitted."""
        from wicexp.models import store

        if not store.can_save(encoder):
            log.info(f"No model folder is saved, since {encoder.name} is not a registered kind that can save itself.")
            return
        if similarity and not registry.is_registered("similarities", similarity.kind):
            log.info(f"The similarity {similarity.kind} is not registered, so no model folder can hold it.")
            similarity = None
        if not source:
            store.save_model(self.model, encoder, similarity, provenance, classifier)
        elif similarity or classifier:
            store.copy_model(source, self.model, similarity, classifier, encoder)

    def save_results(self, records: list[Record], scored: Sequence[Scored], run_log: RunLog) -> None:
        """`records` are all of them, and `scored` has each task's predictions. The run is then finished."""
        for task in scored:
            if predictions := task.outcome.predictions:
                name = predictions_file(task.name if len(scored) > 1 else None)
                save_predictions(self.path / name, predictions)
                self._state.setdefault("predictions", []).append(name)
            self._save_plots(task)
        save_results(self.path / RESULTS, records, {task.name: task.info for task in scored})
        if self._command == "train":  # For a model that no folder can hold.
            self._state["origin"] = vars(self.provenance(records[0])) if not self.model.exists() else None
        write_json(
            self.path / STATE, FORMAT, {k: v for k, v in self._state.items() if v is not None} | {"finished": True}
        )
        shutil.rmtree(self.progress, ignore_errors=True)
        runs = load_runs(self.path)
        self._write_views(runs, has_several_tasks=len(scored) > 1, keeps=False)
        run_log.log_run(*runs)

    def restore_views(self) -> None:
        """Write those that a finished run lacks."""
        runs = load_runs(self.path)
        with suppress(WicexpError):  # Someone else's folder can still be read.
            self._write_views(runs, has_several_tasks=len(runs) > 1, keeps=True)

    def _save_plots(self, task: Scored) -> None:
        if figures := task.draw():
            for number, renderings in enumerate(figures.values(), 1):
                for suffix, content in renderings.items():
                    with atomic_file(self.path / PLOTS / f"{task.name}-{number}.{suffix}") as file:
                        file.write(content)
            write_json(self.path / PLOTS / f"{task.name}.json", FORMAT, {"captions": list(figures)})

    def _write_views(self, runs: list[Run], *, has_several_tasks: bool, keeps: bool) -> None:
        for run in (run for run in runs if run.scored):
            write_answers(run, self.path / _ANSWERS / (run.scored[0].task if has_several_tasks else ""), keeps=keeps)
        if self._config.report and not (keeps and (self.path / REPORT).exists()):
            from wicexp.report.page import write_report

            check_report_files(self.path / REPORT)
            write_report(Study(runs), self.path / REPORT)

    def _versions(self) -> dict[str, Any]:
        """A run that goes on under other versions also keeps the earlier ones."""
        now, earlier = versions(), self.earlier or {}
        others = [
            used for used in [*earlier.get("earlier_versions", []), earlier.get("versions")] if used and used != now
        ]
        return {"versions": now} | ({"earlier_versions": others} if others else {})

    def _read(self) -> dict[str, Any] | None:
        # Looked for first: under torchrun, rank 0 may be writing run.json and then these at this very moment.
        taken = [path.name for pattern in (*_OUTPUTS, "config.json") for path in self.path.glob(pattern)]
        if (self.path / STATE).exists():
            return load_state(self.path)
        if taken:
            raise WicexpError(f"run_dir {self.path} is not a run folder, but already holds {taken[0]}. Give a new one.")
        return None

    def _changes(self, *, of_limits: bool) -> str:
        if not self.earlier:
            return ""
        changed = differences(self.earlier["settings"], self._settings)
        if self._command == "train":
            changed = {key: values for key, values in changed.items() if (key in LIMITS) == of_limits}
        elif "versions" not in self.earlier:  # The release stored no trainer for a run that only scores.
            changed = {key: values for key, values in changed.items() if not key.startswith("trainer.")}
        return "; ".join(f"{key} was {_shown(old)} and is now {_shown(new)}" for key, (old, new) in changed.items())


def earlier_settings(folder: Path) -> dict[str, Any]:
    return load_state(folder).get("settings", {})


def _shown(value: object) -> str:
    return "null" if value is None else str(value)
