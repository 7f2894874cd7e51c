"""Read sentence pairs from tables, and from the file formats of SuperGLUE, MCL-WiC, WiC and XL-WiC."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from wicexp.data import wic_format
from wicexp.data.text.find_target import crop_to_window, locate, main_span, use_of
from wicexp.data.text.languages import ENGLISH, pair_language
from wicexp.data.text.targets import Target, require_on_word
from wicexp.data.text.uses import Pair, Span, Split
from wicexp.errors import WicexpError
from wicexp.io import cells
from wicexp.io.rows import BadRows, Columns, Content, Row, object_rows, opened, read_table, tab_rows, table_rows, truth

_RATING_COLUMNS = ("rating", "form", "word1", "word2")
_OFFSET_COLUMNS = ("start1", "end1", "start2", "end2", "ranges1", "ranges2")
_COLUMNS = Columns(
    required=("sentence1", "sentence2"),
    optional=("word", "id", "idx", "label", "pos", *_OFFSET_COLUMNS, *_RATING_COLUMNS),
    aliases={
        "lemma": "word",
        "target": "word",
        "targetword": "word",
        "idx": "id",
        "tag": "label",
        "gold": "label",
        "meanrelatedness": "rating",
        "relatedness": "rating",
        "similarity": "rating",
        "score": "rating",
        "judgment": "rating",
        "judgement": "rating",
        "string": "form",
        "context1": "sentence1",
        "text1": "sentence1",
        "sent1": "sentence1",
        "example1": "sentence1",
        "context2": "sentence2",
        "text2": "sentence2",
        "sent2": "sentence2",
        "example2": "sentence2",
    },
)
_COLUMNS_THAT_GIVE_A_TARGET = {"word", "word1", "form", "start1", "ranges1"}
_SENTENCE1_HEADER = re.compile(r"(?:sentence|context|text|sent|example)[ _-]?1", re.I)
_MARK_OPENER = re.compile(r"[<\[*]")
_OFFSET = re.compile(r"\s*(-?[0-9]{1,12})(?:[.,]0*)?\s*")
"""Matches a whole number, which a spreadsheet may have written as 4.0 or 4,0."""
_RANGE = re.compile(r"\s*([0-9]{1,12})[-:]([0-9]{1,12})\s*")
_PARTS_OF_SPEECH = {"NOUN": "N", "VERB": "V"}
_MISSING_LABELS = ("", "-1")
_LABEL_SPELLINGS = "T/F, true/false, 1/0 or yes/no"

_XL_WIC_LINE = re.compile(r"[^\t\n]*\t[^\t\n]*(?:\t\d+){4}\t[^\t\n]*\t")
_XL_WIC_REQUIRED_COLUMNS = ("word", "pos", "start1", "end1", "start2", "end2", "sentence1", "sentence2")
_MCL_WIC_ID = re.compile(r"(training|trial|dev|test)\.[a-z]{2}-[a-z]{2}\.\d+")
_MISTAKE_IN_WIC = ("call", "round")
"""Line 1557 of WiC's training pairs has the lemma "call" but points at "round". So does SuperGLUE's copy."""

# Cells that this module adds to a row. No column of a user's file is read under such a name.
_PUBLISHED_FORMAT_CELL = "benchmark's format"
_LABEL_PLACE_CELL = "label's place"


class PairRow(NamedTuple):
    """One row of a file of pairs."""

    id: str
    """The row's id from the file, or else the row's number among the pairs."""
    pair: Pair | None
    """The pair, or None for a bad row."""
    label: str
    """The label as it is written, which may be empty."""
    row: Row


def read_pairs(
    source: Path | Iterable[Mapping[str, object]], bad: BadRows, language: str | None = None
) -> Iterator[PairRow]:
    """Yield every row of a file or of an iterable of dictionaries, in order. A bad row is also added to `bad`.

    A word's forms are those of `language`, or else of the language that is detected in its row.
    """
    if isinstance(source, Path):
        rows = _file_rows(source)
    else:
        placed_items = ((f"pair {number}", item) for number, item in enumerate(source, 1))
        rows = object_rows(placed_items, _COLUMNS)
    count = 0
    for row in rows:
        count += 1
        try:
            pair = _parse_pair(row, language)
        except WicexpError as error:
            bad.add(row, str(error))
            pair = None
        row_id = row.cells.get("id", str(count)).strip()
        yield PairRow(row_id, pair, row.cells.get("label", ""), row)
    if count == 0 and isinstance(source, Path):
        raise WicexpError(f"{source} has no pairs in it.")


def read_split(path: Path, *, needs_labels: bool = True, gold: Path | None = None) -> Split:
    """Read a whole file, and raise an error if any row is bad. Labels come from the file or from its gold file."""
    bad = BadRows(path)
    rows = []
    try:
        for row in with_gold(read_pairs(path, bad), path, gold):
            rows.append(row)
    finally:
        # Report bad rows even if `with_gold` raised an error: a bad row may be why the label count is wrong.
        is_labelled = any(row.label.strip() not in _MISSING_LABELS for row in rows)
        if is_labelled:
            _check_labels(rows, bad)
        bad.refuse()
    if needs_labels and not is_labelled:
        raise WicexpError(f"{path} has no labels. Add a column label, with {_LABEL_SPELLINGS}.")
    pairs = [row.pair for row in rows if row.pair]
    labels = [bool(truth(row.label)) for row in rows] if is_labelled else None
    ids = [row.id for row in rows]
    has_idx = all(pair_row.row.cells.get("idx") == pair_row.id for pair_row in rows)
    return Split(pairs, labels, ids, has_idx=has_idx)


def _check_labels(rows: list[PairRow], bad: BadRows) -> None:
    """Add the rows whose label cannot be read to `bad`. An invalid label in a gold file raises at once."""
    for pair_row in rows:
        if pair_row.pair and truth(pair_row.label) is None:
            cause = f"the label is {pair_row.label.strip()[:20]!r}, not {_LABEL_SPELLINGS}"
            place_in_gold_file = pair_row.row.cells.get(_LABEL_PLACE_CELL)
            if place_in_gold_file:
                raise WicexpError(f"{place_in_gold_file}: {cause}.")
            bad.add(pair_row.row, cause)


def read_unlabelled(path: Path) -> list[Pair]:
    """Read a file's pairs without their labels, skipping bad rows."""
    return [pair_row.pair for pair_row in read_pairs(path, BadRows(path)) if pair_row.pair]


