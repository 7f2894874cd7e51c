"""Hydra: from a command line to typed configs, one for each job."""

import difflib
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from wicexp.commands.console import one_of_many, show_error, start_logging
from wicexp.commands.multirun import Multirun
from wicexp.config import RunConfig, TrainConfig
from wicexp.errors import Interrupted, WicexpError

log = logging.getLogger(__name__)

Config = TypeVar("Config", bound=RunConfig)

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""A wheel has it inside the package, and a checkout beside it."""


def run_jobs(
    command: str, name: str, schema: type[Config], job: Callable[[Config], None], arguments: list[str]
) -> None:
    """Compose conf/`name`.yaml with the arguments, and call `job` once or, under -m, once for each combination."""

    single: list[Config | WicexpError] = []
    multirun = Multirun.latest = Multirun()

    def start(composed: DictConfig) -> None:
        if not is_multirun():
            try:
                single.append(typed(schema, composed))
            except WicexpError as error:
                single.append(error)
            return
        start_logging()  # A launcher may have started a fresh process.
        current, output = HydraConfig.get(), sys.stdout
        log.info(f"Job {current.job.num}: {' '.join(current.overrides.task)}")
        try:
            with one_of_many(partial(multirun.note_failure, current.job.num)):
                config = typed(schema, composed)
                if command == "prepare":  # It has no run folder, and nothing to sum up.
                    with redirect_stdout(output):
                        return job(config)
                folder = Path(current.sweep.dir).expanduser()
                config.run_dir = str(folder / multirun.place(config, str(current.sweep.subdir)))
                config.report, config.logger.group = False, config.logger.group or folder.resolve().name
                job(config)
        except Interrupted as error:
            show_error(error)
            sys.exit(error.exit_code)

    # Hydra wants its flags in one place, before or after all overrides.
    sys.argv = [f"wicexp {command}", *sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))]
    with _plain_errors(command, schema):
        hydra.main(str(CONF), name, version_base="1.3")(start)()
    if multirun.folder:
        multirun.conclude()
    for outcome in single:  # Outside Hydra, which would add a line of its own to any error.
        if isinstance(outcome, WicexpError):
            raise outcome
        job(outcome)


def given_keys(arguments: list[str]) -> set[str]:
    return {argument.partition("=")[0].lstrip("+~") for argument in arguments if "=" in argument}


def is_multirun() -> bool:
    """Whether this is one of the jobs of a command with -m."""
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


def train_config(overrides: list[str]) -> TrainConfig:
    """What `train` would run with."""
    with _plain_errors("train", TrainConfig), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return typed(TrainConfig, hydra.compose("train", overrides))


def typed(schema: type[Config], values: DictConfig) -> Config:
    try:
        plain = OmegaConf.to_container(values, resolve=True, throw_on_missing=True)
        config: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), plain))
    except MissingMandatoryValue as error:
        raise WicexpError(f"{error.full_key} is needed: give {error.full_key}=...") from error
    except ConfigKeyError as error:
        raise _unknown_key(str(error.full_key), schema) from error
    except OmegaConfBaseException as error:
        raise WicexpError(f"{error.full_key or 'The config'} is not valid: {str(error).splitlines()[0]}.") from error
    if config.cache_dir:
        os.environ["WICEXP_CACHE"] = config.cache_dir  # For the compiled kernels, which know no config.
    return config


def _unknown_key(key: str, schema: type) -> WicexpError:
    known = list(_keys(schema))
    close = sorted(name for name in known if name.endswith(f".{key}")) or difflib.get_close_matches(key, known, 1, 0.7)
    return WicexpError(
        f"There is no setting {key}. " + (f"Did you mean {close[0]}?" if close else "--help lists them.")
    )


def _keys(schema: Any) -> Iterator[str]:
    for field in fields(schema):
        yield from (f"{field.name}.{key}" for key in _keys(field.type)) if is_dataclass(field.type) else [field.name]


@contextmanager
def _plain_errors(command: str, schema: type) -> Iterator[None]:
    """Have Hydra raise instead of print, and reword its errors. A user's own HYDRA_FULL_ERROR keeps them whole."""
    if os.environ.get("HYDRA_FULL_ERROR") == "1":
        yield
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        first = str(error).strip().splitlines()[0]
        if key := re.match(r"Could not override '([^']+)'", first):
            raise _unknown_key(key[1], schema) from error
        if "hydra/launcher/submitit" in first:
            raise WicexpError("This launcher needs the slurm extra: pip install hydra-submitit-launcher") from error
        if isinstance(error, MissingConfigException) and error.options:
            group, _, option = str(error.missing_cfg_file).rpartition("/")
            raise WicexpError(f"{group}={option} is not valid: give one of {', '.join(error.options)}.") from error
        if first.startswith("Ambiguous value"):
            raise WicexpError(f"{first}. To try each value, add -m. For a list, write key=[a,b].") from error
        if hasattr(error, "override") or "LexerNoViableAlt" in first:
            raise WicexpError(
                f"Cannot read the argument {getattr(error, 'override', '')}. Write key=value, and quote a value with "
                f"accents, commas or brackets twice: \"key='value'\". See wicexp {command} --help."
            ) from error
        raise WicexpError(first) from error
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
