"""The published format of ELMo: weights in HDF5, as TensorFlow laid them out, and options in JSON."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wicexp.data.datasets import unpacked
from wicexp.data.paths import default_cache_folder
from wicexp.errors import WicexpError
from wicexp.io.download import fetch
from wicexp.io.files import typed
from wicexp.io.rows import read_lines
from wicexp.models.elmo.network import ACTIVATIONS, PADDING, Elmo, ElmoShape

ADDRESS = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo"
SIZES = {"small": (1024, 128, 1), "medium": (2048, 256, 1), "original": (4096, 512, 2)}
"""Each one's cells, width and highway layers."""

_SUFFIXES = (".hdf5", ".h5")
_KEYS = {
    "char_cnn.embedding.dim": "character_width",
    "char_cnn.max_characters_per_token": "characters",
    "char_cnn.filters": "filters",
    "char_cnn.activation": "activation",
    "char_cnn.n_highway": "highways",
    "lstm.projection_dim": "width",
    "lstm.dim": "cells",
    "lstm.n_layers": "layers",
    "lstm.cell_clip": "cell_clip",
    "lstm.proj_clip": "projection_clip",
    "lstm.use_skip_connections": "skip_connections",
}
_OPTIONAL = {"highways": 0, "layers": 1, "cell_clip": 0, "projection_clip": 0, "skip_connections": False}
_WITHOUT_EFFECT = (
    *("all_clip_norm_val", "batch_size", "dropout", "learning_rate", "n_epochs", "n_negative_samples_batch"),
    *("n_tokens_vocab", "n_train_tokens", "sample_softmax", "share_embedding_softmax", "unroll_steps"),
    *("bidirectional", "char_cnn.n_characters"),
)


def published_shape(size: str) -> ElmoShape:
    cells, width, highways = SIZES[size]
    filters = [(1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024)]
    return ElmoShape(16, 50, filters, "relu", highways, width, cells, 2, 3, 3, True)


def downloaded(size: str, *, offline: bool) -> Path:
    """The weights of small, medium, original or original_5.5B, with their options beside them."""
    cells, width, highways = SIZES[size.removesuffix("_5.5B")]
    name = f"2x{cells}_{width}_2048cnn_{highways}xhighway" + "_5.5B" * size.endswith("_5.5B")
    for file in (f"elmo_{name}_options.json", f"elmo_{name}_weights.hdf5"):
        path = fetch(
            f"ELMo ({size})", f"{ADDRESS}/{name}/{file}", default_cache_folder() / "elmo" / file, "", offline=offline
        )
    return path


def refuse_many_langs(path: Path) -> None:
    """NLPL also hosts the models of ELMoForManyLangs, as a zip or unpacked. Those are PyTorch's pickles."""
    names: list[str] = []
    if path.is_dir():
        names = [entry.name for entry in path.iterdir()]
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = [Path(name).name for name in archive.namelist()]
    if {"encoder.pkl", "token_embedder.pkl"} <= set(names):
        raise WicexpError(
            f"{path} is a model of ELMoForManyLangs, which wicexp does not read. "
            "Give an ELMo whose weights are in HDF5, such as model.hdf5 with its options.json."
        )


def is_elmo_file(path: Path) -> bool:
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(_SUFFIXES) for name in archive.namelist())
    return path.suffix.lower() in _SUFFIXES


def weights_in(folder: Path) -> Path | None:
    files = sorted(path for path in folder.iterdir() if path.suffix in _SUFFIXES and path.name[0] != ".")
    files = [path for path in files if path.stem.endswith(("weights", "model"))] or files
    if len(files) > 1:
        raise WicexpError(f"{folder} has several files of weights. Name one, such as {files[0]}.")
    return files[0] if files else None


def read_elmo(path: Path) -> Elmo:
    """From a file of weights with its options beside it, or from a zip of the two."""
    import h5py

    with unpacked([path]) as location:
        if not (weights := weights_in(location) if location.is_dir() else location):
            raise WicexpError(f"{location} has no file of weights at its top, such as model.hdf5.")
        options = _options_of(weights)
        with torch.device("meta"):
            network = Elmo(_read_options(options))
        try:
            with h5py.File(weights, "r") as file:
                network.load_state_dict(dict(_Weights(file, weights, options).converted(network.shape)), assign=True)
        except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise WicexpError(f"{weights} is cut short or is not HDF5. Delete it, and download it again.") from error
    return network


def check_shape(shape: ElmoShape, path: Path) -> None:
    sizes = shape.character_width, shape.width, *(size for pair in shape.filters for size in pair)
    are_sound = {
        "char_cnn.activation": shape.activation in ACTIVATIONS,
        "char_cnn.filters": shape.filters and 0 < min(sizes) <= max(sizes) < 1e5 and len(shape.filters) < 100,
        "char_cnn.max_characters_per_token": max([3, *(span for span, _ in shape.filters)]) <= shape.characters,
        "char_cnn.n_highway": 0 <= shape.highways < 100,
        "lstm.dim": shape.width <= shape.cells < 1e6,
        "lstm.n_layers": 0 < shape.layers < 100,
        "lstm.cell_clip": shape.cell_clip >= 0,
        "lstm.proj_clip": shape.projection_clip >= 0,
    }
    for key in (key for key, is_sound in are_sound.items() if not is_sound):
        raise WicexpError(f"{path} has {key}={getattr(shape, _KEYS[key])!r:.80}, which wicexp cannot run.")