def gold_name(name: str) -> str:
    """Return the name of the gold file that holds a data file's labels, such as dev.gold.txt for dev.data.txt.

    In NAME.data.txt, NAME.data and NAME_test_data.txt, "data" becomes "gold". Any other name is returned unchanged,
    since such a file holds the labels itself.
    """
    return re.sub(r"(?<=\.)data(?=(\.txt)?$)|(?<=_test_)data(?=\.txt$)", "gold", name)


def with_gold(rows: Iterable[PairRow], path: Path, gold: Path | None = None) -> Iterator[PairRow]:
    """Attach the labels in `gold` to the rows of `path`. By default, use the gold file beside `path`, if any."""
    gold = gold or path.parent / gold_name(path.name)
    if gold == path or not gold.is_file():
        yield from rows
    elif gold.suffix == ".gold":
        yield from _with_labels_by_id(rows, gold)
    else:
        yield from _with_labels_by_line(rows, path, gold)


def _with_labels_by_id(rows: Iterable[PairRow], gold: Path) -> Iterator[PairRow]:
    """Take the labels from MCL-WiC's gold file, which has an id and a tag for each pair."""
    gold_rows = read_table(gold, Columns(required=("id", "tag")))
    labels = {row.cells.get("id"): row.cells.get("tag", "") for row in gold_rows}
    for pair_row in rows:
        yield pair_row._replace(label=labels.get(pair_row.id, ""))


def _with_labels_by_line(rows: Iterable[PairRow], path: Path, gold: Path) -> Iterator[PairRow]:
    """Take the labels from WiC's gold file, which has one label per line, in the order of the pairs."""
    pair_count = 0
    label_count = 0
    with opened(gold) as content:
        numbered_lines = enumerate(cells.lines(content.chunks, gold), 1)
        numbered_labels = ((number, line) for number, line in numbered_lines if line.strip())
        for pair_row, numbered_label in zip_longest(rows, numbered_labels):
            if pair_row:
                pair_count += 1
            if numbered_label:
                label_count += 1
            if pair_row and numbered_label:
                line_number, label = numbered_label
                pair_row.row.cells[_LABEL_PLACE_CELL] = f"{gold}, line {line_number}"
                yield pair_row._replace(label=label)
    if label_count != pair_count:
        raise WicexpError(f"{gold} has {label_count:,} labels, but {path} has {pair_count:,} pairs.")


def _file_rows(path: Path) -> Iterator[Row]:
    """Detect a file's format from its first characters, and yield its rows."""
    with opened(path) as content:
        start = content.start
        wic_line = wic_format.WIC_LINE.search(start)
        if _XL_WIC_LINE.match(start):
            yield from _xl_wic_rows(content, path)
        elif wic_line and not _SENTENCE1_HEADER.search(start, 0, wic_line.end()):
            lines = cells.lines(content.chunks, path)
            yield from wic_format.wic_rows(lines, wic_line["separator"], is_quoted=bool(wic_line["quote"]))
        elif path.name.endswith(".data.txt") and "\t" in start and not _SENTENCE1_HEADER.search(start):
            # The file is named like WiC's, but no line is valid. WiC's parser gives the most helpful messages.
            yield from wic_format.wic_rows(cells.lines(content.chunks, path), "\t", is_quoted=False)
        else:
            yield from _table_rows(content, path)


