"""Hydra: where it finds config files, how overrides reach it, and what its errors are turned into."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from wicexp.components import registry
from wicexp.components.component import HYDRA_TARGET_KEY, unknown_setting
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""The folder of wicexp's config files. A wheel has it inside the package, and a checkout beside it."""
GROUPS = ("data", "model", "optimizer", "trainer", "task", "logger", "callbacks", "experiment", "cluster")
"""The config groups, each of which is a folder in conf/."""
REGISTRY_GROUPS = {
    "task": "tasks",
    "model": "models",
    "optimizer": "optimizers",
    "logger": "loggers",
    "callbacks": "callbacks",
}
"""For each config group whose values are components, the name of the matching group in the registry."""
SHARED_DEFAULTS = "wicexp_run"
"""The name under which a config file outside conf/, such as a run's config.yaml, can include conf/run.yaml."""

_MAX_NESTING = 20
"""An argument that is nested deeper than this is refused, since Hydra's recursive parser would overflow."""
_MULTIRUN_CALLBACK = "wicexp.cli.multirun.MultirunStart"
_COMPONENT_KEY = re.compile(r"(task|model|optimizer|trainer|logger|checkpoint|callbacks)\.[\w.]+")


def normalize_overrides(overrides: Iterable[str]) -> list[str]:
    """Rewrite overrides so that a component's key needs no leading +, even if the component's file lacks the key.

    The component itself decides which keys it takes, when it is built.
    """
    return [_normalize_override(override) for override in overrides]


def _normalize_override(override: str) -> str:
    """Add or remove the leading + of one override, as Hydra requires for its key."""
    bare = override.lstrip("+")
    key, equals, value = bare.partition("=")
    nesting = key.count(".") + _bracket_depth(override)
    if nesting > _MAX_NESTING:
        raise WicexpError(f"The argument {override[:40]}... is nested more than {_MAX_NESTING} deep.")
    if equals and _COMPONENT_KEY.fullmatch(key):
        return f"++{bare}"  # For Hydra, ++ sets a key whether or not the key exists.
    # These two groups have no default file, so users write +callbacks=NAME, which Hydra would refuse.
    chooses_optional_file = key in ("callbacks", "optimizer") and "{" not in value
    return bare if chooses_optional_file else override


def _bracket_depth(text: str) -> int:
    """Return how deeply the brackets in a text are nested: 2 for "[a,[b]]"."""
    depth = 0
    deepest = 0
    for character in text:
        if character in "[{(":
            depth += 1
        elif character in "]})":
            depth -= 1
        deepest = max(deepest, depth)
    return deepest


def given_keys(arguments: Iterable[str]) -> set[str]:
    """Return the keys and groups that some overrides name, without their + or ~."""
    return {argument.partition("=")[0].lstrip("+~") for argument in arguments if "=" in argument}


def store_configs() -> None:
    """Give Hydra the configs that are not files in its search path. Call this before it composes anything.

    Each component that a package has registered becomes a value of its group, as a YAML file of that name would be.
    """
    store = ConfigStore.instance()
    store.store(SHARED_DEFAULTS, OmegaConf.load(CONF / "run.yaml"))
    store.store("wicexp", {"wicexp": {HYDRA_TARGET_KEY: _MULTIRUN_CALLBACK}}, group="hydra/callbacks")
    for group, registry_group in REGISTRY_GROUPS.items():
        for name, component in registry.registered(registry_group).items():
            if registry.is_builtin(component):
                continue
            section = {HYDRA_TARGET_KEY: f"{registry_group}:{name}"}
            # Several callbacks can be chosen at once, so each callback's section is nested under its name.
            content = {name: section} if group == "callbacks" else section
            store.store(name, content, group=group)


def new_loader(config_dirs: Sequence[str | Path] = ()) -> ConfigLoader:
    """Return a loader of conf/ and the user's folders. It also works inside a user's own Hydra application."""
    setup_globals()
    store_configs()
    search_path = create_config_search_path(str(CONF))
    for config_dir in config_dirs:
        folder = user_path(config_dir).resolve()
        if not folder.is_dir():
            raise WicexpError(f"config_dir {folder}: no such folder.")
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def compose(loader: ConfigLoader, name: str | None, overrides: list[str]) -> DictConfig:
    """Compose the config file `name`, or an empty config, with the overrides. The result includes `hydra`."""
    return loader.load_configuration(name, overrides, RunMode.RUN, from_shell=False)


def resolve_section(section: DictConfig | ListConfig) -> dict[str, Any]:
    """Return a section as plain values, with each ${...} replaced by what it refers to."""
    try:
        return cast(dict[str, Any], OmegaConf.to_container(section, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise WicexpError(f"{error.full_key} is needed: give {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise WicexpError(f"{error.full_key or 'The config'} is not valid: {str(error).splitlines()[0]}.") from error


def escape_references(value: object) -> Any:  # noqa: ANN401 (The result has the type of the value.)
    """Escape each ${ in a plain value, so that OmegaConf does not take it for a reference."""
    if isinstance(value, dict):
        return {key: escape_references(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escape_references(item) for item in value]
    if isinstance(value, str):
        # Backslashes right before the ${ are doubled, or they would undo the escape.
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def merge_sections(section: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return the section with the changes applied at every depth. Unlike OmegaConf's merge, this takes any objects."""
    merged = dict(section)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(section.get(key), dict):
            merged[key] = merge_sections(section[key], value)
        else:
            merged[key] = value
    return merged


@contextmanager
def reworded_errors(command: str, known_keys: Iterable[str]) -> Iterator[None]:
    """Turn the errors of Hydra, OmegaConf and YAML into one message each. `known_keys` are offered for a wrong key."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _reword_error(error, command, known_keys) from error
    except ValueError as error:
        if not str(error).startswith("Config group override must be"):
            raise
        raise WicexpError(
            f"A group takes the name of a file, as in logger=none, and not a number or null. The groups are "
            f"{', '.join(GROUPS)}."
        ) from error
    except RecursionError as error:
        raise WicexpError("A setting or a config file is nested too deeply.") from error
    except YAMLError as error:
        raise WicexpError(f"A config file is not valid YAML: {' '.join(str(error).split())}") from error


def _reword_error(error: Exception, command: str, known_keys: Iterable[str]) -> WicexpError:
    """Turn an error of Hydra or OmegaConf into one message that says what to type instead."""
    first_line = str(error).strip().splitlines()[0]
    unknown_key = re.match(r"Could not override '([^']+)'", first_line)
    if unknown_key:
        return unknown_setting(unknown_key[1], known_keys)
    if "hydra/launcher/submitit" in first_line:
        return WicexpError("This launcher needs the slurm extra: pip install hydra-submitit-launcher")
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        return WicexpError(f"{group}={option} is not valid: give one of {', '.join(error.options)}.")
    if first_line.startswith("Ambiguous value"):
        return WicexpError(f"{first_line.replace('++', '')}. To try each value, add -m. For a list, write key=[a,b].")
    if isinstance(error, OverrideParseException) or "LexerNoViableAlt" in first_line:
        argument = error.override.removeprefix("++") if isinstance(error, OverrideParseException) else ""
        return WicexpError(
            f"Cannot read the argument {argument}. Write key=value, and quote a value with accents, commas or "
            f"brackets twice: \"key='value'\". See wicexp {command} --help."
        )
    return WicexpError(first_line)
