"""A config as a run stores it, and which of its settings tell one run from another."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from wicexp.components import registry
from wicexp.components.component import HYDRA_TARGET_KEY, Component, code_digest, to_json_types
from wicexp.components.traits import Trait, has_trait, keys_with, setting_fields
from wicexp.components.user_code import definition_digest
from wicexp.config.compose import REGISTRY_GROUPS, SHARED_DEFAULTS, escape_references
from wicexp.config.schema import PATH_KEYS, TRAINING_KEYS, EvaluateConfig, RunConfig, SweepConfig, TrainConfig
from wicexp.config.task_choice import NO_TASK
from wicexp.data.corpus.config import DataConfig
from wicexp.models.sense.config import SenseConfig
from wicexp.results.fingerprints import CODE_OF, DEFINITION_OF
from wicexp.results.provenance import implied_settings
from wicexp.similarity.choice import outside_definitions, similarities_in
from wicexp.tasks.base import Task
from wicexp.training.config import EMBEDDING_KEYS, FREE_LIGHTNING_KEYS, TrainerConfig
from wicexp.training.trainable import Trainable

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

SAVED_BY = "saved_by"
"""The key in a run's config.yaml that names the command which can repeat the run."""

_LIBRARIES = ("torch.", "pytorch_lightning.", "lightning.")
"""Libraries whose code is not hashed. A run records their versions, and may be resumed under other versions."""


def _keys_with(trait: Trait) -> frozenset[str]:
    """Return the dotted keys that are declared with a trait, in the schemas and in the sections that every run has."""
    top_level = keys_with(trait, TrainConfig) + keys_with(trait, EvaluateConfig)
    in_sections = keys_with(trait, DataConfig, "data.") + keys_with(trait, TrainerConfig, "trainer.")
    return frozenset(top_level + in_sections)


LIMITS = _keys_with(Trait.LIMIT)
"""The keys that end a training, and may grow when it is resumed."""
_FREE_KEYS = _keys_with(Trait.FREE).union(PATH_KEYS, FREE_LIGHTNING_KEYS)


def config_yaml(config: RunConfig | SweepConfig, command: str) -> str:
    """Return the text of a run's config.yaml, from which Hydra's --config-path runs the `command` again."""
    header = {"defaults": [SHARED_DEFAULTS, "_self_"], SAVED_BY: command}
    return OmegaConf.to_yaml(escape_references(header | nested_settings(config)))


def nested_settings(config: RunConfig | SweepConfig) -> dict[str, Any]:
    """Return the settings in JSON's types, under the keys and in the sections that a user writes."""
    if isinstance(config, SweepConfig):
        return _sweep_settings(config)
    settings = {key: getattr(config.paths, key) for key in PATH_KEYS}
    for setting in setting_fields(config):
        if setting.name == "tasks":
            settings["task"] = _tasks_section(config.tasks)
        elif setting.name != "paths":
            settings[setting.name] = getattr(config, setting.name)
    if not isinstance(config.similarity, str):
        settings["similarity"] = [similarity.kind for similarity in similarities_in(config.similarity)]
    if isinstance(config, TrainConfig):
        settings |= _training_sections(config)
    elif isinstance(config, EvaluateConfig):
        settings |= _evaluation_sections(config)
    return {key: _stored_value(value) for key, value in settings.items() if value != {}}


def flat_settings(config: RunConfig | SweepConfig) -> dict[str, Any]:
    """Return the settings under dotted keys, as run.json has them.

    The `_target_` of a built-in component is left out, since that value may change from one release to the next.
    """
    settings = flatten_settings(nested_settings(config))
    return {key: value for key, value in settings.items() if not _is_builtin_target(key, value)}


