"""The settings that continued pretraining inherits from a saved biLM.

The architecture is always inherited. The recipe, which is the training settings such as dropout and the optimiser, is
inherited unless the user overrides it.
"""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wicexp.components.traits import Trait, keys_with
from wicexp.data.corpus.config import DataConfig
from wicexp.data.paths import Paths
from wicexp.data.text.lemmas import LemmaTokenizer
from wicexp.errors import WicexpError
from wicexp.io.files import read_json
from wicexp.models.bilm.config import BiLMConfig
from wicexp.results.provenance import load_provenance

if TYPE_CHECKING:
    from wicexp.models.bilm.encoder import BiLMEncoder

log = logging.getLogger(__name__)

_INHERITED_KEYS = keys_with(Trait.INHERITED, BiLMConfig, "model.") + keys_with(Trait.INHERITED, DataConfig, "data.")


def inherited_settings(
    model_dir: str,
    settings: dict[str, Any],
    overridden_keys: Collection[str],
    paths: Paths,
    *,
    only_architecture: bool = False,
) -> dict[str, Any]:
    """Return the dotted keys, with their values, that a run takes from the biLM in `model_dir`.

    Args:
        model_dir: The location of the saved biLM.
        settings: The run's settings so far, by dotted key.
        overridden_keys: The keys that the user gave on the command line.
        paths: The cache folder, and whether the run is offline.
        only_architecture: Whether to skip the recipe. A run from a saved config already has a complete recipe.
    """
    folder, encoder = _open_bilm(model_dir, paths)
    fixed = _fixed_settings(encoder, settings)
    _refuse_other_architecture(model_dir, fixed, settings, overridden_keys)
    for key in ("data.min_count", "data.max_vocab"):
        if key in overridden_keys:
            log.warning(f"{key} has no effect: the model keeps its vocabulary.")
    if only_architecture:
        return fixed

    recipe: dict[str, Any] = {"data.max_length": encoder.max_length}
    has_own_recipe = "model" in overridden_keys or "experiment" in overridden_keys
    if not has_own_recipe:
        recipe |= _stored_recipe(folder, encoder.network.architecture.objective, overridden_keys)
    inherited = {key: value for key, value in recipe.items() if key not in overridden_keys}
    inherited.update(fixed)  # The saved weights take precedence over the recipe.
    return inherited


def _open_bilm(model_dir: str, paths: Paths) -> tuple[Path, "BiLMEncoder"]:
    """Return the model folder and the biLM in it. For any other kind of model, tell the user what to run instead."""
    # These modules import PyTorch, which is slow.
    from wicexp.models import store
    from wicexp.models.bilm.encoder import BiLMEncoder

    folder = store.fetch_model(model_dir, paths)
    # The kind is read first, so that a large model of another kind is not loaded only to be refused.
    config = read_json(folder / "config.json", store.FORMAT) if store.is_model_folder(folder) else {}
    if "user_model" in config:
        raise WicexpError(
            f"{model_dir} is a model of your own. To continue pretraining it, also give its --config-dir and "
            "model=NAME. To tune it on labelled pairs, add experiment=finetune_wic."
        )
    encoder = store.load_encoder(folder) if config.get("encoder") == "bilm" else None
    if not isinstance(encoder, BiLMEncoder):
        raise WicexpError(
            f"Only a biLM or a model of your own can continue pretraining, and {model_dir} is neither. To tune an "
            "encoder that has a network on labelled pairs, add experiment=finetune_wic."
        )
    return folder, encoder


def _fixed_settings(encoder: "BiLMEncoder", settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that the saved weights and vocabulary decide."""
    architecture = encoder.network.architecture
    fixed = {
        "model.objective": architecture.objective,
        "model.width": architecture.width,
        "model.cells": architecture.cells,
        "model.layers": architecture.layers,
        "model.tied": architecture.tied,
        "model.dense": architecture.dense,
        "model.filter_widths": [width for width, _ in architecture.filters],
        "model.filters": [count for _, count in architecture.filters],
        "model.characters": architecture.characters,
        "model.character_width": architecture.character_width,
        "data.lowercase": encoder.tokenizer.lowercase,
        "data.lemmatize": isinstance(encoder.tokenizer, LemmaTokenizer),
    }
    # softmax=sampled and softmax=full have the same weights, but softmax=paper has no bias.
    asks_for_bias = settings.get("model.softmax") != "paper"
    if asks_for_bias != architecture.softmax_bias:
        fixed["model.softmax"] = "sampled" if architecture.softmax_bias else "paper"
    return fixed


def _refuse_other_architecture(
    model_dir: str, fixed: dict[str, Any], settings: dict[str, Any], overridden_keys: Collection[str]
) -> None:
    """Raise an error if the user asked for a value that contradicts the saved model."""
    for key, value in fixed.items():
        is_set_by_model_group = "model" in overridden_keys and key.startswith("model.")  # As by model=bilm_char.
        was_asked_for = key in overridden_keys or is_set_by_model_group
        asked = settings.get(key, value)
        # A single filter count applies to every filter width, so [64] equals [64, 64, 64].
        is_filter_counts = key == "model.filters" and isinstance(asked, list)
        is_same = set(asked) == set(value) if is_filter_counts else asked == value
        if was_asked_for and not is_same:
            raise WicexpError(f"{key} is {value} in {model_dir}, and cannot become {asked}. Leave that setting out.")


def _stored_recipe(folder: Path, objective: str, overridden_keys: Collection[str]) -> dict[str, Any]:
    """Return the model's name and pretraining settings. A model that was tuned afterwards no longer records them."""
    provenance = load_provenance(folder)
    if not provenance or provenance.settings.get("model.objective") != objective:
        return {}
    recipe = {key: value for key, value in provenance.settings.items() if key in _INHERITED_KEYS}
    recipe["model.name"] = provenance.name
    # A model folder holds no import path, so a user's optimiser cannot be rebuilt from the folder.
    had_outside_optimizer = "optimizer.class" in provenance.settings
    has_new_optimizer = "optimizer" in overridden_keys or "optimizer._target_" in overridden_keys
    if not (had_outside_optimizer or has_new_optimizer):
        recipe |= {key: value for key, value in provenance.settings.items() if key.startswith("optimizer.")}
    return recipe
