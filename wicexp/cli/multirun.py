"""The jobs of a command with -m: the folder of each job, the failures, and the combined results."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from typing_extensions import override

from wicexp.cli.console import show_error
from wicexp.cli.job_output import show_results
from wicexp.config.build import build_logger
from wicexp.config.compose import resolve_section
from wicexp.config.identity import differences, flat_settings, tells_runs_apart
from wicexp.config.schema import RunConfig, SweepConfig
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.io.outputs import check_outputs, may_replace
from wicexp.report.files import check_report_files
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.runs.job_groups import group_page, sum_up_jobs

FORMAT = 1
"""The version of sweep.json. Its `jobs` map a job's folder to its settings, and its `failures` map a job's number to
the attempt in which it failed and the message."""
_FILE = "sweep.json"
_CORPUS_KEYS = ("data.path", "data.books_path")
_MARK_IN_HYDRAS_FILE = "wicexp.cli.multirun"
"""Text that shows a multirun.yaml to be wicexp's: the file names the callback in this module."""
_ATTEMPT_ID_BYTES = 6


@dataclass
class Multirun:
    """One command with -m. A launcher may run the jobs in other processes, so the jobs report through sweep.json."""

    latest: ClassVar["Multirun"]
    """The current command's instance. `MultirunStart` finds it here, since Hydra builds callbacks without arguments."""

    folder: Path | None = None
    """The folder that holds the jobs. It stays None for a command without -m."""
    wants_report: bool = True
    swept_keys: list[str] = field(default_factory=list)
    logger: LoggerConfig | None = None
    attempt: str = field(default_factory=lambda: secrets.token_hex(_ATTEMPT_ID_BYTES))
    """A random id of this command. Failures are stored with the id, since earlier commands may have used the folder."""

    @property
    def has_jobs(self) -> bool:
        """Whether any job, of this command or an earlier one, has started in the folder."""
        return self.folder is not None and (self.folder / _FILE).exists()

    def choose_folder(self, config: RunConfig | SweepConfig, default_name: str) -> str:
        """Name a job's folder: the folder of the same job in an earlier command, else `default_name`, else a number."""
        settings = flat_settings(config)
        del settings["run_dir"]
        with self._editing_state() as state:
            jobs = state["jobs"]
            name = self._earlier_folder(jobs, settings)
            if name is None and default_name not in jobs:
                name = default_name
            if name is None:
                name = next(str(number) for number in count() if str(number) not in jobs)
            jobs[name] = settings
        return name

    def swept_values(self, overrides: Sequence[str]) -> dict[str, str]:
        """Give one job's values of the keys that are swept."""
        values = {}
        for text in overrides:
            key, _, value = text.lstrip("+").partition("=")
            if key in self.swept_keys:
                values[key] = value
        return values

    def record_failure(self, job_number: int, message: str) -> None:
        """Record that a job has failed, and forget the failures of earlier commands."""
        with self._editing_state() as state:
            failures = self._current_failures(state)
            failures[job_number] = message
            state["failures"] = {str(number): [self.attempt, text] for number, text in failures.items()}

    def sum_up(self) -> None:
        """Print the tables of all jobs in the folder, including earlier commands' jobs, and list the failures."""
        assert self.folder
        with self._editing_state() as state:
            job_folders = [self.folder / name for name in state["jobs"]]
            failures = self._current_failures(state)
        messages = {f"job {number}": failures[number] for number in sorted(failures)}
        show_results(
            partial(sum_up_jobs, self.folder, job_folders, messages, wants_report=self.wants_report, logger=self.logger)
        )

    def _earlier_folder(self, jobs: Mapping[str, Mapping[str, Any]], settings: Mapping[str, Any]) -> str | None:
        """Return the folder of the most similar earlier job that a job with these settings may resume, or None."""
        change_counts = {}
        for name, earlier_settings in jobs.items():
            changed_keys = differences(earlier_settings, settings)
            is_another_run = any(key in self.swept_keys or tells_runs_apart(key) for key in changed_keys)
            if not is_another_run:
                change_counts[name] = len(changed_keys)
        return min(change_counts, key=lambda name: change_counts[name], default=None)

    def _current_failures(self, state: Mapping[str, Any]) -> dict[int, str]:
        """Give the messages of this command's failed jobs, by their numbers."""
        messages = {}
        for number, (attempt, message) in state["failures"].items():
            if attempt == self.attempt:
                messages[int(number)] = message
        return messages

    @contextmanager
    def _editing_state(self) -> Iterator[dict[str, Any]]:
        """Lock and read sweep.json, and write it back after the block."""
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
    """Fills in `Multirun.latest`, since Hydra shows the whole sweep only to a callback. conf/run.yaml enables it."""

    @override
    def on_multirun_start(self, config: DictConfig, **kwargs: object) -> None:
        overrides = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
        multirun = Multirun.latest
        multirun.folder = user_path(config.hydra.sweep.dir)
        multirun.wants_report = bool(config.report)
        multirun.swept_keys = _swept_keys(config, overrides)
        try:
            multirun.logger = _wandb_settings(config)
            _check_folder(multirun.folder, _corpora(config, overrides), wants_report=multirun.wants_report)
        except WicexpError as error:
            show_error(error)
            sys.exit(error.exit_code)  # Hydra would turn any other exception into a warning, and continue.


def _swept_keys(config: DictConfig, overrides: list[Override]) -> list[str]:
    """List the keys that the command line or the sweeper varies. A swept group is also listed as GROUP.name."""
    keys = [item.key_or_group for item in overrides if item.is_sweep_override()]
    keys += list(config.hydra.sweeper.get("params") or [])
    return keys + [f"{group}.name" for group in keys]


def _wandb_settings(config: DictConfig) -> LoggerConfig | None:
    """Return the W&B settings. Return None for a Lightning logger, or for invalid settings, which each job reports."""
    if "logger" not in config:  # The group is itself swept.
        return None
    try:
        logger = build_logger(resolve_section(config.logger))
    except WicexpError:
        return None
    return logger if isinstance(logger, LoggerConfig) else None


def _corpora(config: DictConfig, overrides: list[Override]) -> list[Path]:
    """List every value that the command gives to the keys that name a corpus."""
    locations = [OmegaConf.select(config, key, throw_on_resolution_failure=False) for key in _CORPUS_KEYS]
    for item in overrides:
        if item.key_or_group in _CORPUS_KEYS and item.is_choice_sweep():
            for value in item.sweep_iterator():
                locations.append(value.text if isinstance(value, QuotedString) else value)
    return [user_path(str(location)) for location in locations if location]


def _check_folder(folder: Path, corpora: list[Path], *, wants_report: bool) -> None:
    """Refuse the sweep's folder if it is unsuitable, before Hydra writes multirun.yaml there."""
    check_outputs([], corpora, folders=[folder])
    if not may_replace(folder / "multirun.yaml", _MARK_IN_HYDRAS_FILE):
        raise WicexpError(f"run_dir {folder} holds a multirun.yaml that is not wicexp's. Give a new one.")
    if wants_report:
        check_report_files(group_page(folder, []))
