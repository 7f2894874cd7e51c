"""Find out before training whether a user's LightningModule can be saved, and under which name."""

import inspect
import json
import logging
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from wicexp.components import registry
from wicexp.components.component import HYDRA_TARGET_KEY, Component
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
from wicexp.models.encoder import Encoder, saves_itself

log = logging.getLogger(__name__)

_OR_SAVE_ITSELF = "Or give its encoder to_folder and from_folder."


class SavingPlan:
    """How the model folder of a training run will hold the user's model."""

    def __init__(self, run_name: str, model: Component, corpus: Corpus) -> None:
        """`run_name` is the model's name in this run, which by default is the name of the model's YAML file."""
        self._model = model
        self._training_corpus = corpus
        self._saved_corpus = SavedCorpus(corpus.vocabulary, corpus.tokenizer)
        # The class or the function that makes the module.
        self._definition = model.target if model.is_factory else type(model.target)
        self._encoder_classes = self_saving_encoders(self._definition)
        self._known_name = name_of_user_model(self._definition, run_name)
        self._name = self._known_name or model.name
        if not self._known_name:
            remember_handed_over(self._name, self._definition)

    def check_encoder(self) -> None:
        """Raise the error of a broken encoder now, and not after the training.

        The encoder comes from a second module, so that the module which is about to be trained stays untouched.
        """
        if not self._can_build_separate_module():
            return
        has_passed_trial = not self._encoder_classes and self._obstacle is None
        if has_passed_trial:
            return
        with torch.random.fork_rng(devices=[]):
            module = self._model.build(self._training_corpus)
            try:
                encoder_of_module(module)
            except AttributeError as error:
                # The module may get the missing attribute later, for example in `setup` or `on_train_end`.
                if error.obj is not module:
                    raise

    def announce(self) -> None:
        """If the model cannot be saved or opened again, tell the user why and what to do."""
        has_registered_encoder = any(
            registry.name_of("encoders", encoder_class) for encoder_class in self._encoder_classes.values()
        )
        if has_registered_encoder:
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
        is_found_through_the_model = self._encoder_classes.get(encoder_class.__name__) is encoder_class
        saves_under_registered_name = saves_itself(encoder_class) and registry.name_of("encoders", encoder_class)
        if is_found_through_the_model:
            set_origin(encoder, SavesItself(self._name))
        elif not saves_under_registered_name:
            set_origin(encoder, MadeByModule(module, self._blueprint, self._obstacle))
        return encoder

    def _can_build_separate_module(self) -> bool:
        """Return whether a second module would share nothing with the first, such as a network given as an argument."""
        if not self._model.is_factory or isinstance(self._model.target, partial):
            return False
        for value in self._model.arguments.values():
            is_built_afresh = isinstance(value, Mapping) and HYDRA_TARGET_KEY in value
            if not is_plain_data(value) and not is_built_afresh:
                return False
        return True

    @cached_property
    def _blueprint(self) -> Blueprint:
        """The name, the vocabulary and the arguments from which the module can be built again."""
        arguments = self._default_arguments()
        arguments_in_file = {}
        for key, value in self._model.arguments.items():
            if is_plain_data(value):
                # The value is kept as config.json will give it back, so a tuple becomes a list.
                arguments[key] = json.loads(json.dumps(value))
            else:
                arguments.pop(key, None)
                arguments_in_file[key] = argument_digest(value)
        return Blueprint(self._name, self._saved_corpus, arguments, arguments_in_file)

    def _default_arguments(self) -> dict[str, Any]:
        """Return the constructor's scalar defaults. The folder stores them, since the user may edit them later."""
        after_corpus = list(inspect.signature(self._definition).parameters.values())[1:]
        defaults = {parameter.name: parameter.default for parameter in after_corpus}
        return {name: value for name, value in defaults.items() if type(value) in (bool, int, float, str)}

    @cached_property
    def _obstacle(self) -> str | None:
        """A message on why the module cannot be rebuilt from a model folder, or None if nothing prevents that."""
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
        """Build a second module as opening a model folder would, and return what goes wrong, or None."""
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
