"""The focus words' vectors, encoded once for each model and kept in the cache."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from wicexp.arrays import checked
from wicexp.encoders.base import Encoder, Vectors
from wicexp.errors import WicexpError
from wicexp.io.files import is_sealed, sealed_file
from wicexp.text.uses import Pair, sentence_key

log = logging.getLogger(__name__)

FORMAT = 2
"""Part of every key. Raise it with any change to the vectors that the same model gives."""


def focus_vectors(encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str]) -> dict[str, Vectors]:
    """For each state, the focus word's vectors as (pairs, 2, width)."""
    vectors = encoder.encode_uses([use for pair in pairs for use in pair.uses], states)
    part, expected = f"The encoder {encoder.name}", "a vector for each focus word"
    found = {}
    for state in states:
        width = encoder.width(state)
        rows = checked(vectors.get(state), (2 * len(pairs), width), part, expected, np.float32)
        found[state] = rows.reshape(len(pairs), 2, width)
    return found


def cached_vectors(
    encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str], cache: Path | None
) -> dict[str, Vectors]:
    """The same, found by the content of the model and the sentences. A cache that fails only costs time."""
    if cache is None or encoder.digest is None:
        return focus_vectors(encoder, pairs, states)
    text = ascii([(sentence_key(use.words), use.focus) for pair in pairs for use in pair.uses])
    key = hashlib.sha256(f"{FORMAT} {encoder.digest} {text}".encode()).hexdigest()[:32]
    folder = cache / "vectors" / key
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))  # Jobs that run side by side wait for the first.
        vectors = {}
        for state in states:
            if is_sealed(path := folder / f"{state}.npy"):
                vectors[state] = np.load(path)
        if missing := [state for state in states if state not in vectors]:
            fresh = focus_vectors(encoder, pairs, encoder.computed_with(missing))
            _save(folder, fresh)
            vectors |= fresh
    return {state: vectors[state] for state in states}


def _save(folder: Path, vectors: dict[str, Vectors]) -> None:
    try:
        for state, values in vectors.items():
            with sealed_file(folder / f"{state}.npy") as file:
                np.save(file, values)
    except WicexpError as error:
        log.warning(f"{error} The run goes on without keeping these vectors.")
