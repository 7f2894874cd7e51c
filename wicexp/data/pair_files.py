"""Pairs from the files that people have: tables, SuperGLUE's JSON Lines, MCL-WiC's JSON and WiC's own format."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wicexp.data import records
from wicexp.data.focus import Span, find_use, occurrences, windowed
from wicexp.data.pairs import Pair, Split, Use, parse_wic_line
from wicexp.data.tables import BadRows, Columns, Row, object_rows, opened, read_table, table_rows, truth
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

_COLUMNS = Columns(
    ("sentence1", "sentence2"),
    ("word", "id", "label", "pos", "start1", "end1", "start2", "end2"),
    {"lemma": "word", "target": "word", "targetword": "word", "idx": "id", "tag": "label", "gold": "label"},
)
_WIC_LINE = re.compile(r"^[^\t\n]*\t[^\t\n]*\t *\d+-\d+ *\t[^\t\n]+\t[^\t\n]", re.M)
_HEADER = re.compile(r"(?:^|\t)\W*sentence\W?_?1\W*\t", re.I | re.M)
_OFFSET = re.compile(r"\s*(-?[0-9]{1,12})(?:[.,]0*)?\s*")
_PARTS_OF_SPEECH = {"NOUN": "N", "VERB": "V"}
_MOST_DOUBTS = 5


class PairRow(NamedTuple):
    id: str
    """The file's own, or else the row's number among the pairs."""
    pair: Pair | None
    """None for a bad row."""
    label: str
    row: Row


def read_pairs(source: Path | Iterable[Mapping[str, Any]], bad: BadRows) -> Iterator[PairRow]:
    """Every row, in order. A bad one is added to `bad` too."""
    doubts, count = BadRows(source), 0
    for count, row in enumerate(_rows(source), 1):
        pair = None
        try:
            if row.fault:
                raise WicexpError(row.fault)
            pair = _wic_pair(row.cells["line"]) if "line" in row.cells else _pair(row, doubts)
        except WicexpError as error:
            bad.add(row, str(error))
        yield PairRow(row.cells.get("id", str(count)).strip(), pair, row.cells.get("label", ""), row)
    if doubts.lines:
        listed = "".join(f"\n  {line}" for line in doubts.lines[:_MOST_DOUBTS])
        log.warning(f"Offsets were followed where they miss the word, {len(doubts.lines):,} times. Among them:{listed}")
    if not count and isinstance(source, Path):
        raise WicexpError(f"{source} has no pairs in it.")


def read_split(path: Path, needs_labels: bool = True, gold: Path | None = None) -> Split:
    """A whole file. Its labels are in it, or in the gold file beside it."""
    bad = BadRows(path)
    rows = list(with_gold(read_pairs(path, bad), path, gold))
    is_labelled = any(own.label.strip() not in ("", "-1") for own in rows)
    for own in rows if is_labelled else ():
        if own.pair and truth(own.label) is None:
            bad.add(own.row, f"the label is {own.label.strip()[:20]!r}, not T/F, true/false, 1/0 or yes/no")
    bad.refuse()
    if needs_labels and not is_labelled:
        raise WicexpError(f"{path} has no labels. Add a column label, with T/F, true/false, 1/0 or yes/no.")
    return Split(
        [own.pair for own in rows if own.pair], [bool(truth(own.label)) for own in rows] if is_labelled else None
    )


def with_gold(rows: Iterable[PairRow], path: Path, gold: Path | None = None) -> Iterator[PairRow]:
    """Take the labels of WiC's NAME.data.txt from NAME.gold.txt, and those of MCL-WiC's NAME.data from NAME.gold."""
    gold = gold or path.with_name(re.sub(r"\.data(?=(\.txt)?$)", ".gold", path.name))
    if gold == path or not gold.is_file():
        yield from rows
    elif gold.suffix == ".gold":
        labels = {row.cells.get("id"): row.cells.get("tag", "") for row in read_table(gold, Columns(("id", "tag")))}
        yield from (own._replace(label=labels.get(own.id, "")) for own in rows)
    else:
        with opened(gold) as content:
            lines = filter(str.strip, records.lines(content.pieces, gold))
            for own in rows:
                if (label := next(lines, None)) is None:
                    raise WicexpError(f"{gold} has fewer labels than {path} has pairs.")
                yield own._replace(label=label)
            if next(lines, None):
                raise WicexpError(f"{gold} has more labels than {path} has pairs.")


def _rows(source: Path | Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    if not isinstance(source, Path):
        yield from object_rows(((f"pair {number}", own) for number, own in enumerate(source, 1)), _COLUMNS)
        return
    with opened(source) as content:
        if (first := _WIC_LINE.search(content.start)) and not _HEADER.search(content.start, 0, first.start()):
            has_begun = False
            for number, line in enumerate(records.lines(content.pieces, source), 1):
                has_begun |= "\t" in line.strip()  # What comes before is a title.
                if has_begun and line.strip():
                    yield Row(f"line {number}", {"line": line})
            return
        for row in table_rows(content, source, _COLUMNS):
            if row.place.startswith("row") and not {"word", "start1"} & row.cells.keys():
                raise WicexpError(
                    f"{source} has no column word, and no offsets. Add word, or start1, end1, start2, end2."
                )
            yield row


def _wic_pair(line: str) -> Pair:
    lemma, part_of_speech, (first, second) = parse_wic_line(line)
    return Pair(lemma, part_of_speech, (windowed(first), windowed(second)))


def _pair(row: Row, doubts: BadRows) -> Pair:
    word, uses, faults = row.cells.get("word", "").strip(), list[Use](), []
    for side in "12":
        sentence = row.cells[f"sentence{side}"]
        try:
            span = _span(row, side)
            uses.append(find_use(sentence, word, span, side))
        except WicexpError as error:
            faults.append(str(error))
            continue
        if span and word and (shown := sentence[span[0] : span[1]]).casefold() != word.casefold():
            found = occurrences(sentence, word)
            if found and not any(start < span[1] and end > span[0] for start, end in found):
                doubts.add(row, f"{shown[:40]!r} is taken for {word[:40]!r} in sentence{side}")
    if faults:
        raise WicexpError(" ".join(faults))
    part_of_speech = row.cells.get("pos", "").strip().upper()
    lemma = word or uses[0].words[uses[0].focus]
    return Pair(lemma, _PARTS_OF_SPEECH.get(part_of_speech, part_of_speech), (uses[0], uses[1]))


def _span(row: Row, side: str) -> Span | None:
    cells = [row.cells.get(f"{name}{side}", "") for name in ("start", "end")]
    if not "".join(cells).strip():
        return None
    start, end = map(_OFFSET.fullmatch, cells)
    if not (start and end):
        raise WicexpError(
            f"start{side} and end{side} are {cells[0][:20]!r} and {cells[1][:20]!r}, not two whole numbers."
        )
    return int(start[1]), int(end[1])
