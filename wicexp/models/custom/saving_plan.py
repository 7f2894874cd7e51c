"""Find out before training whether a user's LightningModule can be saved, and under which name."""

import inspect
import json
import logging
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.data.corpus.shards import Corpus
from wicexp.models.custom.names import find_user_model, name_of_user_model, remember_handed_over, self_saving_encoders
from wicexp.models.custom.storage import (
    Blueprint,
    MadeByModule,
    SavedCorpus,
    SavesItself,
    argument_digest,
    encoder_of_module,
    is_plain_data,
    set_origin,
)
from wicexp.models.encoder import Encoder
from wicexp.models.protocols import SupportsSaving

log = logging.getLogger(__name__)

_OR_SAVE_ITSELF = "Or give its encoder to_folder and from_folder."


class SavingPlan:
    """How the model folder of a training run will hold the user's model."""

    def __init__(self, run_name: str, model: Component, corpus: Corpus) -> None:
        """`run_name` is the run's name for the model, by default that of its YAML file."""
        self._model = model
        self._corpus = SavedCorpus(corpus.vocabulary, corpus.tokenizer)
        self._definition = model.target if model.is_factory else type(model.target)
        self._encoder_classes = self_saving_encoders(self._definition)
        self._known_name = name_of_user_model(self._definition, run_name)
        self._name = self._known_name or model.name
        if not self._known_name:
            remember_handed_over(self._name, self._definition)

    def announce(self) -> None:
        """Tell the user what will keep the model from being saved or opened again, and the remedy."""
        if any(registry.name_of("encoders", encoder_class) for encoder_class in self._encoder_classes.values()):
            return
        if not self._encoder_classes and self._obstacle:
            log.warning(f"No model folder will be saved for {self._name}. {self._obstacle}")
        elif not self._known_name:
            log.info(
                f"The model will be saved under the name {self._name}. To open it in another process, first call "
                f'wicexp.register("models", "{self._name}", {self._name}), or give a --config-dir whose file '
                f"model/{self._name}.yaml names the class."
            )

    def encoder_of(self, module: nn.Module) -> Encoder:
        """Return the trained module's encoder, tied to the model so that a model folder can hold it."""
        encoder = encoder_of_module(module)
        encoder_class: type = type(encoder)
        if registry.is_builtin(encoder_class):
            return encoder
        if self._encoder_classes.get(encoder_class.__name__) is encoder_class:
            set_origin(encoder, SavesItself(self._name))
        elif not (isinstance(encoder, SupportsSaving) and registry.name_of("encoders", encoder_class)):
            set_origin(encoder, MadeByModule(module, self._blueprint, self._obstacle))
        return encoder

    @cached_property
    def _blueprint(self) -> Blueprint:
        arguments = self._default_arguments()
        arguments_in_file = {}
        for key, value in self._model.arguments.items():
            if is_plain_data(value):
                arguments[key] = json.loads(json.dumps(value))
            else:
                arguments.pop(key, None)
                arguments_in_file[key] = argument_digest(value)
        return Blueprint(self._name, self._corpus, arguments, arguments_in_file)

    def _default_arguments(self) -> dict[str, Any]:
        """Return the constructor's simple defaults. They are stored too, since the user may change them later."""
        after_corpus = list(inspect.signature(self._definition).parameters.values())[1:]
        defaults = {parameter.name: parameter.default for parameter in after_corpus}
        return {name: value for name, value in defaults.items() if type(value) in (bool, int, float, str)}

    @cached_property
    def _obstacle(self) -> str | None:
        """Sentences on why the module cannot be built again from a model folder and what to do, or None if it can."""
        if not self._model.is_factory or isinstance(self._model.target, partial):
            return f"Its arguments are not known. Hand over its class, or a partial with keywords. {_OR_SAVE_ITSELF}"
        model_in_file = find_user_model(self._known_name) if self._known_name else None
        values_in_file = model_in_file.arguments if model_in_file else {}
        for key, digest in self._blueprint.arguments_in_file.items():
            if argument_digest(values_in_file.get(key)) != digest:
                return (
                    f"Its argument {key} is not plain data. Make it a number, a string, or a list or dictionary of "
                    f"those, or write this very value in model/{self._name}.yaml. {_OR_SAVE_ITSELF}"
                )
        return self._failure_of_trial()

    def _failure_of_trial(self) -> str | None:
        """Build a second module as opening a model folder would, and say what goes wrong."""
        try:
            with torch.random.fork_rng(devices=[]):
                module = self._blueprint.build(self._model)
                encoder = encoder_of_module(module)
        except Exception as error:  # The user's code may raise anything, and training can go ahead all the same.
            return (
                f"Building it again from a folder would fail with {type(error).__name__}: {error}\n"
                f"Its constructor and encoder() may use only corpus.vocabulary and corpus.tokenizer. {_OR_SAVE_ITSELF}"
            )
        for key, value in module.state_dict().items():
            if not isinstance(value, Tensor):
                return f"Its state_dict has {key}, which is no tensor. Make that a buffer. {_OR_SAVE_ITSELF}"
        network = getattr(encoder, "network", None)
        if isinstance(network, nn.Module) and not set(network.parameters()) <= set(module.parameters()):
            return f"Its encoder has weights of its own. Let it use the module's, and not a copy. {_OR_SAVE_ITSELF}"
        return None