def flatten_settings(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested dictionaries into one with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flatten_settings(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def recipe_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a training's flat settings without the settings that only say where or how the training ran."""
    incidental = _keys_with(Trait.INCIDENTAL)
    return {key: value for key, value in settings.items() if key not in incidental}


def is_free_to_change(key: str) -> bool:
    """Return whether a dotted key may change when a run is resumed, since it alters neither weights nor results.

    Keys that locate a task's data, such as `task.path`, may change too, since a run records a digest of the data.
    """
    section, _, rest = key.partition(".")
    if section != "task":
        return key in _FREE_KEYS or section in _FREE_KEYS
    # The key is task.KEY or task.NAME.KEY, and the value of a KEY such as `files` may be a dictionary.
    names = rest.split(".")
    is_inside_files = "files" in names[:-1]
    return names[-1] in _free_task_keys() or is_inside_files


def tells_runs_apart(key: str) -> bool:
    """Return whether two jobs that differ in this key are different runs, and not one run that is resumed."""
    return not (is_free_to_change(key) or key in LIMITS or key in _keys_with(Trait.KEPT_ON_RESUME))


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return each key whose value differs between a stored run's flat settings and a new job's, with both values.

    A key that only one side has is usually ignored: it may be newer than the stored run, or belong to another kind of
    component. Such a key does count in the sections that accept any key: the trainer, callbacks and user components.
    """
    keys = list(now) + [key for key in before if key not in now]
    outside_components = [key.removesuffix(HYDRA_TARGET_KEY) for key in keys if key.endswith(HYDRA_TARGET_KEY)]
    open_sections = ("trainer.", "callbacks.", "model.loss.", *outside_components)
    implied = implied_settings()
    changed = {}
    for key in keys:
        if key.startswith(open_sections) and key not in EMBEDDING_KEYS:
            old_value = before.get(key)
        elif key in now and (key in before or key in implied):
            old_value = before.get(key, implied.get(key))
        else:
            continue
        if old_value != now.get(key):
            changed[key] = (old_value, now.get(key))
    return changed


def code_fingerprints(config: RunConfig) -> dict[str, str | None]:
    """Hash each of the user's components, so that a run is not reused after their code or arguments have changed.

    The keys, such as "the code of the model", are stored in run.json and appear in messages.
    """
    components: dict[str, object] = {f"the task {task.name}": task for task in config.tasks}
    if isinstance(config, TrainConfig):
        components |= _training_components(config)
    # The settings record the arguments of the components above. A similarity's arguments are only in its attributes.
    similarities = {} if config.similarity == "saved" else outside_definitions(similarities_in(config.similarity))
    fingerprints: dict[str, str | None] = {}
    for name, component in (components | similarities).items():
        if registry.is_builtin(component) or registry.import_path(component).startswith(_LIBRARIES):
            continue
        # Earlier releases stored only the code digest, which is kept so that their runs can still be checked.
        fingerprints[CODE_OF + name] = code_digest(component)
        fingerprints[DEFINITION_OF + name] = definition_digest(component, with_attributes=name in similarities)
    return fingerprints


def location_of(model: object) -> object:
    """Return what a run stores for `model_dir`. A model that was passed as an object gives its folder or its class."""
    if isinstance(model, list):
        return [location_of(item) for item in model]
    if model is None or isinstance(model, str | int | Path):
        return model
    # wicexp.Model is recognised by its attributes, since this layer does not import the API.
    if registry.is_builtin(model) and hasattr(model, "encoder") and hasattr(model, "folder"):
        return model.folder or location_of(model.encoder)
    return registry.PYTHON + registry.import_path(model)


@cache
def _free_task_keys() -> frozenset[str]:
    """Return the keys that built-in tasks mark as `Trait.FREE`. A key of the same name is free in every task."""
    return frozenset(key for task in registry.builtin_components("tasks") for key in keys_with(Trait.FREE, task))


def _is_builtin_target(key: str, value: object) -> bool:
    return key.endswith(HYDRA_TARGET_KEY) and isinstance(value, str) and registry.is_builtin_target(value)


def _training_components(config: TrainConfig) -> dict[str, object]:
    """Return a training's model, loss, optimiser and callbacks, by the names that messages use for them."""
    model = config.model
    components: dict[str, object] = {"the model": model.component.target if model.component else model}
    if isinstance(model, SenseConfig) and model.loss:
        components["the loss"] = model.loss.target
    if config.optimizer.component:
        components["the optimizer"] = config.optimizer.component.target
    for name, callback in config.callbacks.items():
        components[f"the callback {name}"] = callback.target
    return components


def _sweep_settings(config: SweepConfig) -> dict[str, Any]:
    settings = nested_settings(config.evaluation)
    if config.training:
        training = nested_settings(config.training)
        settings |= {key: value for key, value in training.items() if key in TRAINING_KEYS}
    return settings | {"seeds": config.seeds}


def _training_sections(config: TrainConfig) -> dict[str, Any]:
    """Return the sections `model`, `optimizer` and `trainer`, as a run stores them."""
    optimizer = _own_settings(config.optimizer)
    if config.optimizer.component:
        optimizer |= config.optimizer.component.settings()
    return {
        "model": _component_section("model", config.model),
        "optimizer": optimizer,
        "trainer": _trainer_section(config.trainer),
    }


def _evaluation_sections(config: EvaluateConfig) -> dict[str, Any]:
    """Return `model_dir`, the callbacks and, if a task trains, the trainer's settings that are not the defaults."""
    engine = config.task_engine
    sections = {"model_dir": location_of(config.model_dir), "callbacks": engine.callbacks}
    if any(task.trains for task in config.tasks):
        defaults = _trainer_section(TrainerConfig())
        trainer = _trainer_section(engine.trainer)
        sections["trainer"] = {key: value for key, value in trainer.items() if value != defaults.get(key)}
    return sections


def _tasks_section(tasks: list[Task]) -> dict[str, Any]:
    """Return the section `task`. For several tasks it is {"name": ["wic", "usim"], "wic": {...}, "usim": {...}}."""
    if not tasks:
        return {"name": NO_TASK, "path": None}
    if len(tasks) == 1:
        return _component_section("task", tasks[0])
    sections = {task.name: _component_section("task", task) for task in tasks}
    return {"name": list(sections), **sections}


def _component_section(group: str, value: Task | Trainable) -> dict[str, Any]:
    if value.component is None and is_dataclass(value) and registry.is_builtin(value):
        return {HYDRA_TARGET_KEY: registry.builtin_target(REGISTRY_GROUPS[group], type(value)), **_own_settings(value)}
    component = value.component or Component.of(group, value)
    section = component.settings() | {"name": value.name}
    if isinstance(value, Task) and value.title:
        section.setdefault("title", value.title)
    return section


def _trainer_section(trainer: TrainerConfig) -> dict[str, Any]:
    return _own_settings(trainer) | trainer.lightning_arguments


def _own_settings(section: "DataclassInstance") -> dict[str, Any]:
    """Return the settings in one of wicexp's dataclasses. Their names are the keys that users write and runs store."""
    settings = {}
    for setting in setting_fields(section):
        value = getattr(section, setting.name)
        if value is not None or not has_trait(setting, Trait.STORED_IF_SET):
            settings[setting.name] = value
    return settings


def _stored_value(value: object) -> object:
    """Convert a value to JSON's types, where a component or one of wicexp's dataclasses becomes its section."""
    if isinstance(value, Component):
        return value.settings()
    if is_dataclass(value) and not isinstance(value, type) and registry.is_builtin(value):
        return _stored_value(_own_settings(value))
    if isinstance(value, Mapping):
        return {str(key): _stored_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_stored_value(item) for item in value]
    return to_json_types(value)
