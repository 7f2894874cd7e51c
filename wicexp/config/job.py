"""The config of a job, from Hydra's command line or from the arguments of a Python function."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.conf import ConfigSourceInfo
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from wicexp.components import user_modules
from wicexp.components.component import HYDRA_TARGET_KEY, Component
from wicexp.config import compose
from wicexp.config.build import build_config, known_keys
from wicexp.config.identity import flatten_settings
from wicexp.config.schema import COMMANDS, JobConfig
from wicexp.config.task_choice import NO_TASK, TaskChoice, TaskFiles, chosen_tasks, listed_tasks
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

_REFERRED_TO = ("run_dir", "seed", "data_dir", "cache_dir", "model_dir")
"""Keys that a config file may refer to, as in ${run_dir}. They are set before references are resolved."""
_USER_SOURCES = ("command-line", "hydra.searchpath in command-line")
"""Hydra's names for the folders of --config-dir and of the override hydra.searchpath."""


def hydra_job(schema: type[JobConfig], composed: DictConfig, run_dir: str | None = None) -> Callable[[], JobConfig]:
    """Read what `hydra.main` composed, and return a function that builds the config from it.

    Call this inside the Hydra application. The returned function may be called after Hydra has finished.
    """
    hydra_config = HydraConfig.get()
    overrides = list(hydra_config.overrides.task)
    composed = deepcopy(composed)
    OmegaConf.set_struct(composed, value=False)
    if run_dir:
        composed.run_dir = compose.escape_references(run_dir)
    user_modules.start_job(_config_dirs(hydra_config.runtime.config_sources))
    files = TaskFiles(GlobalHydra.instance().config_loader(), composed, _search_path(hydra_config.overrides.hydra))
    values = _resolve_values(files, str(hydra_config.job.config_name), overrides, hydra_config.runtime.choices)
    return partial(build_config, schema, values, compose.given_keys(overrides))


def compose_job(schema: type[JobConfig], overrides: Sequence[str], settings: Mapping[str, Any]) -> JobConfig:
    """Build a config from the command line's `overrides` and a Python function's keyword `settings`.

    A keyword's value is what the command line would take, a dictionary of some of a section's keys, or an object.
    """
    command = COMMANDS[schema]
    if not all(isinstance(override, str) for override in overrides):
        raise WicexpError(
            f"wicexp.{command} takes overrides as strings, such as 'seed=1'. Give an object as a keyword."
        )
    keywords = dict(settings)
    config_dirs = _as_list(keywords.pop("config_dir", None) or [])
    if "logger" in keywords and keywords["logger"] in (None, False):
        keywords["logger"] = "none"
    overridden_keys = compose.given_keys(overrides) | _keys_of_keywords(keywords)

    # A keyword that names a group's file, such as data="text", goes to Hydra as an override.
    arguments = list(overrides)
    for group in compose.GROUPS:
        if isinstance(keywords.get(group), str):
            arguments.append(f"{group}={keywords.pop(group)}")

    # The keyword `task` holds either some keys, as in {"test": False}, or the tasks themselves.
    passed_tasks = keywords.pop("task", None)
    task_changes = {}
    if _is_partial_section(passed_tasks):
        task_changes = passed_tasks
        passed_tasks = None
    if passed_tasks is not None:
        arguments.append(f"task={NO_TASK}")  # The keys in the default task's file must not reach these tasks.
    arguments = compose.normalize_overrides(arguments)

    with compose.reworded_errors(command, known_keys(schema)):
        loader = compose.new_loader(config_dirs)
        composed = compose.compose(loader, command, arguments)
        OmegaConf.set_struct(composed, value=False)
        choices = dict(composed.hydra.runtime.choices)
        _set_referred_keywords(composed, keywords)
        user_modules.start_job(_config_dirs(composed.hydra.runtime.config_sources))
        files = TaskFiles(loader, composed, _search_path(overrides))
        values = _resolve_values(files, command, arguments, choices)
        if passed_tasks is not None:
            values["task"] = _passed_tasks(files, _as_list(passed_tasks), values["task"].changes, overridden_keys)

    # The other keywords may hold Python objects, which OmegaConf refuses, so they are applied to the plain values.
    values["task"].changes = compose.merge_sections(values["task"].changes, task_changes)
    for key, value in keywords.items():
        if key in ("model", "logger") and not _is_partial_section(value):
            composed_section = values.get(key) or {}
            values[key] = _passed_component(key, value, composed_section, compose.given_keys(overrides))
        else:
            values[key] = _apply_keyword(key, value, values.get(key))
    return build_config(schema, values, overridden_keys)


