"""Hydra: from overrides such as task=wic to the plain values of a job's settings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from wicexp.components import registry, user_modules
from wicexp.components.component import TARGET, unknown_setting
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""A wheel has it inside the package, and a checkout beside it."""
GROUPS = ("data", "model", "optimizer", "trainer", "task", "logger", "callbacks", "experiment", "cluster")
SEVERAL = "tasks"
"""Where a job has several tasks, the key under which each one's settings are listed."""

DEEPEST = 20
_REGISTERED = {"task": "tasks", "model": "models", "optimizer": "optimizers", "logger": "loggers"}
_OPEN_KEY = re.compile(r"\+{0,2}((?:task|model|optimizer|trainer|logger|checkpoint|callbacks)\.[\w.]+=.*)", re.S)


def usual_overrides(overrides: Iterable[str]) -> list[str]:
    """A part decides which keys it takes, so its keys may be given with a + or without, whatever its file lists."""
    usual = []
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        depths = accumulate((character in "[{(") - (character in "]})") for character in override)
        if max(depths, default=0) + key.count(".") > DEEPEST:
            raise WicexpError(f"The argument {override[:40]}... is nested more than {DEEPEST} deep.")
        if key == "task.name" and (CONF / "task" / f"{value}.yaml").is_file():
            usual.append(f"task={value}")
        elif key == "model.name" and value in ("word2vec", "finetune"):  # These names also choose the kind.
            usual += [f"++{key}={value}", f"++model.{TARGET}=null"]
        elif open_key := _OPEN_KEY.fullmatch(override):
            usual.append(f"++{open_key[1]}")
        else:
            usual.append(override.lstrip("+") if key in ("callbacks", "optimizer") and "{" not in value else override)
    return usual


def given_keys(arguments: list[str]) -> set[str]:
    return {argument.partition("=")[0].lstrip("+~") for argument in arguments if "=" in argument}


def offer_registered_parts() -> None:
    """Make each part that a package has registered a value of its group, as a YAML file of that name would be."""
    store = ConfigStore.instance()
    for group, kind in (_REGISTERED | {"callbacks": "callbacks"}).items():
        for name, part in registry.registered(kind).items():
            if not registry.is_ours(part):
                node = {TARGET: f"{kind}:{name}"}
                store.store(name, {name: node} if group == "callbacks" else node, group)


def new_loader(config_dirs: Sequence[str | Path] = ()) -> ConfigLoader:
    """It leaves Hydra's global state alone, so it also works inside a user's own Hydra application."""
    setup_globals()
    offer_registered_parts()
    search_path = create_config_search_path(str(CONF))
    for folder in (user_path(folder).resolve() for folder in config_dirs):
        if not folder.is_dir():
            raise WicexpError(f"config_dir {folder}: no such folder.")
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def compose(loader: ConfigLoader, name: str, overrides: list[str]) -> DictConfig:
    return loader.load_configuration(name, overrides, RunMode.RUN, from_shell=False)


def task_file(loader: ConfigLoader, name: str, root: DictConfig | None = None) -> dict[str, Any]:
    """The settings in one file of the group `task`. Its references to other settings are looked up in `root`."""
    if name not in (names := loader.get_group_options("task")):
        raise WicexpError(f"task={name} is not valid: give one of {', '.join(names)}.")
    section = compose(loader, f"task/{name}", []).get("task") or {}
    holder = OmegaConf.create({key: value for key, value in _unresolved(root).items() if key != "hydra"})
    holder.task = section
    return {"name": name} | resolved(holder.task)


def task_files(loader: ConfigLoader, name: str, root: DictConfig | None = None) -> list[dict[str, Any]]:
    """One file's settings or, if it is a suite, those of each task that it lists."""
    file = task_file(loader, name, root)
    return [task_file(loader, inner, root) for inner in file[SEVERAL]] if _is_suite(file) else [file]


def _is_suite(section: dict[str, Any]) -> bool:
    return SEVERAL in section and TARGET not in section


def plain_values(
    loader: ConfigLoader, name: str, overrides: list[str], composed: DictConfig, choices: Any
) -> dict[str, Any]:
    """Resolve what Hydra has composed. It merges the files of task=[a,b] into one, so here they are taken apart."""
    user_modules.start_job([Path(source.path) for source in loader.get_sources() if source.provider == "command-line"])
    with open_dict(composed):
        composed.pop("hydra", None)
    values = resolved(composed)
    for group in ("task", "model"):
        if choices.get(group) and values.get(group):
            values[group].setdefault("name", str(choices[group]).rpartition("/")[2])
    if choices and "task" not in choices:
        defaults = loader.compute_defaults_list(name, overrides, RunMode.RUN).defaults
        paths = [d.config_path for d in defaults if not (d.parent or "").startswith("task/")]
        names = [path[5:] for path in paths if path and path.startswith("task/")]
        if files := [task_file(loader, name, composed) for name in names]:
            merged, typed = resolved(OmegaConf.merge(*files)), given_keys(overrides)
            changed = {key for key, value in values["task"].items() if merged.get(key, ...) != value and key != "name"}
            values["task"] = {k: v for k, v in values["task"].items() if k in changed or f"task.{k}" in typed}
            values[SEVERAL] = [file for name in names for file in task_files(loader, name, composed)]
    elif _is_suite(section := values.get("task") or {}):
        del section["name"]
        values[SEVERAL] = [task_file(loader, inner, composed) for inner in section.pop(SEVERAL)]
    return values


def resolved(values: Any) -> dict[str, Any]:
    try:
        return OmegaConf.to_container(values, resolve=True, throw_on_missing=True)  # type: ignore[return-value]
    except MissingMandatoryValue as error:
        raise WicexpError(f"{error.full_key} is needed: give {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise WicexpError(f"{error.full_key or 'The config'} is not valid: {str(error).splitlines()[0]}.") from error


def literal(value: Any) -> Any:
    """A plain value, as OmegaConf must be given it so as not to take a ${...} in it for a reference."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _unresolved(values: DictConfig | None) -> dict[Any, Any]:
    return {} if values is None else OmegaConf.to_container(values)  # type: ignore[return-value]


@contextmanager
def plain_errors(command: str, known_keys: Iterable[str]) -> Iterator[None]:
    """Reword Hydra's errors."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        first = str(error).strip().splitlines()[0]
        if key := re.match(r"Could not override '([^']+)'", first):
            raise unknown_setting(key[1], known_keys) from error
        if "hydra/launcher/submitit" in first:
            raise WicexpError("This launcher needs the slurm extra: pip install hydra-submitit-launcher") from error
        if isinstance(error, MissingConfigException) and error.options:
            group, _, option = str(error.missing_cfg_file).rpartition("/")
            raise WicexpError(f"{group}={option} is not valid: give one of {', '.join(error.options)}.") from error
        if first.startswith("Ambiguous value"):
            raise WicexpError(
                f"{first.replace('++', '')}. To try each value, add -m. For a list, write key=[a,b]."
            ) from error
        if hasattr(error, "override") or "LexerNoViableAlt" in first:
            raise WicexpError(
                f"Cannot read the argument {getattr(error, 'override', '').removeprefix('++')}. Write key=value, "
                f"and quote a value with accents, commas or brackets twice: \"key='value'\". "
                f"See wicexp {command} --help."
            ) from error
        raise WicexpError(first) from error
    except RecursionError as error:
        raise WicexpError("A setting or a config file is nested too deeply.") from error
    except YAMLError as error:
        raise WicexpError(f"A config file is not valid YAML: {' '.join(str(error).split())}") from error
