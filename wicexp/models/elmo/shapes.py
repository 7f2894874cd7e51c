"""Build an `ElmoShape` for a published model, from the original code's options.json, or from config.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.io.rows import read_lines
from wicexp.models.elmo.network import ACTIVATIONS, ElmoShape


class PublishedSize(NamedTuple):
    """The sizes in which the published models differ."""

    cells: int
    width: int
    highways: int


SIZES = {
    "small": PublishedSize(cells=1024, width=128, highways=1),
    "medium": PublishedSize(cells=2048, width=256, highways=1),
    "original": PublishedSize(cells=4096, width=512, highways=2),
}

_FIELD_OF_OPTION = {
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
_FIELD_DEFAULTS = {"highways": 0, "layers": 1, "cell_clip": 0, "projection_clip": 0, "skip_connections": False}
_OPTIONS_WITHOUT_EFFECT = {
    "all_clip_norm_val",
    "batch_size",
    "bidirectional",
    "char_cnn.n_characters",
    "dropout",
    "learning_rate",
    "n_epochs",
    "n_negative_samples_batch",
    "n_tokens_vocab",
    "n_train_tokens",
    "sample_softmax",
    "share_embedding_softmax",
    "unroll_steps",
}

# Beyond these limits a file is taken to be damaged, before any memory is allocated.
_COUNT_LIMIT = 100
_WIDTH_LIMIT = 100_000
_CELL_LIMIT = 1_000_000
_FEWEST_CHARACTERS = 3


def published_shape(size: str) -> ElmoShape:
    """Return the shape of the published model `small`, `medium` or `original`."""
    return ElmoShape(
        character_width=16,
        characters=50,
        filters=[(1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024)],
        activation="relu",
        highways=SIZES[size].highways,
        width=SIZES[size].width,
        cells=SIZES[size].cells,
        layers=2,
        cell_clip=3,
        projection_clip=3,
        skip_connections=True,
    )


def shape_entry(shape: ElmoShape) -> dict[str, object]:
    """Return the entry `shape` of config.json. The encoder's digest also depends on these keys and their order."""
    return {
        "character_width": shape.character_width,
        "characters": shape.characters,
        "filters": shape.filters,
        "activation": shape.activation,
        "highways": shape.highways,
        "width": shape.width,
        "cells": shape.cells,
        "layers": shape.layers,
        "cell_clip": shape.cell_clip,
        "projection_clip": shape.projection_clip,
        "skip_connections": shape.skip_connections,
    }


def checked_shape(entry: object, path: Path, entry_name: str = "") -> ElmoShape:
    """Build a shape from a `shape_entry` that was read from `path`, and refuse invalid values."""
    shape = typed(entry, ElmoShape, path, entry_name)
    filter_counts = [count for _, count in shape.filters]
    sizes = [shape.character_width, shape.width, *shape.kernel_sizes, *filter_counts]
    validity_by_option = {
        "char_cnn.activation": shape.activation in ACTIVATIONS,
        "char_cnn.filters": 0 < len(shape.filters) < _COUNT_LIMIT and all(0 < size < _WIDTH_LIMIT for size in sizes),
        "char_cnn.max_characters_per_token": shape.characters >= max([_FEWEST_CHARACTERS, *shape.kernel_sizes]),
        "char_cnn.n_highway": 0 <= shape.highways < _COUNT_LIMIT,
        "lstm.dim": shape.width <= shape.cells < _CELL_LIMIT,
        "lstm.n_layers": 0 < shape.layers < _COUNT_LIMIT,
        "lstm.cell_clip": shape.cell_clip >= 0,
        "lstm.proj_clip": shape.projection_clip >= 0,
    }
    for option, is_valid in validity_by_option.items():
        if not is_valid:
            value = shape_entry(shape)[_FIELD_OF_OPTION[option]]
            raise WicexpError(f"{path} has {option}={value!r:.80}, which wicexp cannot run.")
    return shape


def read_options(path: Path) -> ElmoShape:
    """Read the options.json of the original code. Refuse unknown options, which might change the vectors."""
    try:
        text = "\n".join(read_lines(path))
        options = _flatten(json.loads(text))
    except (ValueError, AttributeError, RecursionError) as error:
        raise WicexpError(f"{path} is cut short or holds no JSON options. Delete it, and download it again.") from error
    unknown = sorted(options.keys() - _FIELD_OF_OPTION.keys() - _OPTIONS_WITHOUT_EFFECT)
    if unknown:
        raise WicexpError(f"{path} has the option {unknown[0]!r:.60}, which wicexp does not know and so cannot follow.")
    if options.get("bidirectional", True) is not True:
        raise WicexpError(f"{path} has bidirectional={options['bidirectional']!r:.20}, which wicexp cannot run.")
    entry: dict[str, object] = dict(_FIELD_DEFAULTS)
    for option, field in _FIELD_OF_OPTION.items():
        if options.get(option) is not None:
            entry[field] = options[option]
        elif field not in entry:
            raise WicexpError(f"{path} lacks the option {option}.")
    return checked_shape(entry, path)


def _flatten(options: Mapping[str, Any], prefix: str = "") -> dict[str, object]:
    """Flatten nested options into dotted keys, such as `lstm.dim`."""
    flat: dict[str, object] = {}
    for key, value in options.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
