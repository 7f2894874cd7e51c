"""Build a job's typed config from the plain values of its settings. Components are built here and nowhere else."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from wicexp.components import registry
from wicexp.components.checks import require
from wicexp.components.component import HYDRA_TARGET_KEY, PARTIAL, Component, unknown_setting
from wicexp.components.traits import setting_fields
from wicexp.config.compose import REGISTRY_GROUPS, new_loader
from wicexp.config.convert import convert_section
from wicexp.config.identity import SAVED_BY, flatten_settings
from wicexp.config.schema import (
    COMMANDS,
    PATH_KEYS,
    SCORING_KEYS,
    TRAINING_KEYS,
    EvaluateConfig,
    JobConfig,
    SweepConfig,
    TrainConfig,
)
from wicexp.config.task_choice import TaskChoice, TaskFiles
from wicexp.data.corpus.config import DataConfig
from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.continuing import inherited_settings
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.tasks.base import Task
from wicexp.tasks.running import as_task
from wicexp.training.config import CheckpointConfig, EngineConfig, OptimizerConfig, TrainerConfig
from wicexp.training.trainable import Trainable

log = logging.getLogger(__name__)

_SECTION_SCHEMAS: dict[str, type] = {
    "data": DataConfig,
    "optimizer": OptimizerConfig,
    "trainer": TrainerConfig,
    "checkpoint": CheckpointConfig,
    "logger": LoggerConfig,
}
"""The dataclass of each section that needs no `_target_`."""
_ENGINE_SECTIONS = ("trainer", "checkpoint", "callbacks")
_TRAINING_SECTIONS = ("model", "optimizer", "data", *_ENGINE_SECTIONS)
_TASK_AND_SCORING_KEYS = frozenset({"task", *SCORING_KEYS})
_SHARED_IN_SWEEP = ("run_dir", "seed", "report", "optimized_metric")
"""The top-level keys that both the training and the evaluation of a sweep read."""


def build_config(
    schema: type[JobConfig], values: Mapping[str, Any], overridden_keys: Collection[str] = ()
) -> JobConfig:
    """Build a command's config from its top-level `values`. `overridden_keys` are the keys that the user set.

    A section's value is a dictionary, or an object that was passed in Python. The value of `task` is a `TaskChoice`.
    """
    values = dict(values)
    saved_by = values.pop(SAVED_BY, None)
    if saved_by not in (None, COMMANDS[schema]):
        raise WicexpError(f"This config was saved by wicexp {saved_by}. Run it again with that command.")
    if isinstance(values.get("model_dir"), int | float):
        values["model_dir"] = str(values["model_dir"])
    paths = convert_section(Paths, _pop_keys(values, PATH_KEYS))
    if schema is TrainConfig and values.get("model_dir") and _is_bilm(values.get("model")):
        values |= _continue_pretraining(values, overridden_keys, paths, is_rerun=saved_by is not None)

    shared = {
        "paths": paths,
        "tasks": _build_tasks(values.pop("task")),
        "logger": build("logger", values.pop("logger", None)),
        "overridden_keys": frozenset(overridden_keys),
    }
    if issubclass(schema, TrainConfig):
        training = _build_sections(values, _TRAINING_SECTIONS)
        return convert_section(schema, values, known_keys=known_keys(schema), **shared, **training)
    if issubclass(schema, EvaluateConfig):
        engine = EngineConfig(**_build_sections(values, _ENGINE_SECTIONS))
        return convert_section(schema, values, known_keys=known_keys(schema), engine=engine, **shared)
    return _build_sweep(values, shared)


def build(group: str, section: object) -> Any:  # noqa: ANN401 (The type depends on the group.)
    """Build the value of a group such as `model`, from its section of settings or from what was passed in Python.

    wicexp's own settings become their dataclass, with checked types. A user's component is checked against its
    signature, and wrapped in whatever the rest of wicexp expects of that group.
    """
    if group == "callbacks":
        return _name_callbacks(section)
    if group == "trainer":
        return _build_trainer(section)
    if group == "optimizer":
        return _build_optimizer(section)
    has_no_target = isinstance(section, Mapping) and not section.get(HYDRA_TARGET_KEY)
    is_plain_section = group not in _WRAPPERS or (has_no_target and group in _SECTION_SCHEMAS)
    if is_plain_section:
        return convert_section(_SECTION_SCHEMAS[group], section, group)

    component = Component.of(group, section)
    target = component.target
    if isinstance(target, type) and is_dataclass(target) and registry.is_builtin(target):
        return convert_section(target, component.arguments, group)
    return _WRAPPERS[group](component)


def build_task(changes: Mapping[str, Any]) -> Task:
    """Build a built-in task. `changes["name"]` selects a file in conf/task/, and the other keys override the file."""
    section = TaskFiles(new_loader()).read(changes["name"])
    return as_task(build("task", section | dict(changes)))


def build_logger(section: object) -> LoggerConfig | Component:
    """Build the group `logger`: W&B's settings, or the component that makes one of Lightning's loggers."""
    return build("logger", section)


def known_keys(schema: type) -> list[str]:
    """Return every key that the command takes with built-in components. Messages suggest them for a wrong key."""
    if schema is SweepConfig:
        return sorted({*known_keys(TrainConfig), *known_keys(EvaluateConfig), "seeds"})
    keys = list(PATH_KEYS)
    for setting in setting_fields(schema):
        group = "task" if setting.name == "tasks" else setting.name
        if group in ("task", "model"):
            sections = registry.builtin_components(REGISTRY_GROUPS[group])
        elif group in _SECTION_SCHEMAS:
            sections = [_SECTION_SCHEMAS[group]]
        else:
            keys.append(group)
            continue
        for section in sections:
            keys += [f"{group}.{key.name}" for key in setting_fields(section)]
    keys.remove("paths")
    return sorted(set(keys))


def _pop_keys(values: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: values.pop(key) for key in keys if key in values}


def _build_sections(values: dict[str, Any], groups: Collection[str]) -> dict[str, Any]:
    """Take the sections of these groups out of `values`, and build each. A missing section counts as empty."""
    built = {}
    for group in groups:
        section = values.pop(group, None)
        built[group] = build(group, {} if section is None else section)
    return built


def _build_sweep(values: dict[str, Any], shared: dict[str, Any]) -> SweepConfig:
    """Build a sweep's config from `values`. `shared` has the fields that its training and its evaluation both get."""
    seeds = _pop_keys(values, ["seeds"])
    training = None
    if "model" in values:
        training = _build_training_of_sweep(values, shared)
        engine = training.task_engine
    else:  # The config.yaml of one of a sweep's jobs says nothing about training.
        engine = EngineConfig(**_build_sections(values, _ENGINE_SECTIONS))
    evaluation = convert_section(EvaluateConfig, values, known_keys=known_keys(SweepConfig), engine=engine, **shared)
    return convert_section(SweepConfig, seeds, evaluation=evaluation, training=training)