def _options_of(weights: Path) -> Path:
    names = dict.fromkeys([weights.stem.replace("weights", "options") + ".json", "options.json"])
    for path in map(weights.with_name, names):
        if path.is_file():
            return path
    raise WicexpError(f"{weights} has no options beside it. Put its {' or '.join(names)} in the same folder.")


def _read_options(path: Path) -> ElmoShape:
    try:
        options = dict(_flat(json.loads("\n".join(read_lines(path)))))
    except (ValueError, AttributeError, RecursionError) as error:
        raise WicexpError(f"{path} is cut short or holds no JSON options. Delete it, and download it again.") from error
    for key in sorted(options.keys() - _KEYS.keys() - set(_WITHOUT_EFFECT)):
        raise WicexpError(f"{path} has the option {key!r:.60}, which wicexp does not know and so cannot follow.")
    if options.get("bidirectional", True) is not True:
        raise WicexpError(f"{path} has bidirectional={options['bidirectional']!r:.20}, which wicexp cannot run.")
    values = _OPTIONAL | {name: options[key] for key, name in _KEYS.items() if options.get(key) is not None}
    for key in (key for key, name in _KEYS.items() if name not in values):
        raise WicexpError(f"{path} lacks the option {key}.")
    check_shape(shape := typed(values, ElmoShape, path), path)
    return shape


def _flat(options: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


class _Weights:
    def __init__(self, file: Any, path: Path, options: Path) -> None:
        self._file, self._path, self._misfit = file, path, f"{options} does not fit {path.name}"
        names: list[str] = []
        file.visit(names.append)
        self._unread = {name for name in names if hasattr(file[name], "shape")}

    def converted(self, shape: ElmoShape) -> Iterator[tuple[str, Tensor]]:
        """Under the names and in the layout of `Elmo`."""
        features, width, depth = sum(count for _, count in shape.filters), shape.width, shape.character_width
        rows = max(PADDING + 1, len(self._file["char_embed"]) if "char_embed" in self._unread else 0)
        yield "characters", self._read("char_embed", rows, depth)[: PADDING + 1]
        for at, (span, count) in enumerate(shape.filters):
            weight = self._read(f"CNN/W_cnn_{at}", 1, span, depth, count)[0]
            yield f"convolutions.{at}.weight", weight.permute(2, 1, 0).flatten(1).contiguous()
            yield f"convolutions.{at}.bias", self._read(f"CNN/b_cnn_{at}", count)
        for at in range(shape.highways):
            yield from self._linear(f"highways.{at}.gate", f"CNN_high_{at}/?_carry", features, features)
            yield from self._linear(f"highways.{at}.transform", f"CNN_high_{at}/?_transform", features, features)
        if features != width:
            yield from self._linear("projection", "CNN_proj/?_proj", features, width)
        for layer in range(shape.layers):
            for direction, side in enumerate(("forwards", "backwards")):
                source = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
                is_alone = shape.layers == 1 and f"{source}/B" not in self._unread
                for name, values in self._lstm(f"RNN_{direction}/RNN/LSTMCell" if is_alone else source, shape):
                    yield f"layers.{layer}.{side}.{name}_l0", values
        for name in sorted(name for name in self._unread if name.startswith(("CNN", "RNN"))):
            raise WicexpError(f"{self._misfit}: those options leave no place for its {name}.")

    def _linear(self, name: str, source: str, inputs: int, outputs: int) -> Iterator[tuple[str, Tensor]]:
        yield f"{name}.weight", self._read(source.replace("?", "W"), inputs, outputs).T.contiguous()
        yield f"{name}.bias", self._read(source.replace("?", "b"), outputs)

    def _lstm(self, source: str, shape: ElmoShape) -> Iterator[tuple[str, Tensor]]:
        """TensorFlow's gates are input, memory, forget and output, and it adds 1 to the forget gate as it runs."""
        width, cells, order = shape.width, shape.cells, (0, 2, 1, 3)
        joined = self._read(f"{source}/W_0", 2 * width, 4 * cells)
        for name, half in zip(("weight_ih", "weight_hh"), joined.chunk(2), strict=True):
            yield name, torch.cat([half.chunk(4, 1)[gate].T for gate in order])
        yield "bias_ih", self._read(f"{source}/B", 4 * cells).view(4, cells)[list(order)].flatten()
        yield "bias_hh", torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(cells)
        if cells > width:
            yield "weight_hr", self._read(f"{source}/W_P_0", cells, width).T.contiguous()

    def _read(self, name: str, *shape: int) -> Tensor:
        if name not in self._unread:
            raise WicexpError(f"{self._misfit}, which has no {name}.")
        if (found := self._file[name].shape) != shape:
            raise WicexpError(f"{self._misfit}, whose {name} has the shape {found} where those options need {shape}.")
        self._unread.remove(name)
        values = torch.from_numpy(np.asarray(self._file[name], np.float32))
        if not values.sum().isfinite():
            raise WicexpError(f"{self._path} is damaged: some numbers of its {name} are NaN or infinite.")
        return values
