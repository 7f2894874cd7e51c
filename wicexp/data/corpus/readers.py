"""Read documents from a corpus file. Tables are recognised by file extension, and other formats by content."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from wicexp.data.corpus import annotated, markup, records, tables, wiki_files
from wicexp.data.corpus.documents import CLEANING, LONGEST_ROW, Document
from wicexp.data.corpus.notes import NOT_TEXT, UNDECODED, Notes
from wicexp.data.corpus.plain_text import LONGEST_DOCUMENT, plain_documents, split_into_sections
from wicexp.data.corpus.unreadable import format_complaint
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.cells import lines

_HTML_SUFFIXES = {".html", ".htm", ".xhtml"}


def read_documents(
    path: Path,
    notes: Notes,
    on_open: Callable[[BinaryIO], None] | None = None,
    cleaning: int = CLEANING,
    *,
    keeps_rows_apart: bool = False,
) -> Iterator[Document]:
    """Yield a file's documents, splitting any that is too long.

    `on_open` is called with the raw file object, whose `tell()` gives the progress in bytes on disk. Short rows of JSON
    or Parquet are joined into a running text for training, unless `keeps_rows_apart` is set.
    """
    reader = _FileReader(path, notes, cleaning, keeps_rows_apart)
    with streams.open_bytes(path, on_open) as file:
        is_parquet = file.peek(len(records.PARQUET_MAGIC)).startswith(records.PARQUET_MAGIC)
        documents = reader.read_records(records.parquet_records(file, path)) if is_parquet else reader.read(file)
        for document in documents:
            texts: Iterable[str] = [document.text]
            if len(document.text) > LONGEST_DOCUMENT and not document.annotations:
                texts = split_into_sections(texts, path)
            for text in texts:
                yield replace(document, text=text, cleaning=cleaning)


@dataclass
class _FileReader:
    """Picks the reader for one file."""

    path: Path
    notes: Notes
    cleaning: int
    keeps_rows_apart: bool

    def read(self, file: BinaryIO) -> Iterator[Document]:
        """Yield the documents of a table or a text file."""
        is_table = self._has_suffix(tables.TABLE_SUFFIXES)
        if is_table and self.cleaning > 2:
            return tables.read_table_documents(self.path)
        if is_table and self.cleaning == 2:
            return map(Document, tables.read_text_cells(self.path))

        fragments = streams.decoded(file, self.path, errors="replace", on_legacy=self._note_encoding)
        try:
            start = next(fragments, "")
        except streams.NotText:
            self._refuse_unread_format(start="")
            if self.cleaning > 2 and self._has_suffix({".txt"}):
                raise
            self.notes.add_file(NOT_TEXT, self.path)
            return iter(())
        return self._read_text(self._count_undecoded(chain([start], fragments)), start)

    def read_records(self, rows: Iterator[records.Record]) -> Iterator[Document]:
        """Yield the documents in the rows of JSON or Parquet."""
        return records.documents_of_records(
            rows, self.path, self.notes, self.cleaning, keeps_rows_apart=self.keeps_rows_apart
        )

    def _read_text(self, fragments: Iterator[str], start: str) -> Iterator[Document]:
        """Detect the format from the text's first fragment, `start`."""
        path = self.path
        text_lines = lines(fragments, path, longest=LONGEST_ROW)
        if wiki_files.MEDIAWIKI_START.match(start):
            return wiki_files.read_mediawiki(fragments, path, self.notes)
        if records.JSON_LINES_START.match(start):
            return self.read_records(records.json_line_records(text_lines, path))
        if self.cleaning > 2:
            if markup.TEI_START.match(start):
                return markup.read_tei(fragments, path)
            if markup.HTML_START.match(start) or self._has_suffix(_HTML_SUFFIXES):
                return markup.read_html(fragments)
            if records.JSON_LIST_START.match(start):
                return self.read_records(records.json_list_records(fragments, path))
            if annotated.CONLLU_START.match(start):
                return annotated.read_conllu(text_lines, path)
            if annotated.is_vertical(start):
                return annotated.read_vertical(text_lines, start)
            if annotated.is_tagged_text(start):
                return annotated.read_tagged_text(text_lines)
        if wiki_files.WIKIEXTRACTOR_START.match(start):
            return wiki_files.read_wikiextractor(text_lines, path)
        if self.cleaning > 1 and wiki_files.DUMP_INDEX_START.match(start):
            self.notes.add_file("files skipped as the index of a dump", path)
            return iter(())
        self._refuse_unread_format(start)
        return map(Document, plain_documents(fragments, path, self.notes, self.cleaning))

    def _refuse_unread_format(self, start: str) -> None:
        complaint = format_complaint(self.path, start)
        if complaint and self.cleaning > 2:
            raise WicexpError(complaint)

    def _has_suffix(self, suffixes: set[str]) -> bool:
        return any(suffix.lower() in suffixes for suffix in self.path.suffixes)

    def _note_encoding(self, name: str) -> None:
        self.notes.add_file(f"files read as {name}", self.path)

    def _count_undecoded(self, fragments: Iterable[str]) -> Iterator[str]:
        """Pass the fragments through, and count their replacement characters in the notes."""
        for fragment in fragments:
            self.notes.add(UNDECODED, fragment.count("\N{REPLACEMENT CHARACTER}"))
            yield fragment