def _build_training_of_sweep(values: dict[str, Any], shared: dict[str, Any]) -> TrainConfig:
    """Take a sweep's settings for training out of `values`, and build a training that scores nothing."""
    sections = _build_sections(values, _TRAINING_SECTIONS)
    if sections["model"].is_tuned or sections["model"].takes_teacher:
        raise WicexpError("sweep does not fine-tune. Do that with train.py -m seed=0,1,2, then sweep the models.")
    settings = _pop_keys(values, TRAINING_KEYS)
    settings |= {key: values[key] for key in _SHARED_IN_SWEEP if key in values}
    without_scoring = dict(shared)
    without_scoring["tasks"] = []
    without_scoring["overridden_keys"] = shared["overridden_keys"] - _TASK_AND_SCORING_KEYS
    return convert_section(TrainConfig, settings, **without_scoring, **sections)


def _build_tasks(choice: TaskChoice) -> list[Task]:
    """Build the chosen tasks. With task=none, only refuse the `task.KEY` settings that are mistakes."""
    if choice.tasks:
        sections = map(_without_needless_test, choice.sections())
        return [as_task(build("task", section)) for section in sections]
    path = choice.changes.get("path")
    require(path is None, "task.path", path, "another task than none with it")
    known = known_keys(EvaluateConfig)
    for key in choice.changes:
        if f"task.{key}" not in known:
            raise unknown_setting(f"task.{key}", known)
    return []


def _without_needless_test(section: object) -> object:
    """Drop `task.test` for a built-in task with a single split, so that -m can mix it with tasks that have more."""
    if not (isinstance(section, dict) and "test" in section):
        return section
    component = Component.of("task", section)
    if component.takes("test") or not registry.is_builtin(component.target):
        return section
    log.warning(f"task.test has no effect on {section.get('name', component.name)}, which has only one split.")
    return {key: value for key, value in section.items() if key != "test"}


def _wrap_task(component: Component) -> Task:
    """Build a user's task. The task's YAML file may give a `name` and a `title` that its constructor does not take."""
    if not component.is_factory:
        return as_task(component.target)
    name = component.arguments.get("name")
    title = component.arguments.get("title")
    component = component.without_unaccepted("name", "title")
    task = as_task(component.build(), name, title)
    task.component = component
    return task


def _wrap_model(component: Component) -> Trainable:
    """Build a user's model: a `Trainable`, or else a LightningModule that trains on the corpus."""
    if isinstance(component.target, Trainable):
        return component.target
    name = component.arguments.get("name") or component.name
    component = component.without_unaccepted("name")
    if isinstance(component.target, type) and issubclass(component.target, Trainable):
        model = component.build()
        model.name = name
        model.component = component
        return model
    from wicexp.models.custom.training import CorpusModel  # Imported late, since Lightning is slow to load.

    return CorpusModel(name, component)


