"""The target words' vectors, encoded once for each model and kept in the cache."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wicexp.components.arrays import checked_array
from wicexp.data.text.uses import Use
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors

_MAX_FLOATS_WITH_EXTRA_STATES = 50_000_000
"""States that are computed as a by-product are cached too, if all the states together hold at most this many floats."""


def use_vectors(encoder: Encoder, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
    """Encode the target words without the cache, and return checked (uses, width) vectors for each state."""
    encoded = encoder.encode_uses(uses, states)
    source = f"The encoder {encoder.name}"
    vectors = {}
    for state in states:
        shape = (len(uses), encoder.width(state))
        vectors[state] = checked_array(encoded.get(state), shape, source, "a vector for each target word", np.float32)
    return vectors


def cached_use_vectors(
    encoder: Encoder, uses: Sequence[Use], states: Sequence[str], cache: Path | None
) -> dict[str, Vectors]:
    """Return `use_vectors` through the cache, which is keyed by the digests of the model and of the sentences."""
    if cache is None or encoder.digest is None:
        return use_vectors(encoder, uses, states)

    def encode(missing_states: list[str]) -> dict[str, Vectors]:
        with_extra_states = encoder.computed_with(missing_states)
        float_count = len(uses) * sum(encoder.width(state) for state in with_extra_states)
        if float_count <= _MAX_FLOATS_WITH_EXTRA_STATES:
            return use_vectors(encoder, uses, with_extra_states)
        return use_vectors(encoder, uses, missing_states)

    return cached_arrays(encoder, uses_digest(uses), states, encode, cache)
