"""Documents from a file of any corpus format. The format is told from the content, and only a table's by its name."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from wicexp.data.corpus import wikitext
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.plain import LONGEST_DOCUMENT, blocks, plain_documents
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.cells import lines
from wicexp.io.rows import read_text_cells

CLEANING = 2
"""Version 1 kept other languages' picture options and categories, sentences with holes, and a table's separators."""
LONGEST_ROW = 100_000_000
"""In characters, for a line of JSON or of extracted text."""

_MEDIAWIKI = re.compile(r"\s*+(?:<\?xml[^>]*>\s*+)?(?><!--.*?-->\s*)*+<mediawiki\b", re.S)
_EXTRACTED = re.compile(r"\s*<doc\b[^\n]*>")
_JSON_LINES = re.compile(r'\s*\{\s*"')
_DUMP_INDEX = re.compile(r"(?:\d{3,}:\d+:\S[^\n]*\n){3}")
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
_UNREAD_NAMESPACES = ("-2", "6", "14")
"""Media, files and categories."""
_SHORT_ROW = 300


class Document(NamedTuple):
    """Text as a file holds it. Cleaning is left to `prose`, so that it can run in another process."""

    text: str
    kind: str = "plain"
    namespaces: tuple[str, ...] = ()
    """What its wiki calls files and categories."""
    cleaning: int = CLEANING

    def prose(self, notes: Notes) -> str:
        """The document's text, one paragraph a line."""
        if self.kind == "plain":
            return self.text
        if self.kind == "markup":
            text = wikitext.strip_markup(self.text, notes, self.namespaces, self.cleaning)
        else:
            text = wikitext.with_holes_marked(self.text) if self.cleaning > 1 else self.text
        return wikitext.tidy(text, notes, self.cleaning)


def read_documents(
    path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None = None, cleaning: int = CLEANING
) -> Iterator[Document]:
    for document in _documents(path, notes, on_open, cleaning):
        texts = blocks([document.text], path) if len(document.text) > LONGEST_DOCUMENT else [document.text]
        yield from (document._replace(text=text, cleaning=cleaning) for text in texts)


def _documents(
    path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None, cleaning: int
) -> Iterator[Document]:
    with streams.open_bytes(path, on_open) as file:
        if file.peek(4).startswith(b"PAR1"):
            yield from _rows(_parquet_rows(file, path), path, notes)
            return
        if cleaning > 1 and _TABLE_SUFFIXES & set(map(str.lower, path.suffixes)):
            yield from (Document(cell) for cell in read_text_cells(path))
            return
        pieces = streams.decoded(file, path, "replace", lambda name: notes.add_file(f"files read as {name}", path))
        try:
            start = next(pieces, "")
        except streams.NotText:
            notes.add_file("files skipped as not text", path)
            return
        pieces = _counting_losses(chain([start], pieces), notes)
        if _MEDIAWIKI.match(start):
            yield from _mediawiki(pieces, path, notes)
        elif _EXTRACTED.match(start):
            yield from _extracted(lines(pieces, path, LONGEST_ROW), path)
        elif _JSON_LINES.match(start):
            yield from _rows(_json_rows(lines(pieces, path, LONGEST_ROW), path), path, notes)
        elif cleaning > 1 and _DUMP_INDEX.match(start):
            notes.add_file("files skipped as the index of a dump", path)
        else:
            yield from map(Document, plain_documents(pieces, path, notes))


def _counting_losses(pieces: Iterable[str], notes: Notes) -> Iterator[str]:
    for piece in pieces:
        notes.add("characters that could not be decoded", piece.count("\ufffd"))
        yield piece


def _xml_events(pieces: Iterable[str]) -> Iterator[Any]:
    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    for piece in pieces:
        parser.feed(piece)
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()


def _mediawiki(pieces: Iterable[str], path: Path, notes: Notes) -> Iterator[Document]:
    namespaces: dict[str, str] = {}
    try:
        events = _xml_events(pieces)
        _, root = next(events)
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "namespace" and element.text:
                namespaces[element.text] = element.get("key")
            elif tag == "page":
                revisions = element.findall("{*}revision/{*}text")
                markup = (revisions[-1].text or "") if revisions else ""
                # Schemas before 0.6 have no <ns>, and mark the namespace in the title alone.
                prefix, colon, _ = element.findtext("{*}title", "").partition(":")
                if element.findtext("{*}ns", prefix if colon and prefix in namespaces else "0") != "0":
                    notes.add("pages skipped as not articles")
                elif element.find("{*}redirect") is not None or markup.lstrip()[:9].upper() == "#REDIRECT":
                    notes.add("redirects skipped")
                else:
                    unread = tuple(name.lower() for name, key in namespaces.items() if key in _UNREAD_NAMESPACES)
                    yield Document(markup, "markup", unread)
                root.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error


def _extracted(text: Iterable[str], path: Path) -> Iterator[Document]:
    body: list[str] | None = None
    for line in text:
        if line.startswith("</doc>") and body is not None:
            has_title = len(body) < 2 or body[1].isspace()
            yield Document("".join(body[has_title:]), "article")
            body = None
        elif body is not None:
            body.append(line)
        elif _EXTRACTED.match(line):
            body = []
        elif line.strip():
            raise WicexpError(f"{path} has text outside <doc> ... </doc>: {line.strip()[:60]!r}.")
    if body is not None:
        raise WicexpError(f"{path} is cut short: its last <doc> has no </doc>. Extract it again, or remove it.")


def _json_rows(text: Iterable[str], path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line.lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError) as error:
            raise WicexpError(f"{path}, line {number}: not a whole JSON object. Give one object a line.") from error
        if not isinstance(row, dict) or not isinstance(row.get("text", 0), str | None):
            found = ", ".join(row) if isinstance(row, dict) else "none"
            raise WicexpError(f'{path}, line {number}: no string under "text". Its fields are: {found}.')
        yield row


def _parquet_rows(file: BinaryIO, path: Path) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise WicexpError(f"{path} is Parquet, which needs pyarrow: pip install pyarrow") from error
    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = table.schema_arrow
        if "text" not in schema.names or "string" not in str(schema.field("text").type):
            raise WicexpError(f'{path} has no "text" column of strings. Its columns are: {", ".join(schema.names)}.')
        columns = [name for name in ("text", "title", "url") if name in schema.names]
        for batch in table.iter_batches(batch_size=256, columns=columns, use_threads=False):
            yield from batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise WicexpError(f"{path} is a damaged or cut-short Parquet file. Copy or download it again.") from error


def _rows(rows: Iterator[dict[str, Any]], path: Path, notes: Notes) -> Iterator[Document]:
    """Rows are Wikipedia articles, other documents, or (as in BookCorpus) the sentences of one running text."""
    first = list(islice(rows, 100))
    rows = chain(first, rows)
    if first and {"title", "url"} <= first[0].keys():
        for row in rows:
            yield Document((row["text"] or "").removeprefix(f"{row.get('title')}\n"), "article")
    elif first and median(len(row["text"] or "") for row in first) < _SHORT_ROW:
        yield from map(Document, blocks((f"{row['text'] or ''}\n" for row in rows), path))
    else:
        for row in rows:
            yield from map(Document, plain_documents([row["text"] or ""], path, notes))
