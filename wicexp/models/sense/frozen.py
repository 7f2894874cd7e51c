"""The vectors of a network that does not learn: encoded once, in chunks, so that an interrupted run goes on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.sense.examples import Examples
from wicexp.models.sense.head import head_inputs

_EXAMPLES_AT_ONCE = 2000


def frozen_vectors(
    encoder: Encoder, reads: Sequence[Sequence[str]], wanted: Mapping[Examples, Sequence[int]], cache: Path, title: str
) -> dict[Examples, NDArray[np.float16]]:
    """The `head_inputs` of each use. Only the wanted examples are encoded, and the other rows stay zero."""
    states, width = [state for group in reads for state in group], sum(encoder.width(group[0]) for group in reads)
    found = {lessons: np.zeros((len(lessons.uses), width), np.float16) for lessons in wanted}

    def encode(_: list[str]) -> dict[str, Vectors]:
        vectors = {state: torch.from_numpy(some) for state, some in encoder.encode_uses(uses, states).items()}
        return {"inputs": head_inputs(vectors, reads).half().numpy()}

    with tqdm(total=sum(map(len, wanted.values())), desc=title, unit=" sentences", leave=False, disable=None) as bar:
        for lessons, examples in wanted.items():
            for start in range(0, len(examples), _EXAMPLES_AT_ONCE):
                rows = lessons.rows(chunk := examples[start : start + _EXAMPLES_AT_ONCE])
                uses = [lessons.uses[row] for row in rows]
                content = f"{reads} {uses_digest(uses)}"
                found[lessons][rows] = cached_arrays(encoder, content, ["inputs"], encode, cache)["inputs"]
                bar.update(len(chunk))
    return found
