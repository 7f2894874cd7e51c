"""The documents of a study's corpora: the period of each, and which of them count as one text in a test."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wicexp.data.index.corpus_index import CorpusIndex, DocumentEntry
from wicexp.data.index.file_metadata import read_file_metadata
from wicexp.data.index.periods import Periods, divide, years_in
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

NO_PERIOD = -1
_ROW_NAME = re.compile(r"\brow \d+$")
_MOST_FIELDS_LISTED = 30


@dataclass(frozen=True)
class Grouping:
    """How the documents are divided. Without `by`, each corpus is a group.

    Attributes:
        by: The field whose values give the periods or the categories.
        years_in_a_period: The length of a period, if `by` holds years or dates.
        metadata: A table with further fields for each file.
        document: The field that says which rows of a table are one document.
        corpus_names: Names for the corpora, which are then taken as periods in this order.
    """

    by: str | None = None
    years_in_a_period: int | None = None
    metadata: Path | None = None
    document: str | None = None
    corpus_names: Sequence[str] = ()


class Catalogue:
    """The documents of several indexes, numbered in one sequence.

    Attributes:
        periods: The periods or categories.
        first_documents: The number of each index's first document.
        period_of: Each document's index in `periods.names`, or `NO_PERIOD` if it lacks a value and is left out.
        document_years: Each document's year, or 0 if the periods are not made of years.
        unit_of: Each document's unit. The rows that `Grouping.document` joins have the same number.
        period_words: The number of words in each period.
    """

    def __init__(self, indexes: Sequence[CorpusIndex], grouping: Grouping) -> None:
        self._indexes = indexes
        self._grouping = grouping
        self._fields_by_file: dict[str, dict[str, str]] = {}
        if grouping.metadata:
            files = [file for index in indexes for file in index.files]
            if not files:
                raise WicexpError("metadata describes the files of a folder. Give a DataFrame its metadata as columns.")
            self._fields_by_file = read_file_metadata(grouping.metadata, files)

        document_counts = [len(index.document_words) for index in indexes]
        self.first_documents = np.cumsum([0, *document_counts[:-1]])
        self.document_years = np.zeros(sum(document_counts), np.int64)
        if grouping.by:
            self._divide_by(grouping.by)
        else:
            names = list(grouping.corpus_names) or [index.name for index in indexes]
            self.periods = Periods(names, is_ordered=bool(grouping.corpus_names))
            self.period_of = np.repeat(np.arange(len(indexes)), document_counts)

        self.unit_of = np.arange(sum(document_counts))
        if grouping.document:
            self._join_rows(grouping.document)
        words = np.concatenate([index.document_words for index in indexes])
        is_kept = self.period_of != NO_PERIOD
        self.period_words = np.bincount(self.period_of[is_kept], words[is_kept]).astype(np.int64)

    def entry(self, index: CorpusIndex, document_id: int) -> DocumentEntry:
        """Return a document under the name that the outputs give it, with all its metadata."""
        entry = self._with_file_metadata(index.document(document_id))
        name = _field(entry, self._grouping.document) if self._grouping.document else ""
        return entry._replace(name=name or entry.name or Path(entry.file).name)

    def summary(self) -> str:
        """Say how much was read, and what counts as a document."""
        file_count = sum(len(index.files) for index in self._indexes)
        unit_count = len(np.unique(self.unit_of[self.period_of != NO_PERIOD]))
        text = f"Read {self.period_words.sum():,} words in {_counted(unit_count, 'document')}"
        text += f" from {_counted(file_count, 'file')}." if file_count else "."
        if self._grouping.document:
            return f"{text} Rows with the same {self._grouping.document} are one document."
        if any(_ROW_NAME.search(index.document(0).name) for index in self._indexes):
            return f"{text} Each row counts as a document. If rows share a source, name its column with --document."
        return text

    def _divide_by(self, field: str) -> None:
        values = self._values_of(field, "--by")
        self.periods, period_by_value = divide(values, field, self._grouping.years_in_a_period)
        self.period_of = np.array([period_by_value.get(value, NO_PERIOD) for value in values])
        left_out = [value for value in values if value not in period_by_value]
        if left_out:
            example = f" One has {max(left_out)!r:.40}." if any(left_out) else ""
            log.warning(
                f"{len(left_out):,} of the {len(values):,} documents have no {field}, and are left out.{example}"
            )
        if self.periods.are_years:
            year_by_value = years_in(period_by_value, field)
            self.document_years = np.array([year_by_value.get(value, 0) for value in values])

    def _join_rows(self, field: str) -> None:
        """Give one unit to the documents of a corpus that have the same value. One without a value stays by itself."""
        unit_by_value: dict[tuple[int, str], int] = {}
        for number, value in enumerate(self._values_of(field, "--document")):
            if value:
                corpus_number = int(np.searchsorted(self.first_documents, number, side="right"))
                self.unit_of[number] = unit_by_value.setdefault((corpus_number, value), number)

    def _values_of(self, field: str, option: str) -> list[str]:
        values = [_field(entry, field) for entry in self._entries()]
        if not any(values):
            known_fields = {name: None for entry in self._entries() for name in [*entry.metadata, "file", "folder"]}
            listed = ", ".join(list(known_fields)[:_MOST_FIELDS_LISTED])
            raise WicexpError(
                f"{option} {field}: no document has a value for that field. The fields are: {listed}. "
                "For a folder, --metadata takes a table with a column `file` and further fields."
            )
        return values

    def _entries(self) -> Iterator[DocumentEntry]:
        for index in self._indexes:
            yield from map(self._with_file_metadata, index.documents())

    def _with_file_metadata(self, entry: DocumentEntry) -> DocumentEntry:
        """Add the table's fields. An empty cell does not replace what the file itself says."""
        metadata = dict(entry.metadata)
        for name, value in self._fields_by_file.get(entry.file, {}).items():
            if value or name not in metadata:
                metadata[name] = value
        return entry._replace(metadata=metadata)


def _field(entry: DocumentEntry, field: str) -> str:
    """Return a field's value, whatever the case of its name, or an empty string. `year` falls back on `date`."""
    values = {"file": entry.file, "folder": str(Path(entry.file).parent) if entry.file else ""}
    values |= {name.casefold(): value.strip() for name, value in entry.metadata.items() if value.strip()}
    values.setdefault("year", values.get("date", ""))
    return values.get(field.casefold(), "")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
