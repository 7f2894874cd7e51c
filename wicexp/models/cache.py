"""Arrays that an encoder gave, kept under the content of the model and of the text."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from filelock import FileLock

from wicexp.data.text.uses import Use, sentence_key
from wicexp.errors import WicexpError
from wicexp.io.files import is_sealed, sealed_file
from wicexp.models.encoder import Encoder, Vectors

log = logging.getLogger(__name__)

FORMAT = 3
"""Part of every key. Raise it with any change to the vectors that the same model gives."""


def uses_digest(uses: Iterable[Use]) -> str:
    digest = hashlib.sha256()
    for words, alike in groupby(uses, key=lambda use: sentence_key(use.words)):
        digest.update(ascii((words, [use.focus for use in alike])).encode())
    return digest.hexdigest()


def cached_arrays(
    encoder: Encoder,
    content: str,
    names: Sequence[str],
    make: Callable[[list[str]], dict[str, Vectors]],
    cache: Path | None,
) -> dict[str, Vectors]:
    """What `make` gives for the names that the cache lacks. A cache that fails only costs time."""
    if cache is None or encoder.digest is None:
        return make(list(names))
    folder = cache / "vectors" / hashlib.sha256(f"{FORMAT} {encoder.digest} {content}".encode()).hexdigest()[:32]
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))  # Jobs that run side by side wait for the first.
        arrays = {name: np.load(path) for name in names if is_sealed(path := folder / f"{name}.npy")}
        if missing := [name for name in names if name not in arrays]:
            _save(folder, fresh := make(missing))
            arrays |= fresh
    return {name: arrays[name] for name in names}


def _save(folder: Path, vectors: dict[str, Vectors]) -> None:
    try:
        for state, values in vectors.items():
            with sealed_file(folder / f"{state}.npy") as file:
                np.save(file, values)
    except WicexpError as error:
        log.warning(f"{error} The run goes on without keeping these vectors.")
