"""Encode examples once with a frozen network. The vectors are cached in chunks, so an interrupted run loses little."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.text.uses import Use
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.sense.examples import SenseExamples
from wicexp.models.sense.head import StateGroups, head_input_width, head_inputs, states_of

_EXAMPLES_IN_A_CHUNK = 2000


def frozen_vectors(
    encoder: Encoder, groups: StateGroups, wanted: Mapping[SenseExamples, Sequence[int]], cache: Path, title: str
) -> dict[SenseExamples, NDArray[np.float16]]:
    """Return each source's `head_inputs`, as (uses, width), under a progress bar with this title.

    `wanted` has the indices of the examples to encode. The rows of all other examples stay zero.
    """
    width = head_input_width(encoder, groups)
    example_count = sum(len(indices) for indices in wanted.values())
    vectors = {}
    with tqdm(total=example_count, desc=title, unit=" sentences", leave=False, disable=None) as bar:
        for source, indices in wanted.items():
            vectors[source] = np.zeros((len(source.uses), width), np.float16)
            for start in range(0, len(indices), _EXAMPLES_IN_A_CHUNK):
                chunk = indices[start : start + _EXAMPLES_IN_A_CHUNK]
                rows = source.rows(chunk)
                uses = [source.uses[row] for row in rows]
                vectors[source][rows] = _cached_inputs(encoder, groups, uses, cache)
                bar.update(len(chunk))
    return vectors


def _cached_inputs(encoder: Encoder, groups: StateGroups, uses: list[Use], cache: Path) -> Vectors:
    """Return the head's fp16 inputs for these uses, from the cache if possible."""

    def encode(_missing: list[str]) -> dict[str, Vectors]:
        encoded = encoder.encode_uses(uses, states_of(groups))
        tensors = {state: torch.from_numpy(vectors) for state, vectors in encoded.items()}
        return {"inputs": head_inputs(tensors, groups).half().numpy()}

    cache_key = f"{groups} {uses_digest(uses)}"
    return cached_arrays(encoder, cache_key, ["inputs"], encode, cache)["inputs"]
