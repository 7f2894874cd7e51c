"""A run folder belongs to one run. The same run may go on in it, and any other is refused."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from wicexp.config import RunConfig, implied_settings
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json, write_text
from wicexp.origin import Origin
from wicexp.report.answers import write_answers
from wicexp.report.runs import FORMAT, PREDICTIONS, REPORT, RESULTS, Run, load_run
from wicexp.report.study import Study
from wicexp.report.tables import summary
from wicexp.report.tracker import Tracker
from wicexp.results import Record, save_results
from wicexp.tasks.predictions import Predictions, save_predictions

_FREE_TO_CHANGE = (
    "run_dir",
    "data_dir",
    "cache_dir",
    "offline",
    "report",
    "logger.",
    "checkpoint.",
    "task.url",
    "data.workers",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
)
"""These alter neither the weights nor the results."""
_LIMITS = ("trainer.max_steps", "trainer.max_epochs", "trainer.max_time")
_OUTPUTS = (
    "model",
    "checkpoints",
    RESULTS,
    PREDICTIONS,
    "predictions",
    REPORT,
    "report",
    "metrics.csv",
    "config.yaml",
    "config.json",
)


class RunFolder:
    """Making one refuses a folder whose run had other settings, limits aside, and writes nothing."""

    def __init__(self, command: str, config: RunConfig) -> None:
        self.path = Path(config.run_dir).expanduser()
        self._command, self._config = command, config
        self._settings = {k: v for k, v in flat_settings(config).items() if not k.startswith(_FREE_TO_CHANGE)}
        self._state: dict[str, Any] = {"command": command, "settings": self._settings}
        self.earlier = self._read()
        if self.earlier and self.earlier["command"] != command:
            raise self.refusal(f"it was made by {self.earlier['command']}, and this is {command}")
        if changes := self._changes([key for key in self._settings if key not in _LIMITS]):
            raise self.refusal(changes)

    def changed_limits(self) -> str:
        return self._changes(list(_LIMITS))

    def require_same(self, facts: dict[str, Any]) -> None:
        """Record what the settings alone don't fix, such as a corpus's digest, under the name that a user knows."""
        self._state["facts"] = facts
        for name, value in facts.items():
            if self.earlier and self.earlier["facts"].get(name, value) != value:
                raise self.refusal(f"{name} has changed")

    @property
    def is_finished(self) -> bool:
        return bool(self.earlier and self.earlier["finished"]) and (self.path / RESULTS).exists()

    def refusal(self, cause: str) -> WicexpError:
        return WicexpError(f"{self.path} holds another run: {cause}. Give a new run_dir, or repeat the first command.")

    @contextmanager
    def claim(self, **notes: Any) -> Iterator[Tracker]:
        """Lock the folder for this run, record the run in it with `notes`, and start W&B."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise WicexpError(f"Another job is running in {self.path}. Wait for it, or give a new run_dir.") from error
        except OSError as error:
            raise WicexpError(f"Cannot write to run_dir {self.path}: {error.strerror}.") from error
        with lock, Tracker() as tracker:
            if self._read() != self.earlier:
                raise WicexpError(f"Another job has just used {self.path}. Repeat the command, or give a new run_dir.")
            self._state |= notes | {"id": self.earlier["id"] if self.earlier else secrets.token_hex(6)}
            write_json(self.path / "run.json", FORMAT, self._state | {"finished": False})
            config = asdict(self._config)
            write_text(self.path / "config.yaml", OmegaConf.to_yaml(config))
            tracker.start(self._config.logger, self.path, self._state["id"], self._command, config)
            yield tracker

    def origin(self, training: Record) -> Origin:
        """Of the model that this run has just trained."""
        return Origin.of_training(self.path, self._state, training.metrics)

    def finish(self, records: list[Record], tracker: Tracker, predictions: Predictions | None = None) -> None:
        if predictions:
            save_predictions(self.path / PREDICTIONS, predictions)
        save_results(self.path / RESULTS, records)
        write_json(self.path / "run.json", FORMAT, self._state | {"finished": True})
        run = load_run(self.path)
        print(f"\n{summary(records)}\n\nSaved in {self.path}", flush=True)
        self._write_views(run)
        tracker.log_run(run)

    def show_finished(self) -> None:
        run = load_run(self.path)
        print(f"\n{summary(run.records)}\n\nThis run had already finished. It is saved in {self.path}", flush=True)
        if self._config.report and not (self.path / REPORT).exists():
            with suppress(WicexpError):  # Someone else's folder can still be read.
                self._write_views(run)

    def _write_views(self, run: Run) -> None:
        write_answers(run, self.path / "predictions")
        if self._config.report:
            from wicexp.report.page import write_report

            write_report(Study([run]), self.path / REPORT)

    def _read(self) -> dict[str, Any] | None:
        # Looked for first: under torchrun, rank 0 may be writing run.json and then these at this very moment.
        taken = [name for name in _OUTPUTS if (self.path / name).exists()]
        if (self.path / "run.json").exists():
            return read_json(self.path / "run.json", FORMAT)
        if taken:
            raise WicexpError(f"run_dir {self.path} is not a run folder, but already holds {taken[0]}. Give a new one.")
        return None

    def _changes(self, keys: list[str]) -> str:
        before, now = implied_settings() | self.earlier["settings"] if self.earlier else {}, self._settings
        changed = [key for key in keys if key in before and before[key] != now[key]]
        return "; ".join(f"{key} was {_shown(before[key])} and is now {_shown(now[key])}" for key in changed)


def flat_settings(config: RunConfig) -> dict[str, Any]:
    return _flatten(asdict(config))


def tells_runs_apart(key: str) -> bool:
    return not key.startswith(_FREE_TO_CHANGE) and key not in _LIMITS


def earlier_settings(folder: Path) -> dict[str, Any]:
    return read_json(folder / "run.json", FORMAT)["settings"] if (folder / "run.json").exists() else {}


def _shown(value: object) -> str:
    return "null" if value is None else str(value)


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
