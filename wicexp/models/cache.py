"""A disk cache of an encoder's vectors, keyed by hashes of the model and of the text."""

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
"""The version that is hashed into every cache key. Increase it when a code change alters a model's vectors."""
_KEY_LENGTH = 32


def uses_digest(uses: Iterable[Use]) -> str:
    """Hash the sentences of some uses and the positions of their target words, in order."""
    digest = hashlib.sha256()
    for key, uses_of_sentence in groupby(uses, key=lambda use: sentence_key(use.words)):
        target_indices = [use.focus for use in uses_of_sentence]
        digest.update(ascii((key, target_indices)).encode())
    return digest.hexdigest()


def cached_arrays(
    encoder: Encoder,
    content: str,
    names: Sequence[str],
    compute: Callable[[list[str]], dict[str, Vectors]],
    cache: Path | None,
) -> dict[str, Vectors]:
    """Return an array for each name. `compute` is called with the names that are not in the cache.

    `content` is a digest of the text. If the cache cannot be read or written, the arrays are simply computed.
    """
    if cache is None or encoder.digest is None:
        return compute(list(names))
    key = hashlib.sha256(f"{FORMAT} {encoder.digest} {content}".encode()).hexdigest()[:_KEY_LENGTH]
    folder = cache / "vectors" / key
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # Parallel jobs wait here while the first job computes the arrays.
            stack.enter_context(FileLock(folder / ".lock"))
        arrays = _read_arrays(folder, names)
        missing = [name for name in names if name not in arrays]
        if missing:
            computed = compute(missing)
            _write_arrays(folder, computed)
            arrays |= computed
    return {name: arrays[name] for name in names}


def _read_arrays(folder: Path, names: Sequence[str]) -> dict[str, Vectors]:
    """Load the named arrays whose files exist and are undamaged."""
    paths = {name: folder / f"{name}.npy" for name in names}
    return {name: np.load(path) for name, path in paths.items() if is_sealed(path)}


def _write_arrays(folder: Path, arrays: dict[str, Vectors]) -> None:
    try:
        for name, array in arrays.items():
            with sealed_file(folder / f"{name}.npy") as file:
                np.save(file, array)
    except WicexpError as error:
        log.warning(f"{error} The run continues without keeping these vectors.")
