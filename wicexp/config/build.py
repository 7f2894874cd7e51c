"""From the plain values of a job's settings to its typed config. This is the one place where parts are built."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass, make_dataclass, replace
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from wicexp.components import registry
from wicexp.components.component import TARGET, Component, unknown_setting
from wicexp.config.compose import SEVERAL, literal, new_loader, task_file
from wicexp.config.identity import flattened
from wicexp.config.schema import NOT_SETTINGS, Config, EvaluateConfig, NoTask, TrainConfig
from wicexp.data.corpus.config import DataConfig
from wicexp.errors import WicexpError
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.continuing import inherited_settings
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.tasks.base import Task
from wicexp.tasks.outcomes import as_task
from wicexp.training.config import CheckpointConfig, EngineConfig, OptimizerConfig, TrainerConfig
from wicexp.training.trainable import Trainable

log = logging.getLogger(__name__)

_TYPES = {"data": DataConfig, "optimizer": OptimizerConfig, "trainer": TrainerConfig, "checkpoint": CheckpointConfig}
_TYPES |= {"logger": LoggerConfig, "model": BiLMConfig}
_NOT_KEYS = (*NOT_SETTINGS, "part", "further")
_OBJECTS = ("task", "callbacks", "similarity", "model_dir", *_TYPES)


def build_config(schema: type[Config], values: dict[str, Any], given: Collection[str] = ()) -> Config:
    """A section's value may also be an object that was handed over in Python."""
    values = dict(values)
    if cache := values.get("cache_dir"):
        os.environ["WICEXP_CACHE"] = str(cache)  # For the compiled kernels, which know no config.
    if schema is TrainConfig and values.get("model_dir") and _is_bilm(values["model"]):
        _inherit(values, given)
    built: dict[str, Any] = {"overridden_keys": frozenset(given), "similarity": values.pop("similarity")}
    built |= {
        "task": _tasks(values.pop("task"), values.pop(SEVERAL, None)),
        "logger": build_logger(values.pop("logger")),
    }
    location = values.pop("model_dir", None)
    built["model_dir"] = str(location) if isinstance(location, int | float) else location
    engine = EngineConfig(
        _trainer(values.pop("trainer", None) or {}),
        _typed(CheckpointConfig, "checkpoint", values.pop("checkpoint", None) or {}),
        _callbacks(values.pop("callbacks", None)),
    )
    if issubclass(schema, TrainConfig):
        built |= {"trainer": engine.trainer, "checkpoint": engine.checkpoint, "callbacks": engine.callbacks}
        built |= {"model": build_model(values.pop("model")), "data": _typed(DataConfig, "data", values.pop("data"))}
        built["optimizer"] = _optimizer(values.pop("optimizer"))
    elif issubclass(schema, EvaluateConfig):
        built["for_tasks"] = engine
    scalars = [key for key in fields(schema) if key.name not in (*_OBJECTS, *_NOT_KEYS)]
    plain = make_dataclass("Settings", [(key.name, key.type) for key in scalars])
    defaults = {key.name: key.default for key in scalars if key.kw_only}
    return schema(**vars(_typed(plain, "", defaults | values, list(known_keys(schema)))), **built)


def known_keys(schema: type) -> Iterator[str]:
    for key in (key.name for key in fields(schema) if key.name not in _NOT_KEYS):
        if key in _TYPES:
            yield from (f"{key}.{inner.name}" for inner in fields(_TYPES[key]) if inner.name not in _NOT_KEYS)
        else:
            yield from [f"task.{inner}" for inner in _keys_of_our("tasks")] if key == "task" else [key]


def build_task(section: Any) -> Task:
    """From a section of settings, or from an object."""
    if not isinstance(section, Mapping):
        return as_task(Component.of("task", section).build())
    section = dict(section)
    if not section.get(TARGET):  # It only names one of wicexp's data sets.
        if section.get("name") == "none":
            return NoTask(path=section.get("path"))
        section = task_file(new_loader(), str(section.get("name"))) | {k: v for k, v in section.items() if k != TARGET}
    part = _part("task", section)
    if _is_our_settings(part):
        return as_task(_ours("tasks", part))
    name, title = part.arguments.get("name"), part.arguments.get("title")
    part = replace(
        part, arguments={k: v for k, v in part.arguments.items() if k not in ("name", "title") or part.takes(k)}
    )
    task = as_task(part.build(), name, title)
    task.part = part
    return task