def _xl_wic_rows(content: Content, path: Path) -> Iterator[Row]:
    names = [*_XL_WIC_REQUIRED_COLUMNS, "label"]
    for row in tab_rows(content, path, names, fewest=len(_XL_WIC_REQUIRED_COLUMNS)):
        yield row._replace(cells=row.cells | {_PUBLISHED_FORMAT_CELL: "XL-WiC"})


def _table_rows(content: Content, path: Path) -> Iterator[Row]:
    """Yield a table's rows. A table with no way to identify the target word gets one error, not one per row."""
    for index, row in enumerate(table_rows(content, path, _COLUMNS)):
        # Only tables with a header number their places as "row N". JSON items can each have different keys.
        has_header = row.place.startswith("row")
        if index == 0 and has_header and _COLUMNS_THAT_GIVE_A_TARGET.isdisjoint(row.cells):
            text = content.start or "".join(row.cells.values())
            if not _MARK_OPENER.search(text):
                raise WicexpError(
                    f"{path} has no column word, no offsets and no marks. Add word, or start1, end1, start2, end2."
                )
        yield row


def _parse_pair(row: Row, language: str | None) -> Pair:
    """Parse a row that holds either a line in WiC's format or named columns."""
    if row.fault:
        raise WicexpError(row.fault)
    if wic_format.LINE_CELL not in row.cells:
        return _pair_from_columns(row, language)
    pair = wic_format.parse_wic_line(row.cells[wic_format.LINE_CELL])
    _check_positions(row, wic_format.wic_targets(pair))
    first, second = pair.uses
    return pair._replace(uses=(crop_to_window(first), crop_to_window(second)))


def _pair_from_columns(row: Row, language: str | None) -> Pair:
    """Build a pair from named columns. An error reports the faults of both sentences together."""
    if not language and not _is_published(row):
        language = pair_language(row.cells["sentence1"], row.cells["sentence2"])
    targets = []
    uses = []
    faults = []
    for side in ("1", "2"):
        word = _first_filled_cell(row, [f"word{side}", "form", "word"])
        try:
            target = locate(row.cells[f"sentence{side}"], word, _span_in(row, side), side, language=language or ENGLISH)
            uses.append(use_of(target))
            targets.append(target)
        except WicexpError as error:
            faults.append(str(error))
    if faults:
        raise WicexpError(" ".join(faults))
    _check_positions(row, targets)
    first, second = uses
    lemma = _first_filled_cell(row, ["word", "word1", "form"]) or first.words[first.focus]
    tag = row.cells.get("pos", "").strip().upper()
    return Pair(lemma, _PARTS_OF_SPEECH.get(tag, tag), (first, second))


def _check_positions(row: Row, targets: list[Target]) -> None:
    """Refuse targets that are not on the given word. Published benchmarks are exempt, despite a few errors."""
    if _is_published(row):
        return
    require_on_word([target for target in targets if not _is_known_mistake_in_wic(target)])


def _is_published(row: Row) -> bool:
    """Say whether a row is from a published benchmark, whose offsets are followed without looking for the word."""
    return _PUBLISHED_FORMAT_CELL in row.cells or bool(_MCL_WIC_ID.fullmatch(row.cells.get("id", "")))


def _is_known_mistake_in_wic(target: Target) -> bool:
    start, end = target.span
    return (target.word, target.sentence[start:end]) == _MISTAKE_IN_WIC


def _first_filled_cell(row: Row, columns: list[str]) -> str:
    for column in columns:
        cell = row.cells.get(column, "").strip()
        if cell:
            return cell
    return ""


def _span_in(row: Row, side: str) -> Span | None:
    """Read a sentence's offsets from start and end, or else from ranges. Return None if the row has neither."""
    start_cell = row.cells.get(f"start{side}", "")
    end_cell = row.cells.get(f"end{side}", "")
    if not start_cell.strip() and not end_cell.strip():
        return _span_from_ranges(row, side)
    start = _OFFSET.fullmatch(start_cell)
    end = _OFFSET.fullmatch(end_cell)
    if not start or not end:
        raise WicexpError(
            f"start{side} and end{side} are {start_cell[:20]!r} and {end_cell[:20]!r}, not two whole numbers."
        )
    return int(start[1]), int(end[1])


def _span_from_ranges(row: Row, side: str) -> Span | None:
    """Read offsets as MCL-WiC's cross-lingual files have them: 116-122, or 4-8,12-14 for a discontinuous target."""
    cell = row.cells.get(f"ranges{side}", "").strip()
    if not cell:
        return None
    spans = []
    for written_range in cell.split(","):
        offsets = _RANGE.fullmatch(written_range)
        if not offsets:
            raise WicexpError(f"ranges{side} is {cell[:30]!r}, not characters such as 4-8 or 4-8,12-14.")
        spans.append((int(offsets[1]), int(offsets[2])))
    return main_span(row.cells[f"sentence{side}"], spans)
