"""Read documents from a corpus file. Tables are recognised by file extension, and other formats by content."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO, Literal, NamedTuple
from xml.etree import ElementTree

from wicexp.components.extras import require_extra
from wicexp.data.corpus import wiki_prose, wikitext
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.plain_text import LONGEST_DOCUMENT, plain_documents, split_into_sections
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.cells import lines
from wicexp.io.rows import read_text_cells

CLEANING = 2
"""The latest version of the cleaning rules.

Version 1 kept picture options and categories in other languages, sentences in which an extractor left a gap, and the
separators of tables.
"""
LONGEST_ROW = 100_000_000
"""The most characters that a line of JSON or of extracted text may have."""

_PARQUET_MAGIC = b"PAR1"
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
_MEDIAWIKI_START = re.compile(r"\s*+(?:<\?xml[^>]*>\s*+)?(?><!--.*?-->\s*)*+<mediawiki\b", re.S)
_WIKIEXTRACTOR_START = re.compile(r"\s*<doc\b[^\n]*>")
_JSON_LINES_START = re.compile(r'\s*\{\s*"')
_DUMP_INDEX_START = re.compile(r"(?:\d{3,}:\d+:\S[^\n]*\n){3}")

_ARTICLE_NAMESPACE = "0"
_MEDIA_FILE_AND_CATEGORY_NAMESPACES = ("-2", "6", "14")
_REDIRECT = "#REDIRECT"
_ROWS_INSPECTED = 100
_SHORTEST_DOCUMENT_ROW = 300
"""Rows whose median length in characters is below this are taken for sentences."""

_Record = dict[str, Any]
"""A row of JSON Lines or of Parquet. The field "text" is a string or None."""


class Document(NamedTuple):
    """The raw text of a document. `prose` cleans it later, so that cleaning can run in a worker process."""

    text: str
    kind: Literal["plain", "markup", "article"] = "plain"
    """Plain text, a wiki page in MediaWiki's markup, or the article that an extractor made of such a page."""
    unread_namespaces: tuple[str, ...] = ()
    """The wiki's local names for the File and Category namespaces, in lower case. Links to these are dropped."""
    cleaning: int = CLEANING

    def prose(self, notes: Notes) -> str:
        """Return the document's running text, one paragraph a line, and count in `notes` what is left out."""
        if self.kind == "plain":
            return self.text
        text = self.text
        if self.kind == "markup":
            text = wikitext.strip_markup(text, notes, self.unread_namespaces, self.cleaning)
        elif self.cleaning > 1:
            text = wiki_prose.mark_holes(text)
        return wiki_prose.tidy(text, notes, self.cleaning)


def read_documents(
    path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None = None, cleaning: int = CLEANING
) -> Iterator[Document]:
    """Yield a file's documents, splitting any that is too long.

    `on_open` is called with the raw file object, whose `tell()` gives the progress in bytes on disk.
    """
    for document in _read_any_format(path, notes, on_open, cleaning):
        texts: Iterable[str] = [document.text]
        if len(document.text) > LONGEST_DOCUMENT:
            texts = split_into_sections(texts, path)
        for text in texts:
            yield document._replace(text=text, cleaning=cleaning)


def _read_any_format(
    path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None, cleaning: int
) -> Iterator[Document]:
    """Yield the documents of a Parquet file, a table or a text file."""
    is_table = any(suffix.lower() in _TABLE_SUFFIXES for suffix in path.suffixes)
    with streams.open_bytes(path, on_open) as file:
        if file.peek(len(_PARQUET_MAGIC)).startswith(_PARQUET_MAGIC):
            yield from _documents_of_records(_parquet_records(file, path), path, notes)
        elif is_table and cleaning > 1:
            yield from map(Document, read_text_cells(path))
        else:
            yield from _read_text_format(file, path, notes, cleaning)


def _read_text_format(file: BinaryIO, path: Path, notes: Notes, cleaning: int) -> Iterator[Document]:
    """Decode a text file, detect its format from the first fragment, and yield its documents."""

    def record_encoding(name: str) -> None:
        notes.add_file(f"files read as {name}", path)

    fragments = streams.decoded(file, path, errors="replace", on_legacy=record_encoding)
    try:
        start = next(fragments, "")
    except streams.NotText:
        notes.add_file("files skipped as not text", path)
        return
    fragments = _count_undecoded(chain([start], fragments), notes)
    if _MEDIAWIKI_START.match(start):
        yield from _read_mediawiki(fragments, path, notes)
    elif _WIKIEXTRACTOR_START.match(start):
        yield from _read_wikiextractor(lines(fragments, path, longest=LONGEST_ROW), path)
    elif _JSON_LINES_START.match(start):
        records = _json_records(lines(fragments, path, longest=LONGEST_ROW), path)
        yield from _documents_of_records(records, path, notes)
    elif cleaning > 1 and _DUMP_INDEX_START.match(start):
        notes.add_file("files skipped as the index of a dump", path)
    else:
        yield from map(Document, plain_documents(fragments, path, notes))


def _count_undecoded(fragments: Iterable[str], notes: Notes) -> Iterator[str]:
    """Pass the fragments through, and count their replacement characters in `notes`."""
    for fragment in fragments:
        notes.add("characters that could not be decoded", fragment.count("\N{REPLACEMENT CHARACTER}"))
        yield fragment