def _wrap_logger(component: Component) -> Component:
    """Check a logger's arguments. The logger is built later, once there is a run folder to pass as `save_dir`."""
    supplied_later = {"save_dir": ""} if component.takes("save_dir") else {}
    component.check(**supplied_later)
    return component


_WRAPPERS: dict[str, Callable[[Component], object]] = {"task": _wrap_task, "model": _wrap_model, "logger": _wrap_logger}


def _split_section(group: str, section: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split a section into the keys that the group's dataclass has, and the others."""
    if not isinstance(section, Mapping):
        raise WicexpError(f"{group}={section!r:.40} is not valid: give its keys, as in {group}.KEY=...")
    own_keys = {setting.name for setting in setting_fields(_SECTION_SCHEMAS[group])}
    own = {key: value for key, value in section.items() if key in own_keys}
    others = {key: value for key, value in section.items() if key not in own_keys}
    return own, others


def _build_trainer(section: object) -> TrainerConfig:
    own, for_lightning = _split_section("trainer", section)
    return convert_section(TrainerConfig, own, "trainer", lightning_arguments=for_lightning)


def _build_optimizer(section: object) -> OptimizerConfig:
    """Build the optimiser's settings. wicexp reads keys such as `lr`, and passes the others to a user's optimiser."""
    own, arguments = _split_section("optimizer", section)
    arguments.pop(PARTIAL, None)
    target = arguments.pop(HYDRA_TARGET_KEY, None)
    if not target and registry.is_registered("optimizers", str(own.get("name"))):
        target = f"optimizers:{own['name']}"
    # A built-in optimiser is recognised by its name, so that PyTorch need not be imported yet.
    if target in (None, "optimizers:adam", "optimizers:sgd"):
        default_name = {"name": target.removeprefix("optimizers:")} if target else {}
        return convert_section(OptimizerConfig, default_name | own | arguments, "optimizer")

    component = Component.of("optimizer", {HYDRA_TARGET_KEY: target} if isinstance(target, str) else target)
    if registry.is_builtin(component.target):
        default_name = {"name": registry.name_of("optimizers", component.target)}
        return convert_section(OptimizerConfig, default_name | own | arguments, "optimizer")
    component = replace(component, arguments=arguments | component.arguments)
    supplied_later = {"lr": 0} if component.takes("lr") else {}
    component.check("weights", **supplied_later)  # The string stands in for the model's parameters.
    return convert_section(OptimizerConfig, own | {"name": component.name}, "optimizer", component=component)


def _name_callbacks(section: object) -> dict[str, Component]:
    """Return each callback by its name. A section holds named callbacks, a single unnamed callback, or both."""
    if isinstance(section, list | tuple):
        named = {}
        for number, item in enumerate(section, start=1):
            class_name = Component.of("callbacks", item).name
            named[f"{class_name}_{number}"] = item
    elif not isinstance(section, Mapping):
        raise WicexpError(f"callbacks={section!r:.40} is not valid: give +callbacks.NAME={{{HYDRA_TARGET_KEY}: ...}}.")
    elif HYDRA_TARGET_KEY in section:
        others = {
            key: value for key, value in section.items() if isinstance(value, Mapping) and HYDRA_TARGET_KEY in value
        }
        unnamed = {key: value for key, value in section.items() if key not in others}
        named = {"callback": unnamed} | others
    else:
        named = dict(section)

    callbacks = {}
    for name, value in named.items():
        if value is not None:  # callbacks.NAME=null turns a callback off.
            callbacks[name] = Component.of(f"callbacks.{name}", value)
            callbacks[name].check()
    return callbacks


def _is_bilm(section: object) -> bool:
    if not isinstance(section, Mapping):
        return False
    target = Component.of("model", section).target
    return isinstance(target, type) and issubclass(target, BiLMConfig)


def _continue_pretraining(
    values: dict[str, Any], overridden_keys: Collection[str], paths: Paths, *, is_rerun: bool
) -> dict[str, Any]:
    """Return the sections `model`, `optimizer` and `data` with what they inherit from the biLM in `model_dir`."""
    if not isinstance(values["model_dir"], str):
        raise WicexpError("To continue pretraining, give model_dir as the path of one model folder.")
    sections = {group: dict(values[group]) for group in ("model", "optimizer", "data")}
    inherited = inherited_settings(
        values["model_dir"], flatten_settings(sections), overridden_keys, paths, only_architecture=is_rerun
    )
    for key, value in inherited.items():
        group, _, name = key.partition(".")
        sections[group][name] = value
    return sections
