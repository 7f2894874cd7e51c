"""The config of a job, from the command line or from the arguments of a Python function."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, open_dict

from wicexp.components.component import TARGET
from wicexp.config import compose
from wicexp.config.build import build_config, known_keys
from wicexp.config.identity import flattened
from wicexp.config.schema import Config, EvaluateConfig, StudyConfig, TrainConfig
from wicexp.errors import WicexpError

_REFERRED_TO = {"run_dir", "seed", "data_dir", "cache_dir", "model_dir"}
_FILES: dict[type, str] = {TrainConfig: "train", EvaluateConfig: "evaluate", StudyConfig: "sweep"}


def hydra_job(schema: type[Config], composed: DictConfig, run_dir: str | None = None) -> Callable[[], Config]:
    current, composed = HydraConfig.get(), deepcopy(composed)
    if run_dir:
        composed.run_dir = compose.literal(run_dir)
    overrides, loader = list(current.overrides.task), GlobalHydra.instance().config_loader()
    values = compose.plain_values(loader, str(current.job.config_name), overrides, composed, current.runtime.choices)
    return partial(build_config, schema, values, compose.given_keys(overrides))


def compose_job(schema: type[Config], overrides: Sequence[str], settings: Mapping[str, Any]) -> Config:
    settings, name = dict(settings), _FILES[schema]
    folders = settings.pop("config_dir", None) or []
    if not all(isinstance(override, str) for override in overrides):
        raise WicexpError(f"wicexp.{name} takes overrides as strings, such as 'seed=1'. Give an object as a keyword.")
    if settings.get("logger", True) in (None, False):
        settings["logger"] = "none"
    given = {*settings, *flattened(settings), *compose.given_keys(list(overrides))}
    given -= {key for key, value in settings.items() if isinstance(value, dict) and TARGET not in value}
    groups = {key: settings.pop(key) for key in compose.GROUPS if isinstance(settings.get(key), str)}
    chosen = settings.pop("task") if "task" in settings and not _is_some_keys(settings["task"]) else None
    # Parts that are handed over take the place of the default files, whose keys must not reach them.
    groups |= {} if chosen is None else {"task": "none"}
    arguments = compose.usual_overrides([*overrides, *(f"{key}={value}" for key, value in groups.items())])
    with compose.plain_errors(name, known_keys(schema)):
        loader = compose.new_loader(folders if isinstance(folders, list) else [folders])
        composed = compose.compose(loader, name, arguments)
        choices = dict(composed.hydra.runtime.choices)
        with open_dict(composed):
            for key in settings.keys() & _REFERRED_TO:
                composed[key] = compose.literal(settings[key]) if isinstance(settings[key], str | int) else None
        values = compose.plain_values(loader, name, arguments, composed, choices)
        if chosen is not None:
            values["task"] = {key: value for key, value in values["task"].items() if f"task.{key}" in given}
            items = chosen if isinstance(chosen, list) else [chosen]
            files = (compose.task_files(loader, item, composed) if isinstance(item, str) else [item] for item in items)
            values[compose.SEVERAL] = [file for some in files for file in some]
    for key, value in settings.items():
        if key == "optimizer":
            value = value if isinstance(value, dict) else {TARGET: value}
        elif key == "callbacks" and not isinstance(value, dict | list):
            value = [value]
        if isinstance(value, dict) and (TARGET not in value or key == "optimizer"):
            value = _merged(values.get(key) or {}, value)
        values[key] = value
    return build_config(schema, values, given)


def _merged(section: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        k: _merged(section[k], v)
        for k, v in changes.items()
        if isinstance(v, dict) and isinstance(section.get(k), dict)
    }
    return section | changes | nested


def _is_some_keys(value: Any) -> bool:
    return isinstance(value, dict) and TARGET not in value
