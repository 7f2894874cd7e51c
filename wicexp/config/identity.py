"""A config as a run stores it, and which of its settings tell one run from another."""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from wicexp.components import registry
from wicexp.components.component import TARGET, Component, code_digest, plain
from wicexp.components.user_code import definition_digest
from wicexp.config.schema import NOT_SETTINGS, EvaluateConfig, NoTask, RunConfig, TrainConfig
from wicexp.results.provenance import implied_settings
from wicexp.results.stored_runs import CODE_OF, DEFINITION_OF
from wicexp.similarity.choice import outside_definitions, similarities_in
from wicexp.training.config import OptimizerConfig, TrainerConfig

LIMITS = ("trainer.max_steps", "trainer.max_epochs", "trainer.max_time", "trainer.max_tokens")
_LIBRARIES = ("torch.", "pytorch_lightning.")
"""A run may be resumed under other versions of these, which it records."""
_FREE_TO_CHANGE = (
    "run_dir",
    "data_dir",
    "cache_dir",
    "offline",
    "device",
    "report",
    "optimized_metric",
    "logger.",
    "checkpoint.",
    "data.workers",
    "trainer.enable_progress_bar",
    "trainer.enable_model_summary",
    "trainer.log_every_n_steps",
)
"""These alter neither the weights nor the results."""


def nested_settings(config: RunConfig) -> dict[str, Any]:
    """As config.yaml has them."""
    settings = {key.name: getattr(config, key.name) for key in fields(config) if key.name not in NOT_SETTINGS}
    if isinstance(config.task, list):
        tasks = {task.name: _of_part("task", task) for task in config.task}
        settings["task"] = {"name": list(tasks), **tasks}
    else:
        settings["task"] = _of_part("task", config.task)
    settings["logger"] = asdict(config.logger) if not isinstance(config.logger, Component) else config.logger.settings()
    if not isinstance(config.similarity, str):
        settings["similarity"] = [similarity.kind for similarity in similarities_in(config.similarity)]
    if isinstance(config, TrainConfig):
        settings |= {"model": _of_part("model", config.model), "optimizer": _of_optimizer(config.optimizer)}
        settings |= {"data": asdict(config.data), "checkpoint": asdict(config.checkpoint)}
        settings["trainer"], callbacks = _of_trainer(config.trainer), config.callbacks
    else:
        engine, usual = config.task_engine, _of_trainer(TrainerConfig())
        trainer, callbacks = _of_trainer(engine.trainer), engine.callbacks
        if any(task.trains for task in config.tasks):
            settings["trainer"] = {key: value for key, value in trainer.items() if usual.get(key) != value}
    settings["callbacks"] = {name: part.settings() for name, part in callbacks.items()}
    if isinstance(config, EvaluateConfig):
        settings["model_dir"] = location_of(config.model_dir)
    return plain({key: value for key, value in settings.items() if value != {}})


def flat_settings(config: RunConfig) -> dict[str, Any]:
    """The import paths of wicexp's own parts are left out, since they may change from one release to the next."""
    flat = flattened(nested_settings(config)).items()
    return {key: value for key, value in flat if not (key.endswith(TARGET) and registry.is_ours(value))}


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def is_free_to_change(key: str) -> bool:
    """A task's keys for finding its data are free too, since a run also records a digest of that data."""
    finds_data = key.endswith((".url", ".downloads", ".languages", ".only_by_name")) or ".files." in key
    describes_task = key.endswith((".title", ".published"))
    return key.startswith(_FREE_TO_CHANGE) or (key.startswith("task.") and (finds_data or describes_task))


def tells_runs_apart(key: str) -> bool:
    return not is_free_to_change(key) and key not in (*LIMITS, "data.cleaning")


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each key that differs, with both values.

    A key that only one side has is no difference where it is just newer than the other, or of another kind of part.
    It is one in the sections that take any key: a user's own parts, the callbacks and the trainer.
    """
    outside = [key.removesuffix(TARGET) for key in (*before, *now) if key.endswith(TARGET)]
    open_sections, implied, found = ("trainer.", "callbacks.", *outside), implied_settings(), {}
    for key in dict.fromkeys([*now, *before]):
        if key.startswith(open_sections):
            values = before.get(key), now.get(key)
        elif key in now and (key in before or key in implied):
            values = before.get(key, implied.get(key)), now[key]
        else:
            continue
        if values[0] != values[1]:
            found[key] = values
    return found


def code_facts(config: RunConfig) -> dict[str, str | None]:
    """Hashes of each component from outside, so that a finished run stands for no edited code or other arguments."""
    components: dict[str, object] = {f"the task {task.name}": getattr(task, "original", task) for task in config.tasks}
    if isinstance(config, TrainConfig):
        components["the model"] = config.model.part.target if config.model.part else config.model
        if config.optimizer.part:
            components["the optimizer"] = config.optimizer.part.target
        components |= {f"the callback {name}": part.target for name, part in config.callbacks.items()}
    # The settings hold the arguments of all those. A similarity has its own only in its attributes.
    similarities = {} if config.similarity == "saved" else outside_definitions(similarities_in(config.similarity))
    fingerprints: dict[str, str | None] = {}
    for name, component in (components | similarities).items():
        if not registry.is_ours(component) and not registry.import_path(component).startswith(_LIBRARIES):
            # Earlier releases stored only the first, and their runs are still held to it.
            fingerprints[CODE_OF + name] = code_digest(component)
            fingerprints[DEFINITION_OF + name] = definition_digest(component, with_attributes=name in similarities)
    return fingerprints


def location_of(model: Any) -> Any:
    """What stands for a model that was handed over as an object."""
    if isinstance(model, list):
        return list(map(location_of, model))
    if model is None or isinstance(model, str | int | Path):
        return model
    if registry.is_ours(model) and hasattr(model, "encoder"):  # A wicexp.Model.
        return model.folder or location_of(model.encoder)
    return registry.PYTHON + registry.import_path(model)


def _of_part(key: str, value: Any) -> dict[str, Any]:
    original = getattr(value, "original", value)
    if isinstance(value, NoTask):
        return asdict(value)
    if value.part is None and is_dataclass(value) and registry.is_ours(original):
        return {TARGET: registry.import_path(value), **asdict(value)}  # type: ignore[arg-type]
    return (value.part or Component.of(key, original)).settings() | {"name": value.name}


def _of_optimizer(optimizer: OptimizerConfig) -> dict[str, Any]:
    settings = {key.name: getattr(optimizer, key.name) for key in fields(optimizer) if key.name != "part"}
    return settings | (optimizer.part.settings() if optimizer.part else {})


def _of_trainer(trainer: TrainerConfig) -> dict[str, Any]:
    settings = {key.name: getattr(trainer, key.name) for key in fields(trainer) if key.name != "further"}
    if trainer.max_tokens is None:
        del settings["max_tokens"]
    return settings | trainer.further


def config_yaml(config: RunConfig, command: str) -> str:
    """Return the text of a run's config.yaml, from which the `command` can run it again."""
    return OmegaConf.to_yaml(nested_settings(config))


def recipe_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a training's flat settings that its model's provenance records."""
    return dict(settings)
