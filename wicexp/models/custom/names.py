"""The name under which a model folder knows a user's model, and how that name is resolved to the user's code.

A name is looked up as model/NAME.yaml in the folders that the user gave with --config-dir, and then among the
registered models. So it is always the user, and never the model folder, who says what to import.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wicexp.components import registry, user_modules
from wicexp.components.component import HYDRA_TARGET_KEY, Component
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, saves_itself

_GROUP = "model"
_NAME = re.compile(r"\w[\w.+-]{0,99}(/\w[\w.+-]{0,99}){0,9}")
"""A valid name, such as gru or rnn/gru. No path component begins with a dot, so `..` cannot leave the folder."""

_handed_over: dict[str, object] = {}
"""The classes that this process has trained and that have no YAML file or registered name, by class name."""


def find_user_model(name: str) -> Component | None:
    """Import the user's model of this name, with the arguments of its YAML file. Return None if there is none."""
    settings = _settings_in_file(name)
    if HYDRA_TARGET_KEY in settings:
        model = Component.of(_GROUP, settings)
        return None if registry.is_builtin(model.target) else model
    if registry.is_registered("models", name) and not registry.is_builtin(registry.registered("models")[name]):
        return Component(_GROUP, registry.find("models", name))
    if name in _handed_over:
        return Component(_GROUP, _handed_over[name])
    return None


def remember_handed_over(name: str, target: object) -> None:
    """Let this process open the model folders of a class that it was given in Python, as a repeated run does."""
    _handed_over[name] = target


def name_of_user_model(target: object, run_name: str) -> str | None:
    """Return a name that `find_user_model` resolves to the class `target`, or None. `run_name` is tried first."""
    class_name = registry.short_name(target)
    for name in (run_name, *_names_of_files()):
        with suppress(WicexpError):  # A faulty file of another model is skipped.
            # Compare the text of `_target_` first, so that the user's other models are not imported.
            target_in_file = str(_settings_in_file(name).get(HYDRA_TARGET_KEY))
            if not target_in_file.endswith(class_name):
                continue
            model = find_user_model(name)
            if model and model.target is target:
                return name
    return registry.name_of("models", target)


def self_saving_encoders(target: object) -> dict[str, type[Encoder]]:
    """Return, by their names, the encoder classes with `to_folder` that a model's Python files define or import."""
    definitions = reversed(target.__mro__) if isinstance(target, type) else [target]
    encoders: dict[str, type[Encoder]] = {}
    for definition in definitions:
        python_module = sys.modules.get(getattr(definition, "__module__", ""))
        if python_module is None:
            continue
        for value in vars(python_module).values():
            if isinstance(value, type) and Encoder in value.__mro__ and saves_itself(value):
                encoders[value.__name__] = value
    return encoders


def _names_of_files() -> Iterator[str]:
    for folder in user_modules.config_folders():
        for path in sorted((folder / _GROUP).rglob("*.yaml")):
            yield path.relative_to(folder / _GROUP).with_suffix("").as_posix()


def _file_of(name: str) -> Path | None:
    if not _NAME.fullmatch(name):
        return None
    for folder in user_modules.config_folders():
        path = folder / _GROUP / f"{name}.yaml"
        if path.is_file():
            return path
    return None


def _settings_in_file(name: str, children: tuple[str, ...] = ()) -> dict[str, Any]:
    """Read the user's model/NAME.yaml, merged over the files in its defaults list.

    `children` names the files that inherit from this file, which guards against a cycle.
    """
    path = _file_of(name)
    if path is None or name in children:
        return {}
    content = _read_yaml(path)
    settings: dict[str, Any] = {}
    for parent in content.pop("defaults", None) or []:
        if isinstance(parent, str):
            settings |= _settings_in_file(parent, (*children, name))
    # With Hydra's header `# @package _global_`, the model's settings are nested under the key `model`.
    is_global = re.search(r"^#\s*@package\s+_global_", path.read_text(encoding="utf-8"), re.MULTILINE)
    own_settings = content.get(_GROUP) if is_global else content
    return settings | (own_settings or {})


def _read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file with OmegaConf, which parses numbers such as 1e-3 as Hydra does."""
    # OmegaConf is slow to import.
    from omegaconf import OmegaConf
    from yaml import YAMLError

    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (OSError, ValueError, YAMLError) as error:
        raise WicexpError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise WicexpError(f"{path} must have keys and values, among them {HYDRA_TARGET_KEY}.")
    return {str(key): value for key, value in content.items()}
