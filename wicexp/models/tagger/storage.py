"""A fitted tagger in a model folder. Each sense vector is stored in int8, with a scale of its own."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from wicexp.errors import WicexpError
from wicexp.models import weights
from wicexp.models.tagger.tagged_text import SeenSenses
from wicexp.models.tagger.tagger import FittedTagger

FORMAT = 2
"""The version of tagger.safetensors, which the entry `tagger` of config.json gives."""
_FILE = "tagger.safetensors"
_INT8_MAX = 127


def save_tagger(folder: Path, tagger: FittedTagger) -> dict[str, Any]:
    """Write the tagger's file, and return its entry for config.json."""
    seen = tagger.seen
    scales = np.abs(seen.vectors).max(axis=1, keepdims=True) / _INT8_MAX
    arrays = {
        "keys": np.frombuffer(" ".join(seen.keys).encode(), np.uint8),
        "counts": seen.counts.astype(np.int32),
        "vectors": np.round(seen.vectors / scales).astype(np.int8),
        "scales": scales,
        "sense_weights": tagger.sense_weights,
        "misfit_weights": tagger.misfit_weights,
        "class_weights": tagger.class_weights,
    }
    tensors = {name: torch.tensor(array) for name, array in arrays.items() if array is not None}
    weights.save_weights(folder / _FILE, tensors)
    return {"format": FORMAT}


def load_tagger(folder: Path, entry: dict[str, Any]) -> FittedTagger | None:
    """Read what `save_tagger` wrote. The weights of an earlier version do not fit, so a new tagger is then fitted."""
    if entry["format"] < FORMAT:
        return None
    if entry["format"] > FORMAT:
        raise WicexpError(f"{folder} needs a newer wicexp than this one.")
    arrays = {name: tensor.numpy() for name, tensor in weights.read_tensors(folder / _FILE).items()}
    seen = SeenSenses(
        keys=arrays["keys"].tobytes().decode().split(),
        counts=arrays["counts"].astype(np.int64),
        vectors=arrays["vectors"] * arrays["scales"],
    )
    return FittedTagger(seen, arrays["sense_weights"], arrays.get("misfit_weights"), arrays.get("class_weights"))
