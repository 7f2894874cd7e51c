"""The index of one corpus: open it from the cache or build it, and look up terms, sentences and documents."""

import json
import logging
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from wicexp.data.corpus.cache_keys import json_digest
from wicexp.data.corpus.documents import CLEANING, Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.sources import CorpusSource, source_at
from wicexp.data.corpus.unreadable import refuse_unreadable_names
from wicexp.data.index.building import ANNOTATED, FORMAT, build_index, documents_in_files
from wicexp.data.index.word_forms import possible_lemmas
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

INSTANCE = np.dtype([("sentence", np.int64), ("position", np.int64), ("hash", np.int64), ("part_of_speech", "S5")])
"""One occurrence of a term: its sentence, its position among that sentence's terms, the sentence's hash, and the part
of speech, which is empty unless the corpus is annotated."""
_SECONDS_TO_WAIT_FOR_A_WRITER = 600
_BYTES_WORTH_A_MESSAGE = 1_000_000


class DocumentEntry(NamedTuple):
    """What the index knows about a document. `file` is empty for a corpus that was given in memory."""

    file: str
    name: str
    metadata: dict[str, str]


class CorpusIndex:
    """A corpus in an SQLite database.

    Attributes:
        name: The corpus as the user named it.
        files: The paths of its files.
        first_sentences: The id of each document's first sentence.
        document_words: The number of words in each document.
    """

    def __init__(self, database: sqlite3.Connection, name: str, files: Sequence[Path]) -> None:
        self._database = database
        weakref.finalize(self, database.close)
        self.name = name
        self.files = files
        rows = self._rows("SELECT first_sentence, words FROM documents ORDER BY id")
        self.first_sentences, self.document_words = np.fromiter(rows, np.dtype((np.int64, 2))).T
        if not len(self.first_sentences):
            skipped = "".join(f"; {line}" for line in self.notes)
            raise WicexpError(f"The corpus at {name} is empty: it holds no words{skipped}.")

    @classmethod
    def of_files(cls, location: str, cache: Path, metadata: Path | None = None) -> "CorpusIndex":
        """Open the index of a file, a folder or a glob. It is built if it is missing, or if any file has changed.

        The table `metadata` may lie among the files, and is no part of the corpus.
        """
        source = source_at("text", location)
        if metadata:
            source.files = [file for file in source.files if os.path.realpath(file) != os.path.realpath(metadata)]
        refuse_unreadable_names(source.files)
        path = cache / "indexes" / f"{json_digest(os.path.realpath(user_path(location)))}.sqlite"
        signature = _signature(source.files)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if _stored_signature(path) != signature:
                    _build_file(source, path, signature)
                database = _connect(path)
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise WicexpError(
                f"The index of {location} cannot be written in {path.parent}: {cause}. "
                "Set WICEXP_CACHE to another folder."
            ) from error
        return cls(database, location, source.files)

    @classmethod
    def of_documents(cls, documents: Iterable[Document], name: str) -> "CorpusIndex":
        """Index documents that are in memory. Nothing is kept in the cache."""
        database = _connect(":memory:")
        build_index(database, ((0, document) for document in documents), Notes())
        return cls(database, name, files=[])

    @property
    def notes(self) -> list[str]:
        """What was left out or changed while the corpus was read."""
        ((stored,),) = self._rows("SELECT value FROM properties WHERE name = 'notes'")
        return json.loads(stored)

    @cached_property
    def sentence_count(self) -> int:
        """The number of sentences, whose ids count from 0."""
        ((last_id,),) = self._rows("SELECT max(sentence) FROM hashes")
        return last_id + 1

    def documents(self) -> Iterator[DocumentEntry]:
        """Yield every document, in the order of their ids."""
        for row in self._rows("SELECT file, name, metadata FROM documents ORDER BY id"):
            yield self._entry(*row)

    def document(self, document_id: int) -> DocumentEntry:
        """Return one document."""
        (row,) = self._rows("SELECT file, name, metadata FROM documents WHERE id = ?", document_id)
        return self._entry(*row)

    def documents_of(self, sentence_ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the id of each sentence's document."""
        return np.searchsorted(self.first_sentences, sentence_ids, side="right") - 1

    def sentence(self, sentence_id: int) -> str:
        """Return a sentence's text."""
        ((text,),) = self._rows("SELECT text FROM sentences WHERE id = ?", sentence_id)
        return text

    def spread_sentences(self, most: int) -> list[str]:
        """Return sentences that are evenly spaced through the corpus."""
        stride = self.sentence_count // most + 1
        return [self.sentence(sentence_id) for sentence_id in range(0, self.sentence_count, stride)]

    def sentence_hashes(self) -> NDArray[np.int64]:
        """Return the hash of every sentence, in the order of their ids."""
        return np.fromiter((value for (value,) in self._rows("SELECT hash FROM hashes ORDER BY sentence")), np.int64)

    def term_count(self, term: str) -> int:
        """Return how often a term occurs."""
        return sum(count for (count,) in self._rows("SELECT count FROM terms WHERE term = ?", term))

    def commonest_terms(self, most: int) -> list[tuple[str, int]]:
        """Return the commonest terms with their counts."""
        return list(self._rows("SELECT term, count FROM terms ORDER BY count DESC, term LIMIT ?", most))

    def terms_with_lemma(self, lemma: str, language: str) -> set[str]:
        """Return the terms that the lemmatiser of this language, or the corpus's own annotation, gives this lemma."""
        self._lemmatise_terms(language)
        query = "SELECT term FROM lemmas WHERE language IN (?, ?) AND lemma = ?"
        return {term for (term,) in self._rows(query, language, ANNOTATED, lemma)}

    def instances(self, term: str, lemmas: Iterable[str] | None = None) -> NDArray[np.void]:
        """Return every `INSTANCE` of a term. With `lemmas`, leave out those that are annotated with another lemma."""
        query = """
            SELECT instances.doc, instances.offset, hashes.hash, coalesce(annotations.part_of_speech, '')
            FROM instances
            CROSS JOIN hashes ON hashes.sentence = instances.doc
            LEFT JOIN annotations ON annotations.sentence = instances.doc AND annotations.position = instances.offset
            WHERE instances.term = ?1
            AND (?2 IS NULL OR coalesce(annotations.lemma, '') = '' OR instr(?2, ' ' || annotations.lemma || ' '))
        """
        allowed_lemmas = None if lemmas is None else f" {' '.join(lemmas)} "
        return np.fromiter(self._rows(query, term, allowed_lemmas), INSTANCE)

    def _lemmatise_terms(self, language: str) -> None:
        """Store the lemmas of all terms, unless that has been done for this language."""
        marker = f"lemmas in {language}"
        if list(self._rows("SELECT 1 FROM properties WHERE name = ?", marker)):
            return
        terms = (term for (term,) in self._rows("SELECT term FROM terms"))
        rows = ((language, lemma, term) for term in terms for lemma in possible_lemmas(term, language) - {term})
        try:
            with self._database:
                self._database.executemany("INSERT OR IGNORE INTO lemmas VALUES (?, ?, ?)", rows)
                self._database.execute("INSERT OR IGNORE INTO properties VALUES (?, '')", [marker])
        except sqlite3.OperationalError as error:
            raise WicexpError(f"The index of {self.name} in the cache cannot be written: {error}.") from error

    def _entry(self, file_number: int, name: str, metadata: str) -> DocumentEntry:
        file = str(self.files[file_number]) if self.files else ""
        return DocumentEntry(file, name, json.loads(metadata))

    def _rows(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(query, values)


def _connect(path: Path | str) -> sqlite3.Connection:
    # The garbage collector may close the connection from another thread.
    return sqlite3.connect(path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER, check_same_thread=False)


def _signature(files: Sequence[Path]) -> str:
    """Hash all that an index depends on. Unlike the time of modification, the time of change cannot be set back."""
    statuses = [(os.path.realpath(file), file.stat()) for file in files]
    identities = [(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in statuses]
    return json_digest([FORMAT, CLEANING, identities])


def _stored_signature(path: Path) -> str | None:
    """Return the signature of the index at `path`, or None if there is no index or it is damaged."""
    if not path.exists():
        return None
    try:
        with closing(_connect(path)) as database:
            row = database.execute("SELECT value FROM properties WHERE name = 'signature'").fetchone()
    except sqlite3.DatabaseError:
        return None
    return row[0] if row else None


def _build_file(source: CorpusSource, path: Path, signature: str) -> None:
    """Build an index under another name, and then put it in the place of any earlier one."""
    if sum(file.stat().st_size for file in source.files) > _BYTES_WORTH_A_MESSAGE:
        log.info(f"Indexing {source.location}. Later commands use this index until a file changes.")
    draft = path.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    try:
        with closing(_connect(draft)) as database:
            notes = Notes()
            build_index(database, documents_in_files(source.files, notes), notes)
            with database:
                database.execute("INSERT INTO properties VALUES ('signature', ?)", [signature])
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
