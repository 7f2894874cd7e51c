"""How a model folder holds a user's own model, and how it is opened again.

The folder has the model's name, which names.py turns into the user's class. An encoder with `to_folder` and
`from_folder` then reads the files itself. For any other encoder, the user's LightningModule is rebuilt from the stored
arguments, vocabulary and weights, and its method `encoder()` is called.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
from torch import Tensor, nn

from wicexp.components import user_modules
from wicexp.components.component import HYDRA_TARGET_KEY, Component
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.models import weights
from wicexp.models.custom.encoder import as_encoder, probe_vectors
from wicexp.models.custom.names import find_user_model, self_saving_encoders
from wicexp.models.encoder import Encoder

log = logging.getLogger(__name__)

KIND = "user model"
"""The kind of encoder that config.json gives for a user's model, in place of a registered name."""
ENTRY_KEY = "user_model"
FORMAT = 1
"""The version of the entry `user_model` in config.json."""

_ORIGIN_ATTRIBUTE = "_wicexp_origin"
_SAMPLE_SIZE = 8
_SAMPLE_TOLERANCE = 0.02
"""The relative change in the sample of vectors that gives no warning. A change of device causes far less."""


class _ModuleEntry(TypedDict):
    """The stored keys from which a LightningModule is built again."""

    arguments: dict[str, Any]
    arguments_in_file: dict[str, str]
    vocabulary_size: int
    sample: dict[str, list[float]]


class _Entry(TypedDict):
    """The stored keys of a user's model. Exactly one of `encoder_class` and `module` is present."""

    format: int
    name: str
    encoder_class: NotRequired[str]
    module: NotRequired[_ModuleEntry]


@dataclass(frozen=True)
class SavedCorpus:
    """What a model's constructor gets as its `corpus` when a model folder is opened. It has no text."""

    vocabulary: Vocabulary
    tokenizer: Tokenizer


@dataclass(frozen=True)
class Blueprint:
    """The data needed to rebuild a user's LightningModule, apart from its code and its weights."""

    name: str
    corpus: SavedCorpus
    arguments: dict[str, Any]
    """Plain values, which the folder stores."""
    arguments_in_file: dict[str, str]
    """A digest of each argument with a `_target_`. Its value is not stored, but read from the user's YAML file."""

    def build(self, model: Component) -> nn.Module:
        """Call the class that `find_user_model` gave, to get a module with fresh weights."""
        from_file = {}
        for key, digest in self.arguments_in_file.items():
            if argument_digest(model.arguments.get(key)) != digest:
                raise WicexpError(
                    f"The model was trained with another value of {key} than model/{self.name}.yaml has now. "
                    "Restore that value: the run's config.yaml has it."
                )
            from_file[key] = model.arguments[key]
        # Only the arguments from the user's file may import a `_target_`. The stored arguments are passed unchanged.
        module = Component(model.key, model.target, from_file).build(self.corpus, **self.arguments)
        if not (isinstance(module, nn.Module) and hasattr(module, "encoder")):
            raise WicexpError(f"The model {self.name} is no LightningModule with a method encoder().")
        return module


@dataclass(frozen=True)
class SavesItself:
    """The origin of an encoder with `to_folder`. The encoder's class is found through the model's name."""

    name: str
    obstacle = None

    def write(self, folder: Path, encoder: Encoder) -> dict[str, Any]:
        """Write the encoder's files, and return its entries for config.json."""
        entry = _Entry(format=FORMAT, name=self.name, encoder_class=type(encoder).__name__)
        return {**(encoder.to_folder(folder) or {}), ENTRY_KEY: entry}


@dataclass(frozen=True)
class MadeByModule:
    """The origin of an encoder that shares the weights of a LightningModule. The module is what gets saved."""

    module: nn.Module
    blueprint: Blueprint
    obstacle: str | None = None
    """A message on why the module cannot be saved and what to do, or None if it can be saved."""

    def write(self, folder: Path, encoder: Encoder) -> dict[str, Any]:
        """Write the module's weights and vocabulary, and return the entries for config.json."""
        blueprint = self.blueprint
        # safetensors refuses tensors that share their memory, as tied weights do.
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in self.module.state_dict().items()}
        weights.save_weights(folder / weights.WEIGHTS, tensors)
        tokenizer_entry = weights.save_words(folder, blueprint.corpus.vocabulary, blueprint.corpus.tokenizer)
        module_entry = _ModuleEntry(
            arguments=blueprint.arguments,
            arguments_in_file=blueprint.arguments_in_file,
            vocabulary_size=len(blueprint.corpus.vocabulary),
            sample=_sample_of_vectors(encoder),
        )
        entry = _Entry(format=FORMAT, name=blueprint.name, module=module_entry)
        return {**tokenizer_entry, ENTRY_KEY: entry}


def origin_of(encoder: Encoder) -> SavesItself | MadeByModule | None:
    """Return the encoder's origin, which says how to save it, or None if no user's model made the encoder."""
    return vars(encoder).get(_ORIGIN_ATTRIBUTE)


def set_origin(encoder: Encoder, origin: SavesItself | MadeByModule) -> None:
    """Store the origin as an attribute of the encoder, so that it is pickled with the encoder for other processes."""
    vars(encoder)[_ORIGIN_ATTRIBUTE] = origin


def is_plain_data(value: object) -> bool:
    """Return whether a value is made of JSON's types, and has no `_target_` key at any depth."""
    if isinstance(value, Mapping):
        has_plain_keys = all(isinstance(key, str) and key != HYDRA_TARGET_KEY for key in value)
        return has_plain_keys and all(is_plain_data(item) for item in value.values())
    if isinstance(value, list | tuple):
        return all(is_plain_data(item) for item in value)
    return value is None or type(value) in (bool, int, float, str)