def _resolve_values(
    files: TaskFiles, config_name: str, overrides: list[str], choices: Mapping[str, str | None]
) -> dict[str, Any]:
    """Return the plain values of the composed config in `files.root`. `choices` has each group's chosen file."""
    files.root.pop("hydra", None)
    values = compose.resolve_section(files.root)
    model_name = _file_name(choices.get("model"))
    if model_name and values.get("model"):
        values["model"].setdefault("name", model_name)
    # With task=[a,b], Hydra's `choices` has no entry for the group.
    listed = None if "task" in choices else listed_tasks(files, config_name, overrides)
    section = values.get("task") or {"name": NO_TASK}
    values["task"] = listed or chosen_tasks(files, section, _file_name(choices.get("task")))
    return values


def _config_dirs(sources: Sequence[ConfigSourceInfo]) -> list[Path]:
    """Return the folders that the user added to Hydra's search path."""
    return [Path(source.path) for source in sources if source.schema == "file" and source.provider in _USER_SOURCES]


def _search_path(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if override.startswith("hydra.searchpath=")]


def _file_name(choice: str | None) -> str | None:
    """Return the name of a group's chosen file, without the subfolder that it may be in."""
    return choice.rpartition("/")[2] if choice else None


def _keys_of_keywords(keywords: dict[str, Any]) -> set[str]:
    """Return the keys that the keywords set. For example, data={"path": ...} sets `data.path`, but not `data`."""
    keys = set(flatten_settings(keywords))
    keys.update(key for key, value in keywords.items() if not _is_partial_section(value))
    return keys


def _set_referred_keywords(composed: DictConfig, keywords: dict[str, Any]) -> None:
    for key in _REFERRED_TO:
        if key in keywords:
            is_plain = isinstance(keywords[key], str | int)
            composed[key] = compose.escape_references(keywords[key]) if is_plain else None


def _passed_tasks(files: TaskFiles, tasks: list[Any], changes: dict[str, Any], overridden_keys: set[str]) -> TaskChoice:
    """Return the names and objects passed as `task`. Only the `changes` that the user typed apply to them."""
    sections: list[Any] = []
    for task in tasks:
        if isinstance(task, str):
            sections += files.read_all([task])
        else:
            sections.append(task)
    return TaskChoice(sections, _overridden_values("task", changes, overridden_keys))


def _passed_component(group: str, value: object, composed_section: dict[str, Any], overridden_keys: set[str]) -> object:
    """Return a class or object passed as `model` or `logger`, with overrides such as model.width as its arguments."""
    changes = _overridden_values(group, composed_section, overridden_keys)
    if isinstance(value, dict):
        return compose.merge_sections(value, changes)
    component = Component.of(group, value)
    arguments = dict(component.arguments)
    for key, change in changes.items():
        if component.takes(key) or component.takes_any_keyword:
            arguments[key] = change
        else:
            log.warning(f"{group}.{key} has no effect on the {component.name} that was passed as {group}.")
    return replace(component, arguments=arguments)


def _overridden_values(group: str, section: dict[str, Any], overridden_keys: set[str]) -> dict[str, Any]:
    """Return the keys of a composed section that the user typed, without the keys from the group's file."""
    names = {key.split(".")[1] for key in overridden_keys if key.startswith(f"{group}.")}
    return {name: value for name, value in section.items() if name in names}


def _apply_keyword(key: str, value: object, composed_value: dict[str, Any] | None) -> object:
    """Apply a keyword to a composed setting. A dictionary of keys is merged in, and any other value replaces it."""
    if key == "optimizer":  # The composed learning rate and schedule also apply to another optimiser class.
        changes = value if isinstance(value, dict) else {HYDRA_TARGET_KEY: value}
        return compose.merge_sections(composed_value or {}, changes)
    if isinstance(value, dict) and HYDRA_TARGET_KEY not in value:
        return compose.merge_sections(composed_value or {}, value)
    if key == "callbacks" and not isinstance(value, dict):
        return _as_list(value)
    return value


def _is_partial_section(value: object) -> bool:
    """Return whether a keyword's value changes some keys of a section, and does not name another component."""
    return isinstance(value, dict) and HYDRA_TARGET_KEY not in value


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
