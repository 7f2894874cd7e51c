"""Hydra's command line: run a job once or, under -m, once for each combination of settings."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from wicexp.cli.console import show_error, show_results
from wicexp.cli.multirun import Multirun
from wicexp.config import compose
from wicexp.config.build import build_config, known_keys
from wicexp.config.schema import Config
from wicexp.data.paths import user_path
from wicexp.errors import Interrupted, WicexpError
from wicexp.io.terminal import start_logging
from wicexp.runs.job_results import Results
from wicexp.runs.sweep import as_one_of_many, one_of_many

log = logging.getLogger(__name__)

_WORST_FIGURE = 1e30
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


def run_jobs(command: str, name: str, schema: type[Config], job: Callable[[Config], Any], arguments: list[str]) -> None:
    """Compose conf/`name`.yaml with the arguments, and call `job` once or, under -m, once for each combination."""
    single: list[Callable[[], Config]] = []
    multirun = Multirun.latest = Multirun()

    def start(composed: DictConfig) -> float | None:
        """Under -m, a sweeper gets the job's figure on dev, or the worst there can be if the job failed."""
        if not is_multirun():
            try:
                single.append(partial(build_config, schema, *_values(composed)))
            except WicexpError as error:
                single.append(partial(_raise, error))
            return None
        start_logging()  # A launcher may have started a fresh process.
        current = HydraConfig.get()
        log.info(f"Job {current.job.num}: {' '.join(current.overrides.task).replace('++', '')}")
        try:
            with one_of_many(partial(multirun.note_failure, current.job.num)):
                config = build_config(schema, *_values(composed))
                if command == "prepare":  # It has no run folder, and nothing to sum up.
                    return job(config)
                folder = user_path(current.sweep.dir)
                run_dir = str(folder / multirun.place(config, str(current.sweep.subdir)))
                config = build_config(schema, *_values(composed, run_dir))
                results = job(
                    as_one_of_many(config, folder.resolve().name, multirun.own_values(current.overrides.task))
                )
                return results.dev_metric(config.optimized_metric) if isinstance(results, Results) else None
        except Interrupted as error:
            show_error(error)
            sys.exit(error.exit_code)
        return _figure_of_failure(current.sweeper)

    sys.argv = [f"wicexp {command}", *_flags_first(compose.usual_overrides(arguments))]
    compose.offer_registered_parts()
    try:
        with _plain_errors(command, schema):
            hydra.main(str(compose.CONF), name, version_base="1.3")(start)()
    except Exception:  # A sweeper has given up. The jobs that it finished still count.
        if multirun.has_jobs:
            with suppress(WicexpError):
                multirun.conclude()
        raise
    if multirun.folder:
        multirun.conclude()
    for make_config in single:  # Outside Hydra, which would add a line of its own to any error.
        show_results(partial(job, make_config()))


def _figure_of_failure(sweeper: DictConfig) -> float:
    """Optuna refuses NaN, and would end the search. Its sweeper is the one with a `direction`."""
    if "direction" not in sweeper:
        return math.nan
    direction = getattr(sweeper.direction, "name", sweeper.direction)
    return -_WORST_FIGURE if direction == "maximize" else _WORST_FIGURE


def is_multirun() -> bool:
    """Whether this is one of the jobs of a command with -m."""
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


def _values(composed: DictConfig, run_dir: str | None = None) -> tuple[dict[str, Any], set[str]]:
    current, composed = HydraConfig.get(), deepcopy(composed)
    if run_dir:
        composed.run_dir = compose.literal(run_dir)
    overrides, loader = list(current.overrides.task), GlobalHydra.instance().config_loader()
    values = compose.plain_values(loader, str(current.job.config_name), overrides, composed, current.runtime.choices)
    return values, compose.given_keys(overrides)


def _raise(error: WicexpError) -> Any:
    raise error


def _flags_first(arguments: list[str]) -> list[str]:
    """Hydra wants its flags in one place, before or after all overrides."""
    flags, overrides, remaining = [], [], iter(arguments)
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
    """Have Hydra raise instead of print, and reword its errors. A user's own HYDRA_FULL_ERROR keeps them whole."""
    if os.environ.get("HYDRA_FULL_ERROR") == "1":
        yield
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with compose.plain_errors(command, known_keys(schema)):
            yield
    except OSError as error:
        if not error.filename:
            raise
        raise WicexpError(f"Cannot write to {error.filename}: {error.strerror}.") from error
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit") and '"srun"' not in str(error):
            raise
        raise WicexpError(f"The cluster did not run the jobs: {error}") from error
    finally:
        del os.environ["HYDRA_FULL_ERROR"]
