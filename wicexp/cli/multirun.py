"""The jobs of a command with -m: which folder each gets, which failed, and what they come to together."""

import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from wicexp.cli.console import show_error, show_results
from wicexp.config.build import build_logger
from wicexp.config.compose import resolved
from wicexp.config.identity import differences, flat_settings, tells_runs_apart
from wicexp.config.schema import RunConfig
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.io.outputs import check_outputs, may_replace
from wicexp.report.files import check_report_files
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.runs.sweep import conclude, sweep_page

FORMAT = 1
_FILE = "sweep.json"
_CORPUS_KEYS = ("data.path", "data.books_path")


@dataclass
class Multirun:
    """A launcher may copy this into other processes, so the jobs tell of themselves through sweep.json."""

    latest: ClassVar["Multirun"]

    folder: Path | None = None
    wants_report: bool = True
    swept: list[str] = field(default_factory=list)
    logger: LoggerConfig | None = None
    attempt: str = field(default_factory=lambda: secrets.token_hex(6))

    def place(self, config: RunConfig, usual: str) -> str:
        """The folder that this job had before, whatever its number was then. Else `usual`, or the next free number."""
        settings = flat_settings(config)
        del settings["run_dir"]
        with self._state() as state:
            jobs = state["jobs"]
            changed = {name: differences(earlier, settings) for name, earlier in jobs.items()}
            alike = [
                name for name, keys in changed.items() if not any(k in self.swept or tells_runs_apart(k) for k in keys)
            ]
            if alike:
                name = min(alike, key=lambda job: len(changed[job]))
            else:
                name = usual if usual not in jobs else next(n for n in map(str, count()) if n not in jobs)
            jobs[name] = settings
        return name

    @property
    def has_jobs(self) -> bool:
        return self.folder is not None and (self.folder / _FILE).exists()

    def own_values(self, overrides: Sequence[str]) -> dict[str, str]:
        """One job's values of the keys that are swept."""
        keys_and_values = (override.lstrip("+").partition("=") for override in overrides)
        return {key: value for key, _, value in keys_and_values if key in self.swept}

    def note_failure(self, number: int, message: str) -> None:
        with self._state() as state:
            failures = {job: entry for job, entry in state["failures"].items() if entry[0] == self.attempt}
            state["failures"] = failures | {str(number): [self.attempt, message]}

    def conclude(self) -> None:
        """Sum up every job in the folder, those of earlier commands too."""
        assert self.folder
        with self._state() as state:
            failures = sorted(
                (int(n), text) for n, (attempt, text) in state["failures"].items() if attempt == self.attempt
            )
        folders = [self.folder / name for name in state["jobs"]]
        causes = {f"job {number}": text for number, text in failures}
        show_results(
            partial(conclude, self.folder, folders, causes, wants_report=self.wants_report, logger=self.logger)
        )

    @contextmanager
    def _state(self) -> Iterator[dict[str, Any]]:
        assert self.folder
        path = self.folder / _FILE
        try:
            lock = FileLock(self.folder / ".sweep.lock").acquire()
        except OSError as error:
            raise WicexpError(f"Cannot write to run_dir {self.folder}: {error.strerror}.") from error
        with lock:
            state: dict[str, Any] = read_json(path, FORMAT) if path.exists() else {"jobs": {}, "failures": {}}
            yield state
            write_json(path, FORMAT, state)


class MultirunStart(Callback):
    """Hydra shows the whole sweep only to a callback. conf/run.yaml names this one."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        multirun = Multirun.latest
        multirun.folder, multirun.wants_report = user_path(config.hydra.sweep.dir), bool(config.report)
        overrides = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
        multirun.swept = [item.key_or_group for item in overrides if item.is_sweep_override()]
        multirun.swept += list(config.hydra.sweeper.get("params") or [])
        multirun.swept += [f"{group}.name" for group in multirun.swept]
        try:
            multirun.logger = _wandb_settings(config)
            _check_folder(multirun.folder, _corpora(config, overrides), wants_report=multirun.wants_report)
        except WicexpError as error:
            show_error(error)
            sys.exit(error.exit_code)  # Hydra would turn any other exception into a warning, and go on.


def _wandb_settings(config: DictConfig) -> LoggerConfig | None:
    """None for a logger of Lightning's, and for settings that each job will refuse itself."""
    if "logger" not in config:  # It is swept itself.
        return None
    with suppress(WicexpError):
        logger = build_logger(resolved(config.logger))
        return logger if isinstance(logger, LoggerConfig) else None
    return None


def _corpora(config: DictConfig, overrides: list[Override]) -> list[Path]:
    """Every value that the command gives to the keys that name a corpus."""
    locations = [OmegaConf.select(config, key, throw_on_resolution_failure=False) for key in _CORPUS_KEYS]
    for override in overrides:
        if override.key_or_group in _CORPUS_KEYS and override.is_choice_sweep():
            locations += [getattr(value, "text", value) for value in override.sweep_iterator()]
    return [user_path(str(location)) for location in locations if location]


def _check_folder(folder: Path, corpora: list[Path], *, wants_report: bool) -> None:
    """Before Hydra writes its own file there."""
    check_outputs([], corpora, folders=[folder])
    if not may_replace(folder / "multirun.yaml", "wicexp.cli.multirun"):
        raise WicexpError(f"run_dir {folder} holds a multirun.yaml that is not wicexp's. Give a new one.")
    if wants_report:
        check_report_files(sweep_page(folder, []))
