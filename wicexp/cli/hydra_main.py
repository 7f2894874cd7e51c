"""Hydra's command line: run a job once or, under -m, once for each combination of settings."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Generic

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from wicexp.cli.console import show_error
from wicexp.cli.job_help import asks_for_help, help_text
from wicexp.cli.job_output import show_results
from wicexp.cli.multirun import Multirun
from wicexp.config import compose
from wicexp.config.build import known_keys
from wicexp.config.job import hydra_job
from wicexp.config.schema import JobConfig, SweepConfig
from wicexp.data.paths import user_path
from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import start_logging
from wicexp.runs.command_line import typed_command
from wicexp.runs.job_groups import surviving_failure
from wicexp.runs.job_results import Results
from wicexp.runs.notices import each_notice_once

log = logging.getLogger(__name__)

_WORST_OBJECTIVE = 1e30
"""The size of the objective value that an Optuna sweeper gets for a failed job."""
_FLAGS_WITH_A_VALUE = (
    "--config-dir",
    "-cd",
    "--config-name",
    "-cn",
    "--config-path",
    "-cp",
    "--cfg",
    "-c",
    "--package",
    "-p",
)


@dataclass(frozen=True, kw_only=True)
class HydraCommand(Generic[JobConfig]):
    """A command that takes Hydra's settings."""

    name: str
    config_file: str
    """The name of the command's file in conf/, without .yaml."""
    schema: type[JobConfig]
    run_job: Callable[[JobConfig, str], Results | None]
    """The function that runs one job, given the job's config and the command line."""
    has_run_folder: bool = True

    def main(self, arguments: list[str]) -> None:
        """Compose the config file with the arguments, run the job or the jobs, and print their tables."""
        if asks_for_help(arguments):
            with compose.reworded_errors(self.name, known_keys(self.schema)):
                print(help_text(self.name, arguments))
            return

        launch = _Launch(self, typed_command(self.name, arguments))
        multirun = launch.multirun
        Multirun.latest = multirun
        hydra_arguments: list[str] = _flags_first(compose.normalize_overrides(arguments))
        sys.argv = [f"wicexp {self.name}", *hydra_arguments]  # Hydra reads its arguments only from sys.argv.
        compose.store_configs()
        try:
            with _plain_errors(self.name, self.schema), each_notice_once():
                decorate = hydra.main(config_path=str(compose.CONF), config_name=self.config_file, version_base="1.3")
                application = decorate(launch.task_function())
                application()
        except Exception:  # A sweeper has given up. The jobs that it finished still count.
            if multirun.has_jobs:
                with suppress(WicexpError):
                    multirun.sum_up()
            raise

        if multirun.folder:
            multirun.sum_up()
        elif launch.error:
            raise launch.error
        elif launch.build_config:  # No job is composed after a flag such as --cfg, which only prints.
            show_results(partial(self.run_job, launch.build_config(), launch.command_line))


@dataclass
class _Launch(Generic[JobConfig]):
    """The receiver of each config that Hydra composes.

    A job under -m runs at once. A single job is only stored in `build_config`, and runs after Hydra has returned,
    since Hydra would append a line to any error message.
    """

    command: HydraCommand[JobConfig]
    command_line: str
    multirun: Multirun = field(default_factory=Multirun)
    build_config: Callable[[], JobConfig] | None = None
    error: WicexpError | None = None

    def task_function(self) -> Callable[[DictConfig], float | None]:
        """Return Hydra's task function. A method would not do, since Hydra inspects the function's module."""

        def start(composed: DictConfig) -> float | None:
            if is_multirun():
                return self._run_one_of_many(composed)
            try:
                self.build_config = hydra_job(self.command.schema, composed)
            except WicexpError as error:
                self.error = error
            return None

        return start

    def _run_one_of_many(self, composed: DictConfig) -> float | None:
        """Run one job of a command with -m. Return its dev metric for the sweeper, or the worst value if it fails."""
        if not logging.getLogger("wicexp").handlers:  # A launcher has started a fresh process.
            start_logging()
        hydra_config = HydraConfig.get()
        overrides = " ".join(hydra_config.overrides.task).replace("++", "")
        log.info(f"Job {hydra_config.job.num}: {overrides}")
        try:
            with surviving_failure(partial(self.multirun.record_failure, hydra_config.job.num)):
                return self._run_in_own_folder(composed)
        except Interrupted as error:
            show_error(error)
            sys.exit(error.exit_code)
        return _objective_of_failed_job(hydra_config.sweeper)

    def _run_in_own_folder(self, composed: DictConfig) -> float | None:
        """Run one job of a command with -m in a subfolder of the sweep's folder, and return the job's dev metric."""
        command = self.command
        build_config = hydra_job(command.schema, composed)
        config = build_config()
        if not command.has_run_folder:
            command.run_job(config, self.command_line)
            return None

        # The settings decide the job's folder. Some may refer to ${run_dir}, so the config is then built again.
        hydra_config = HydraConfig.get()
        root = user_path(hydra_config.sweep.dir)
        folder_name = self.multirun.choose_folder(config, default_name=str(hydra_config.sweep.subdir))
        build_config = hydra_job(command.schema, composed, run_dir=str(root / folder_name))
        config = build_config()

        swept = self.multirun.swept_values(hydra_config.overrides.task)
        job_config = config.as_job_of_sweep(group=root.resolve().name, swept=swept)
        results = command.run_job(job_config, self.command_line)
        run_config = config.evaluation if isinstance(config, SweepConfig) else config
        return results.dev_metric(run_config.optimized_metric) if results else None


def is_multirun() -> bool:
    """Return whether this is one of the jobs of a command with -m."""
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


def _objective_of_failed_job(sweeper: DictConfig) -> float:
    """Return NaN or, for Optuna, the worst objective value. Optuna refuses NaN, and would end the search."""
    is_optuna = "direction" in sweeper
    if not is_optuna:
        return math.nan
    direction = getattr(sweeper.direction, "name", sweeper.direction)  # Either an enum or a string.
    return -_WORST_OBJECTIVE if direction == "maximize" else _WORST_OBJECTIVE


def _flags_first(arguments: list[str]) -> list[str]:
    """Move Hydra's flags in front of the overrides, since Hydra refuses a flag between two overrides."""
    flags = []
    overrides = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument in _FLAGS_WITH_A_VALUE:
            flags += [argument, next(remaining, "")]
        elif argument in ("-m", "--multirun") or argument.partition("=")[0] in _FLAGS_WITH_A_VALUE:
            flags.append(argument)
        else:
            overrides.append(argument)
    return flags + overrides


@contextmanager
def _plain_errors(command: str, schema: type) -> Iterator[None]:
    """Have Hydra raise instead of print, and reword its errors. If the user set HYDRA_FULL_ERROR=1, do nothing."""
    if os.environ.get("HYDRA_FULL_ERROR") == "1":
        yield
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with compose.reworded_errors(command, known_keys(schema)):
            yield
    except OSError as error:
        if not error.filename:
            raise
        raise WicexpError(f"Cannot write to {error.filename}: {error.strerror}.") from error
    except RuntimeError as error:
        is_from_the_cluster = type(error).__module__.startswith("submitit") or '"srun"' in str(error)
        if not is_from_the_cluster:
            raise
        raise WicexpError(f"The cluster did not run the jobs: {error}") from error
    finally:
        del os.environ["HYDRA_FULL_ERROR"]