def _tasks(section: Any, several: list[Any] | None) -> Task | list[Task]:
    """With several, task.KEY goes to each that takes the key, and task.NAME.KEY to the one of that name."""
    if several is None:
        return build_task(section)
    several, shared = [dict(item) if isinstance(item, Mapping) else item for item in several], dict(section)
    files = [item for item in several if isinstance(item, dict) and item.get(TARGET)]
    singly = {
        item["name"]: shared.pop(item["name"]) for item in files if isinstance(shared.get(item.get("name")), Mapping)
    }
    for key, value in shared.items():
        takers = [item for item in files if _part("task", item).takes(key)]
        if key == "path" and len(takers) > 1:
            takers = [item for item in takers if _lacks_data(item | singly.get(item["name"], {}))]
            if len(takers) != 1:
                raise WicexpError(
                    "task.path could be meant for several of these tasks. Give task.NAME.path=... instead."
                )
        if key == "test" and not value and (others := [item for item in files if item not in takers]):
            raise WicexpError(f"The task {others[0]['name']} has no key test, so task.test=false cannot hold for it.")
        if not takers:
            raise unknown_setting(
                f"task.{key}", [f"task.{key}" for key in _keys_of_our("tasks")], "None of the tasks takes it."
            )
        for item in takers:
            item[key] = value
    for item in files:
        item.update(singly.get(item["name"], {}))
    tasks = list(map(build_task, several))
    return tasks[0] if len(tasks) == 1 else tasks


def _lacks_data(section: dict[str, Any]) -> bool:
    return not any(section.get(key) for key in ("path", "files", "file", "downloads")) and section["name"] != "imdb"


def build_model(section: Any) -> Trainable:
    if isinstance(section, Trainable):
        return section
    if isinstance(section, Mapping) and not section.get(TARGET):  # Its name and objective tell which of ours it is.
        is_static = section.get("name") == "word2vec" or section.get("objective") in ("skipgram", "cbow")
        kind = "finetune" if section.get("name") == "finetune" else "word2vec" if is_static else "bilm"
        section = {**section, TARGET: f"models:{kind}"}
    part = _part("model", section)
    if _is_our_settings(part):
        return _ours("models", part)
    name = part.arguments.get("name") or part.name
    if not part.takes("name"):
        part = replace(part, arguments={key: value for key, value in part.arguments.items() if key != "name"})
    if isinstance(part.target, type) and issubclass(part.target, Trainable):
        model = part.build()
        model.name, model.part = name, part
        return model
    from wicexp.models.custom.training import CorpusModel  # It brings in Lightning, which is slow to import.

    return CorpusModel(name, part)


def _is_bilm(section: Any) -> bool:
    return isinstance(section, Mapping) and isinstance(build_model(section), BiLMConfig)


def _inherit(values: dict[str, Any], given: Collection[str]) -> None:
    sections = {name: dict(values[name]) for name in ("model", "optimizer", "data")}
    if not isinstance(values["model_dir"], str | int):
        raise WicexpError("To go on pretraining, give model_dir as the path of one model folder.")
    for key, value in inherited_settings(str(values["model_dir"]), flattened(sections), given).items():
        name, _, inner = key.partition(".")
        sections[name][inner] = value
    values |= sections


def _optimizer(section: Mapping[str, Any]) -> OptimizerConfig:
    """The keys that wicexp's own optimisers read stay here, and the rest go to the one from outside."""
    section = dict(section)
    name, target = section.get("name", "adam"), section.pop(TARGET, None)
    if not target and not registry.is_ours(registry.registered("optimizers").get(name, "wicexp.")):
        target = f"optimizers:{name}"
    part = (
        _part("optimizer", {TARGET: target})
        if isinstance(target, str)
        else target and Component.of("optimizer", target)
    )
    if not part or registry.is_ours(part.target):
        ours = part and registry.name_of("optimizers", part.target)
        return _typed(
            OptimizerConfig, "optimizer", section | ({"name": ours} if "name" not in section and ours else {})
        )
    keys = {key.name for key in fields(OptimizerConfig)}
    arguments = {key: value for key, value in section.items() if key not in keys and key != "_partial_"}
    part = replace(part, arguments=arguments | part.arguments)
    part.check("weights", **{"lr": 0} if part.takes("lr") else {})
    settings = _typed(OptimizerConfig, "optimizer", {k: v for k, v in section.items() if k in keys and k != "name"})
    return replace(settings, name=part.name, part=part)


