"""Documents from a file of any corpus format. The format is told from the content, not from the name."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from wicexp.corpus import wikitext
from wicexp.corpus.notes import Notes
from wicexp.corpus.plain import BLOCK, LONGEST_DOCUMENT, blocks, plain_documents
from wicexp.errors import WicexpError
from wicexp.io import streams

_MEDIAWIKI = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<mediawiki\b", re.S)
_EXTRACTED = re.compile(r"\s*<doc\b[^\n]*>")
_JSON_LINES = re.compile(r'\s*\{\s*"')
_SHORT_ROW = 300


class Document(NamedTuple):
    """Text as a file holds it. Cleaning is left to `prose`, so that it can run in another process."""

    text: str
    kind: str = "plain"

    def prose(self, notes: Notes) -> str:
        """The document's text, one paragraph a line."""
        if self.kind == "plain":
            return self.text
        return wikitext.tidy(wikitext.strip_markup(self.text, notes) if self.kind == "markup" else self.text, notes)


def read_documents(path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None = None) -> Iterator[Document]:
    for document in _documents(path, notes, on_open):
        if len(document.text) > LONGEST_DOCUMENT:
            yield from (Document(block, document.kind) for block in blocks([document.text], path))
        else:
            yield document


def _documents(path: Path, notes: Notes, on_open: Callable[[BinaryIO], None] | None) -> Iterator[Document]:
    with streams.open_bytes(path, on_open) as file:
        head = file.peek(4096)[:4096]
        if head.startswith(b"PAR1"):
            yield from _rows(_parquet_rows(file, path), path, notes)
            return
        encoding = streams.encoding_of(head)
        if encoding is None:
            notes.add_file("files skipped as not text", path)
            return
        start = head.decode(encoding, "ignore")
        if _MEDIAWIKI.match(start):
            yield from _mediawiki(file, path, notes)
            return
        text = streams.as_text(file, encoding)
        if _EXTRACTED.match(start):
            yield from _extracted(_mended(text, path, notes), path)
        elif _JSON_LINES.match(start):
            yield from _rows(_json_rows(_mended(text, path, notes), path), path, notes)
        else:
            pieces = _mended(iter(lambda: text.read(BLOCK), ""), path, notes)
            yield from map(Document, plain_documents(pieces, path, notes))


def _mended(pieces: Iterable[str], path: Path, notes: Notes) -> Iterator[str]:
    noted = False
    for piece in pieces:
        decoded = streams.decode_stray_bytes(piece)
        if decoded is not piece and not noted:
            notes.add_file("files read as Windows-1252", path)
            noted = True
        yield decoded


def _mediawiki(file: BinaryIO, path: Path, notes: Notes) -> Iterator[Document]:
    namespaces: set[str | None] = set()
    try:
        events = ElementTree.iterparse(file, events=("start", "end"))
        _, root = next(events)
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "namespace":
                namespaces.add(element.text)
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
                    yield Document(markup, "markup")
                root.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error


def _extracted(lines: Iterable[str], path: Path) -> Iterator[Document]:
    body: list[str] | None = None
    for line in lines:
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


def _json_rows(lines: Iterable[str], path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line.lstrip("\ufeff"), strict=False)
        except ValueError as error:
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
