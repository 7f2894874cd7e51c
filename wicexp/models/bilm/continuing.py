"""What a run takes from the biLM that it goes on from: its shape, its tokens, and by default its recipe."""

import logging
from collections.abc import Collection
from typing import Any

from wicexp.errors import WicexpError
from wicexp.io.files import read_json
from wicexp.results.provenance import load_provenance

log = logging.getLogger(__name__)

_RECIPE = ("model.softmax", "model.negatives", "model.dropout", "data.batch_size", "optimizer.")


def inherited_settings(model_dir: str, settings: dict[str, Any], given: Collection[str]) -> dict[str, Any]:
    """Give the keys that change. `settings` are the run's, flat, and `given` the keys and groups that were typed."""
    from wicexp.models import store

    folder = store.find_model(model_dir)
    config = read_json(folder / "config.json", store.FORMAT) if store.is_model_folder(folder) else {}
    if config.get("encoder") != "bilm":
        raise WicexpError(
            f"Only a biLM can go on pretraining, and {model_dir} is none. To tune an encoder that has a network on "
            "labelled pairs, add experiment=finetune_wic."
        )
    encoder: Any = store.load_encoder(folder)
    shape, has_preset = encoder.network.architecture, "model" in given or "experiment" in given
    fixed = {f"model.{key}": getattr(shape, key) for key in ("objective", "width", "cells", "layers", "tied", "dense")}
    fixed |= {"model.filter_widths": [width for width, _ in shape.filters]}
    fixed |= {"model.filters": [count for _, count in shape.filters]}
    fixed |= {"model.characters": shape.characters, "model.character_width": shape.character_width}
    fixed |= {f"data.{key}": config["tokenizer"].get(key, False) for key in ("lowercase", "lemmatize")}
    if (settings.get("model.softmax") == "paper") == shape.softmax_bias:
        fixed["model.softmax"] = "sampled" if shape.softmax_bias else "paper"
    for key, value in fixed.items():
        asked = settings.get(key, value)
        is_alike = asked == value or (key == "model.filters" and set(asked) == set(value))
        if not is_alike and (key in given or ("model" in given and key.startswith("model."))):
            raise WicexpError(f"{key} is {value} in {model_dir}, and cannot become {asked}. Leave that setting out.")
    for key in {"data.min_count", "data.max_vocab"}.intersection(given):
        log.warning(f"{key} has no effect: the model keeps its vocabulary.")
    recipe: dict[str, Any] = {"data.max_length": encoder.max_length}
    provenance = load_provenance(folder)
    if provenance and not has_preset and provenance.settings.get("model.objective") == shape.objective:
        recipe |= {key: value for key, value in provenance.settings.items() if key.startswith(_RECIPE)}
        recipe["model.name"] = provenance.name
    if "optimizer.class" in recipe or any(key in given for key in ("optimizer", "optimizer._target_")):
        recipe = {key: value for key, value in recipe.items() if not key.startswith("optimizer.")}
    return {key: value for key, value in recipe.items() if key not in given} | fixed
