"""The focus words' vectors, encoded once for each model and kept in the cache."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wicexp.components.arrays import checked
from wicexp.data.text.uses import Pair, Use
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors

_MOST_SPARE_NUMBERS = 50_000_000
"""States that were not asked for are kept too, while they cost little room."""


def use_vectors(encoder: Encoder, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
    """For each state, the focus words' vectors as (uses, width)."""
    vectors = encoder.encode_uses(uses, states)
    part, expected = f"The encoder {encoder.name}", "a vector for each focus word"
    return {s: checked(vectors.get(s), (len(uses), encoder.width(s)), part, expected, np.float32) for s in states}


def focus_vectors(encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str]) -> dict[str, Vectors]:
    """For each state, the focus word's vectors as (pairs, 2, width)."""
    return cached_vectors(encoder, pairs, states, None)


def cached_vectors(
    encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str], cache: Path | None
) -> dict[str, Vectors]:
    found = cached_uses(encoder, [use for pair in pairs for use in pair.uses], states, cache)
    return {state: rows.reshape(len(pairs), 2, rows.shape[1]) for state, rows in found.items()}


def cached_uses(encoder: Encoder, uses: Sequence[Use], states: Sequence[str], cache: Path | None) -> dict[str, Vectors]:
    """`use_vectors`, found by the content of the model and the sentences."""
    if cache is None or encoder.digest is None:
        return use_vectors(encoder, uses, states)

    def encode(missing: list[str]) -> dict[str, Vectors]:
        others = encoder.computed_with(missing)
        is_small = len(uses) * sum(map(encoder.width, others)) <= _MOST_SPARE_NUMBERS
        return use_vectors(encoder, uses, others if is_small else missing)

    return cached_arrays(encoder, uses_digest(uses), states, encode, cache)
