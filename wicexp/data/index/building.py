"""Write a corpus into an SQLite database, with a full-text index of its terms. Memory does not grow with the corpus."""

import hashlib
import json
import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from wicexp.data.corpus.documents import Annotation, Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.unreadable import refuse_files
from wicexp.data.index.terms import printable, sentences_in, term_spans, terms_in, tidy
from wicexp.errors import WicexpError

FORMAT = 1
"""The version of an index. An index of another version is built again."""

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT);
    -- The sentences of a document have consecutive ids. `file` counts the corpus's files from 0.
    CREATE TABLE documents (
        id INTEGER PRIMARY KEY, file INTEGER, name TEXT, metadata TEXT, first_sentence INTEGER, words INTEGER
    );
    CREATE TABLE sentences (id INTEGER PRIMARY KEY, text TEXT);
    -- This narrow table lets a sample be drawn without reading any text.
    CREATE TABLE hashes (sentence INTEGER PRIMARY KEY, hash INTEGER);
    CREATE TABLE annotations (
        sentence INTEGER, position INTEGER, term TEXT, lemma TEXT, part_of_speech TEXT, PRIMARY KEY (sentence, position)
    ) WITHOUT ROWID;
    CREATE VIRTUAL TABLE full_text USING fts5(terms, content='', columnsize=0, tokenize="ascii tokenchars ''''");
    CREATE VIRTUAL TABLE instances USING fts5vocab(full_text, instance);
    CREATE VIRTUAL TABLE vocabulary USING fts5vocab(full_text, row);
    CREATE TABLE terms (term TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
    -- This table is filled when a word of a language is first looked for.
    CREATE TABLE lemmas (language TEXT, lemma TEXT, term TEXT, PRIMARY KEY (language, lemma, term)) WITHOUT ROWID;
"""
ANNOTATED = "annotated"
"""What stands for the language in the table `lemmas`, where a lemma comes from the corpus itself."""


def documents_in_files(files: Sequence[Path], notes: Notes) -> Iterator[tuple[int, Document]]:
    """Yield each document with the number of its file. At the end, refuse all the files that could not be read."""
    complaints: list[str] = []
    # disable=None hides the progress bar if stderr is not a TTY.
    for number, path in enumerate(tqdm(files, desc="Indexing", unit="file", leave=False, disable=None)):
        try:
            for document in read_documents(path, notes, keeps_rows_apart=True):
                if not complaints:
                    yield number, document
        except WicexpError as error:
            complaints.append(str(error))
    refuse_files(complaints)


def build_index(database: sqlite3.Connection, documents: Iterable[tuple[int, Document]], notes: Notes) -> None:
    """Fill an empty database. Each document comes with the number of its file."""
    database.executescript(_SCHEMA)
    writer = _IndexWriter(database)
    for file_number, document in documents:
        writer.add(file_number, document, notes)
    database.execute("INSERT INTO terms SELECT term, cnt FROM vocabulary")
    database.execute("INSERT INTO lemmas SELECT DISTINCT ?, lemma, term FROM annotations", [ANNOTATED])
    database.execute("INSERT INTO properties VALUES ('notes', ?)", [json.dumps(notes.lines())])
    database.commit()


class _IndexWriter:
    """Adds one document after another."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._sentence_count = 0
        self._document_count = 0
        self._last_document: tuple[int, str] | None = None

    def add(self, file_number: int, document: Document, notes: Notes) -> None:
        """Add a document, or a further section of the last one."""
        prose = document.prose(notes)
        text = printable(prose) if document.annotations else tidy(prose)
        first_sentence = self._sentence_count
        sentence_rows = []
        hash_rows = []
        term_rows = []
        word_count = 0
        for offset, sentence in sentences_in(text):
            terms = terms_in(sentence)
            if not terms:
                continue
            joined_terms = " ".join(terms)
            sentence_rows.append((self._sentence_count, sentence))
            hash_rows.append((self._sentence_count, _hash_of(joined_terms)))
            term_rows.append((self._sentence_count, joined_terms))
            if document.annotations:
                self._add_annotations(sentence, offset, terms, document.annotations)
            self._sentence_count += 1
            word_count += len(terms)
        if not word_count:
            return
        self._database.executemany("INSERT INTO sentences VALUES (?, ?)", sentence_rows)
        self._database.executemany("INSERT INTO hashes VALUES (?, ?)", hash_rows)
        self._database.executemany("INSERT INTO full_text (rowid, terms) VALUES (?, ?)", term_rows)
        self._record_document(file_number, document, first_sentence, word_count)

    def _record_document(self, file_number: int, document: Document, first_sentence: int, word_count: int) -> None:
        if (file_number, document.name) == self._last_document:
            self._database.execute(
                "UPDATE documents SET words = words + ? WHERE id = ?", [word_count, self._document_count - 1]
            )
            return
        metadata = {printable(name): printable(value) for name, value in document.metadata.items()}
        self._database.execute(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?)",
            [
                self._document_count,
                file_number,
                printable(document.name),
                json.dumps(metadata, ensure_ascii=False),
                first_sentence,
                word_count,
            ],
        )
        self._document_count += 1
        self._last_document = (file_number, document.name)

    def _add_annotations(self, sentence: str, offset: int, terms: list[str], annotations: Sequence[Annotation]) -> None:
        """Give each term the lemma and the part of speech of the annotated token that starts where it does."""
        rows = []
        for position, (start, _) in enumerate(term_spans(sentence)):
            annotation = annotations[bisect_right(annotations, offset + start, key=lambda item: item.start) - 1]
            if annotation.start <= offset + start < annotation.end:
                # Of a token with several terms, such as "bank-note", no single term has the token's lemma.
                lemma_terms = terms_in(annotation.lemma)
                lemma = lemma_terms[0] if len(lemma_terms) == 1 and annotation.start == offset + start else ""
                rows.append((self._sentence_count, position, terms[position], lemma, annotation.part_of_speech))
        self._database.executemany("INSERT INTO annotations VALUES (?, ?, ?, ?, ?)", rows)


def _hash_of(joined_terms: str) -> int:
    """Return a number that two sentences share if they differ at most in case and punctuation."""
    return int.from_bytes(hashlib.blake2s(joined_terms.encode(), digest_size=8).digest(), signed=True)