def _read_mediawiki(fragments: Iterable[str], path: Path, notes: Notes) -> Iterator[Document]:
    """Stream the articles of a MediaWiki XML dump."""
    namespace_keys: dict[str, str] = {}
    try:
        events = _xml_events(fragments)
        _, root = next(events)
        for event, element in events:
            if event != "end":
                continue
            # Drop the XML namespace, as in {http://.../export-0.10/}page.
            tag = element.tag.rpartition("}")[2]
            if tag == "namespace" and element.text:
                namespace_keys[element.text] = element.get("key")
            elif tag == "page":
                article = _article_of(element, namespace_keys, notes)
                if article:
                    yield article
                # Free the parsed pages, so that the dump does not pile up in memory.
                root.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error


def _xml_events(fragments: Iterable[str]) -> Iterator[Any]:
    """Yield ("start", element) and ("end", element). The standard library's types allow for other events too."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    for fragment in fragments:
        parser.feed(fragment)
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()


def _article_of(page: ElementTree.Element, namespace_keys: dict[str, str], notes: Notes) -> Document | None:
    """Return a page's last revision, or None if the page is a redirect or is not an article."""
    if not _is_in_article_namespace(page, namespace_keys):
        notes.add("pages skipped as not articles")
        return None
    # "{*}" matches any XML namespace, and so any version of the schema.
    revisions = page.findall("{*}revision/{*}text")
    markup = (revisions[-1].text or "") if revisions else ""
    has_redirect_tag = page.find("{*}redirect") is not None
    if has_redirect_tag or markup.lstrip()[: len(_REDIRECT)].upper() == _REDIRECT:
        notes.add("redirects skipped")
        return None
    unread = tuple(name.lower() for name, key in namespace_keys.items() if key in _MEDIA_FILE_AND_CATEGORY_NAMESPACES)
    return Document(markup, kind="markup", unread_namespaces=unread)


def _is_in_article_namespace(page: ElementTree.Element, namespace_keys: dict[str, str]) -> bool:
    namespace = page.findtext("{*}ns")
    if namespace is not None:
        return namespace == _ARTICLE_NAMESPACE
    # Schemas before 0.6 have no <ns>, and mark the namespace in the title alone.
    prefix, colon, _ = page.findtext("{*}title", "").partition(":")
    return not (colon and prefix in namespace_keys)


def _read_wikiextractor(text_lines: Iterable[str], path: Path) -> Iterator[Document]:
    """Yield the articles between WikiExtractor's <doc> and </doc> lines, without their titles."""
    body: list[str] | None = None  # None between two documents.
    for line in text_lines:
        if body is None:
            if _WIKIEXTRACTOR_START.match(line):
                body = []
            elif line.strip():
                raise WicexpError(f"{path} has text outside <doc> ... </doc>: {line.strip()[:60]!r}.")
        elif line.startswith("</doc>"):
            starts_with_title = len(body) < 2 or body[1].isspace()
            paragraphs = body[1:] if starts_with_title else body
            yield Document("".join(paragraphs), kind="article")
            body = None
        else:
            body.append(line)
    if body is not None:
        raise WicexpError(f"{path} is cut short: its last <doc> has no </doc>. Extract it again, or remove it.")


def _json_records(text_lines: Iterable[str], path: Path) -> Iterator[_Record]:
    """Parse JSON Lines, in which each object must have the field "text"."""
    for number, line in enumerate(text_lines, 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line.lstrip("\N{BYTE ORDER MARK}"), strict=False)
        except (ValueError, RecursionError) as error:
            raise WicexpError(f"{path}, line {number}: not a whole JSON object. Give one object a line.") from error
        has_text = isinstance(record, dict) and "text" in record and isinstance(record["text"], str | None)
        if not has_text:
            fields = ", ".join(record) if isinstance(record, dict) else "none"
            raise WicexpError(f'{path}, line {number}: no string under "text". Its fields are: {fields}.')
        yield record


def _parquet_records(file: BinaryIO, path: Path) -> Iterator[_Record]:
    """Stream the rows of a Parquet file, with the column "text" and any columns "title" and "url"."""
    require_extra("parquet", f"{path} is Parquet, which")
    import pyarrow
    from pyarrow import parquet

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


def _documents_of_records(records: Iterator[_Record], path: Path, notes: Notes) -> Iterator[Document]:
    """Read records as Wikipedia articles, as other documents, or (as in BookCorpus) as the sentences of one text."""
    first_records = list(islice(records, _ROWS_INSPECTED))
    if not first_records:
        return
    records = chain(first_records, records)
    are_articles = "title" in first_records[0] and "url" in first_records[0]
    if are_articles:
        for record in records:
            title_line = f"{record.get('title')}\n"
            yield Document(_text_of(record).removeprefix(title_line), kind="article")
    elif median(len(_text_of(record)) for record in first_records) < _SHORTEST_DOCUMENT_ROW:
        sentences = (f"{_text_of(record)}\n" for record in records)
        yield from map(Document, split_into_sections(sentences, path))
    else:
        for record in records:
            yield from map(Document, plain_documents([_text_of(record)], path, notes))


def _text_of(record: _Record) -> str:
    return record["text"] or ""
