"""Read documents from records with a field `text`: JSON Lines, a list in JSON, or Parquet."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO

from wicexp.components.extras import require_extra
from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.plain_text import plain_documents, split_into_sections
from wicexp.errors import WicexpError
from wicexp.io.cells import as_cell, json_items

PARQUET_MAGIC = b"PAR1"
JSON_LINES_START = re.compile(r'\s*\{\s*"')
JSON_LIST_START = re.compile(r'\s*\[\s*(?:\{\s*"|"(?:[^"\\]|\\.)*"\s*[,\]])')
_ROWS_INSPECTED = 100
_SHORTEST_DOCUMENT_ROW = 300
"""Rows whose median length in characters is below this are taken for sentences."""

Record = dict[str, Any]
"""One object or row. The field "text" is a string or None."""


def json_line_records(text_lines: Iterable[str], path: Path) -> Iterator[Record]:
    """Parse JSON Lines, in which each object must have the field "text"."""
    for number, line in enumerate(text_lines, 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line.lstrip("\N{BYTE ORDER MARK}"), strict=False)
        except (ValueError, RecursionError) as error:
            raise WicexpError(f"{path}, line {number}: not a whole JSON object. Give one object a line.") from error
        yield _checked(record, f"{path}, line {number}")


def json_list_records(fragments: Iterator[str], path: Path) -> Iterator[Record]:
    """Parse one list in JSON, of strings or of objects with the field "text"."""
    for place, item in json_items(fragments, path):
        yield {"text": item} if isinstance(item, str) else _checked(item, f"{path}, {place}")


def _checked(record: object, place: str) -> Record:
    if isinstance(record, dict) and "text" in record and isinstance(record["text"], str | None):
        return record
    fields = ", ".join(record) if isinstance(record, dict) else "none"
    raise WicexpError(f'{place}: no string under "text". Its fields are: {fields}.')


def parquet_records(file: BinaryIO, path: Path) -> Iterator[Record]:
    """Stream the rows of a Parquet file, which must have the column "text"."""
    require_extra("parquet", f"{path} is Parquet, which")
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = table.schema_arrow
        if "text" not in schema.names or "string" not in str(schema.field("text").type):
            raise WicexpError(f'{path} has no "text" column of strings. Its columns are: {", ".join(schema.names)}.')
        columns = [column.name for column in schema if not pyarrow.types.is_nested(column.type)]
        for batch in table.iter_batches(batch_size=256, columns=columns, use_threads=False):
            yield from batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise WicexpError(f"{path} is a damaged or cut-short Parquet file. Copy or download it again.") from error


def documents_of_records(
    records: Iterator[Record], path: Path, notes: Notes, cleaning: int, *, keeps_rows_apart: bool
) -> Iterator[Document]:
    """Read records as Wikipedia articles, as other documents, or (as in BookCorpus) as the sentences of one text."""
    first_records = list(islice(records, _ROWS_INSPECTED))
    if not first_records:
        return
    records = chain(first_records, records)
    are_articles = "title" in first_records[0] and "url" in first_records[0]
    are_short = median(len(_text_of(record)) for record in first_records) < _SHORTEST_DOCUMENT_ROW
    if are_short and not (are_articles or keeps_rows_apart):
        sentences = (f"{_text_of(record)}\n" for record in records)
        yield from map(Document, split_into_sections(sentences, path))
        return
    for number, record in enumerate(records, 1):
        row = Document(_text_of(record), name=f"row {number}", metadata=metadata_of(record))
        if are_articles:
            title_line = f"{record.get('title')}\n"
            yield replace(row, text=row.text.removeprefix(title_line), kind="article")
        else:
            for text in plain_documents([row.text], path, notes, cleaning):
                yield replace(row, text=text)


def metadata_of(record: Record) -> dict[str, str]:
    """Return a record's fields other than its text. The fields of a nested object get names such as `meta.year`."""
    metadata = {}
    for name, value in record.items():
        if isinstance(value, dict):
            for inner_name, inner_value in value.items():
                metadata[f"{name}.{inner_name}"] = as_cell(inner_value)
        elif name != "text":
            metadata[str(name)] = as_cell(value)
    return metadata


def _text_of(record: Record) -> str:
    return record["text"] or ""