def _trainer(section: Mapping[str, Any]) -> TrainerConfig:
    keys = {key.name for key in fields(TrainerConfig)} - {"further"}
    settings = _typed(TrainerConfig, "trainer", {key: value for key, value in section.items() if key in keys})
    return replace(settings, further={key: value for key, value in section.items() if key not in keys})


def build_logger(section: Any) -> LoggerConfig | Component:
    if isinstance(section, LoggerConfig):
        return section
    if isinstance(section, Mapping) and not section.get(TARGET):
        return _typed(LoggerConfig, "logger", section)
    part = _part("logger", section)
    if _is_our_settings(part):
        return _ours("loggers", part)
    part.check(**{"save_dir": ""} if part.takes("save_dir") else {})
    return part


def _callbacks(section: Any) -> dict[str, Component]:
    """By their names. A file of the group may hold one callback, or several under names of their own."""
    if isinstance(section, list | tuple):
        section = {f"{Component.of('callbacks', item).name}_{number}": item for number, item in enumerate(section, 1)}
    section = dict(section or {})
    if TARGET in section:
        named = {key: value for key, value in section.items() if isinstance(value, Mapping) and TARGET in value}
        section = {"callback": {key: value for key, value in section.items() if key not in named}} | named
    parts = {name: _part(f"callbacks.{name}", value) for name, value in section.items() if value is not None}
    for part in parts.values():
        part.check()
    return parts


def _part(key: str, section: Any) -> Component:
    """A `_target_` is an import path, or GROUP:NAME for a registered part."""
    if isinstance(section, Mapping):
        group, _, name = str(section.get(TARGET)).partition(":")
        if group in registry.GROUPS and registry.is_registered(group, name):
            section = {**section, TARGET: registry.find(group, name)}
    return Component.of(key, section)


def _is_our_settings(part: Component) -> bool:
    return isinstance(part.target, type) and is_dataclass(part.target) and registry.is_ours(part.target)


def _ours(group: str, part: Component) -> Any:
    """A key that belongs to another of wicexp's kinds is passed over with a warning, as configs often share them."""
    arguments, keys = dict(part.arguments), {key.name for key in fields(part.target)}
    for key in sorted(arguments.keys() - keys):
        if key in _keys_of_our(group) and arguments.pop(key) not in (None, False):
            log.warning(f"{part.key}.{key} has no effect on {arguments.get('name', part.name)}.")
    return _typed(part.target, part.key, arguments)


def _keys_of_our(group: str) -> list[str]:
    kinds = (registry.find(group, name) for name, part in registry.registered(group).items() if registry.is_ours(part))
    return list(dict.fromkeys(key.name for kind in kinds for key in fields(kind)))


def _typed(kind: Any, section: str, values: Any, known: list[str] | None = None) -> Any:
    """Make a dataclass of settings, converting and checking each value's type."""
    if isinstance(values, kind):
        return values
    prefix, keys = f"{section}." if section else "", [key.name for key in fields(kind) if key.name not in _NOT_KEYS]
    if not isinstance(values, Mapping):
        raise WicexpError(f"{section}={values!r:.40} is not valid: give its keys, as in {prefix}{keys[-1]}=...")
    for key in values.keys() - set(keys):
        raise unknown_setting(prefix + key, known or [prefix + name for name in keys])
    try:
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), literal(dict(values))))
    except MissingMandatoryValue as error:
        raise WicexpError(f"{prefix}{error.full_key} is needed: give {prefix}{error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise WicexpError(f"{prefix}{error.full_key} is not valid: {str(error).splitlines()[0]}.") from error