def argument_digest(value: object) -> str:
    """Hash an argument as a YAML file gives it."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:12]


def read_encoder(folder: Path, config: dict[str, Any], **options: Any) -> Encoder:  # noqa: ANN401
    """Open the encoder of a user's model, with the options of `from_folder`."""
    entry = _checked_entry(config, folder)
    name = entry["name"]
    model = find_user_model(name)
    if model is None:
        raise _model_not_found(name, folder)
    if "module" in entry:
        return _read_module(folder, config, entry, model, options["device"])
    class_name = entry.get("encoder_class", "")
    encoder_class = self_saving_encoders(model.target).get(class_name)
    if encoder_class is None:
        raise WicexpError(
            f"{folder} was written by the encoder {class_name!r:.80}, but the Python file of the model {name} has no "
            "such class with to_folder and from_folder. Define or import it there."
        )
    encoder = as_encoder(encoder_class.from_folder(folder, config, **options))
    set_origin(encoder, SavesItself(name))
    return encoder


def remember_model_name(encoder: Encoder, config: dict[str, Any], folder: Path) -> None:
    """Set the origin of an encoder that was opened as a registered kind, so that saving keeps the model's name."""
    if ENTRY_KEY in config:
        set_origin(encoder, SavesItself(_checked_entry(config, folder)["name"]))


def load_module_weights(module: nn.Module, tensors: Mapping[str, Tensor], mismatch: str) -> None:
    """Copy weights into a module. If they do not fit, raise the message `mismatch` with the first difference."""
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        lines = str(error).splitlines()  # PyTorch writes a heading, and then a line for each difference.
        first_difference = lines[1] if len(lines) > 1 else str(error)
        raise WicexpError(f"{mismatch} PyTorch says: {first_difference.strip():.300}") from error


def _checked_entry(config: dict[str, Any], folder: Path) -> _Entry:
    """Return the entry `user_model` of config.json, after checking its format and types."""
    path = folder / weights.CONFIG
    stored_format = typed(config[ENTRY_KEY], dict[str, Any], path, ENTRY_KEY).get("format")
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise WicexpError(f"{folder} needs a newer wicexp than this one.")
    entry = typed(config[ENTRY_KEY], _Entry, path, ENTRY_KEY)
    if "module" in entry and not is_plain_data(entry["module"]["arguments"]):
        raise WicexpError(
            f"{path} has a {HYDRA_TARGET_KEY} among the model's arguments, which wicexp never writes or follows."
        )
    return entry


def _model_not_found(name: str, folder: Path) -> WicexpError:
    searched = ", ".join(str(config_folder) for config_folder in user_modules.config_folders())
    cause = f"which is not in {searched}" if searched else "whose code it does not hold"
    return WicexpError(
        f"{folder} has the weights of the model {name!r:.80}, {cause}. Add --config-dir FOLDER, where FOLDER has the "
        f"file model/{name:.80}.yaml that names the model's class. In Python, give config_dir=FOLDER, or first call "
        f'wicexp.register("models", {json.dumps(name[:80])}, TheClass).'
    )


def _read_module(folder: Path, config: dict[str, Any], entry: _Entry, model: Component, device: str) -> Encoder:
    """Rebuild the user's LightningModule, load its weights, and return its encoder."""
    module_entry = entry["module"]
    with weights.damage_to(folder / weights.CONFIG):
        words = weights.load_words(folder, config, module_entry["vocabulary_size"])
    blueprint = Blueprint(
        name=entry["name"],
        corpus=SavedCorpus(words.vocabulary, words.tokenizer),
        arguments=module_entry["arguments"],
        arguments_in_file=module_entry["arguments_in_file"],
    )
    module = blueprint.build(model)
    load_module_weights(
        module,
        weights.read_tensors(folder / weights.WEIGHTS),
        mismatch=f"The weights in {folder} do not fit {model.name} as it is now. Restore the code that trained them.",
    )
    encoder = encoder_of_module(module.to(device))
    set_origin(encoder, MadeByModule(module, blueprint))
    if _has_other_vectors(encoder, module_entry["sample"]):
        log.warning(
            f"{model.name} gives other vectors than when {folder} was saved. Either its code has changed, or it "
            "depends on something that is neither a parameter nor a buffer, and so was not saved."
        )
    return encoder


def encoder_of_module(module: Any) -> Encoder:  # noqa: ANN401
    """Put a user's LightningModule in evaluation mode, and return the encoder that it makes."""
    module.eval()
    return as_encoder(module.encoder())


def _sample_of_vectors(encoder: Encoder) -> dict[str, list[float]]:
    """Return the start of each state's mean vector for a fixed sentence, to detect a change to the model's code."""
    return {state: vectors.mean(axis=0)[:_SAMPLE_SIZE].tolist() for state, vectors in probe_vectors(encoder).items()}


def _has_other_vectors(encoder: Encoder, stored_sample: dict[str, list[float]]) -> bool:
    """Return whether the encoder's vectors differ from the sample that was stored with the model."""
    sample = _sample_of_vectors(encoder)
    for state in sample.keys() & stored_sample.keys():
        current = np.array(sample[state])
        stored = np.array(stored_sample[state])
        if current.shape != stored.shape:
            return True
        if np.linalg.norm(current - stored) > _SAMPLE_TOLERANCE * np.linalg.norm(stored):
            return True
    return False
