"""Keep the vector of each use that a corpus study or the tagger has encoded, so that no use is encoded twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from wicexp.data.text.uses import Use
from wicexp.models.cache import FORMAT, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.use_vectors import use_vectors

log = logging.getLogger(__name__)

_USES_AT_ONCE = 2000
"""The vectors are stored after this many uses, so that an interrupted command loses little."""
_SECONDS_TO_WAIT_FOR_A_WRITER = 60


class UseStore:
    """An encoder's vectors in one state, through an SQLite file in the cache. An encoder without a digest has none."""

    def __init__(self, encoder: Encoder, state: str, cache: Path | None) -> None:
        self._encoder = encoder
        self._state = state
        self._path = None
        if cache and encoder.digest is not None:
            name = hashlib.sha256(f"{FORMAT} {encoder.digest} {state}".encode()).hexdigest()[:32]
            self._path = cache / "uses" / f"{name}.sqlite"

    def vectors(self, uses: Sequence[Use]) -> Vectors:
        """Return the (uses, width) vectors, and encode only those that are not stored."""
        keys = [bytes.fromhex(uses_digest([use]))[:16] for use in uses]
        stored = self._read(keys)
        # Sentences of one length are encoded together, which is faster.
        missing = {key: use for key, use in zip(keys, uses, strict=True) if key not in stored}
        shortest_first = sorted(missing, key=lambda key: len(missing[key].words))
        for start in range(0, len(missing), _USES_AT_ONCE):
            batch_keys = shortest_first[start : start + _USES_AT_ONCE]
            encoded = use_vectors(self._encoder, [missing[key] for key in batch_keys], [self._state])[self._state]
            new_rows = {key: vector.tobytes() for key, vector in zip(batch_keys, encoded, strict=True)}
            self._write(new_rows)
            stored |= new_rows
        joined = bytearray().join(stored[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(len(keys), self._encoder.width(self._state))

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        stored: dict[bytes, bytes] = {}
        with self._dropping_the_file_on_error():
            if self._path and self._path.exists():
                with closing(self._connect(self._path)) as database:
                    for key in keys:
                        stored.update(database.execute("SELECT key, vector FROM vectors WHERE key = ?", [key]))
        return stored

    def _write(self, rows: dict[bytes, bytes]) -> None:
        with self._dropping_the_file_on_error():
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with closing(self._connect(self._path)) as database, database:
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows.items())

    @staticmethod
    def _connect(path: Path) -> sqlite3.Connection:
        database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER)
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        return database

    @contextmanager
    def _dropping_the_file_on_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            log.warning(f"The vectors are not kept, since {self._path} cannot be used ({error}). You may delete it.")
            self._path = None
