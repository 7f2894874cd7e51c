"""The focus words' vectors, encoded once for each model and kept in the cache."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from wicexp.data.pairs import Pair
from wicexp.encoders.base import Encoder, Vectors
from wicexp.errors import WicexpError
from wicexp.files import atomic_file

log = logging.getLogger(__name__)

FORMAT = 1
"""Part of every key. Raise it with any change to the vectors that the same model gives."""


def focus_vectors(encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str]) -> dict[str, Vectors]:
    """For each state, the focus word's vectors as (pairs, 2, width). A sentence that recurs is encoded once."""
    places: dict[tuple[str, ...], list[tuple[int, int, int]]] = defaultdict(list)
    for row, pair in enumerate(pairs):
        for side, use in enumerate(pair.uses):
            places[use.words].append((row, side, use.focus))
    sentences = list(places)
    vectors = {state: np.empty((len(pairs), 2, encoder.state_widths[state]), np.float32) for state in states}
    encoded = encoder.encode_words([encoder.pieces(words) for words in sentences], states)
    for index, own in tqdm(encoded, "Encoding", len(sentences), leave=False, unit="sentence", disable=None):
        for row, side, focus in places[sentences[index]]:
            for state in states:
                vectors[state][row, side] = own[state][focus]
    return vectors


def cached_vectors(
    encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str], cache: Path | None
) -> dict[str, Vectors]:
    """The same, found by the content of the model and the sentences. A cache that fails only costs time."""
    if cache is None or encoder.digest is None:
        return focus_vectors(encoder, pairs, states)
    text = repr([(use.words, use.focus) for pair in pairs for use in pair.uses])
    key = hashlib.sha256(f"{FORMAT} {encoder.digest} {text}".encode()).hexdigest()[:32]
    folder = cache / "vectors" / key
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))  # Jobs that run side by side wait for the first.
        vectors = {}
        for state in states:
            with suppress(OSError, ValueError, EOFError):
                vectors[state] = np.load(folder / f"{state}.npy").reshape(len(pairs), 2, encoder.state_widths[state])
        if missing := [state for state in states if state not in vectors]:
            fresh = focus_vectors(encoder, pairs, encoder.computed_with(missing))
            _save(folder, fresh)
            vectors |= fresh
    return {state: vectors[state] for state in states}


def _save(folder: Path, vectors: dict[str, Vectors]) -> None:
    try:
        for state, values in vectors.items():
            with atomic_file(folder / f"{state}.npy") as file:
                np.save(file, values)
    except WicexpError as error:
        log.warning(f"{error} The run goes on without keeping these vectors.")
