"""Pairs from the files that people have: tables, SuperGLUE's JSON Lines, MCL-WiC's JSON, and WiC's and XL-WiC's own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from wicexp.data.text.find_target import Span, locate, main_part, occurrences, use_of, windowed
from wicexp.data.text.targets import Target, require_on_word
from wicexp.data.text.uses import Pair, Split, Use
from wicexp.errors import WicexpError
from wicexp.io import cells
from wicexp.io.rows import BadRows, Columns, Row, object_rows, opened, read_table, tab_rows, table_rows, truth

_FOR_RATINGS = ("rating", "form", "word1", "word2")
_COLUMNS = Columns(
    ("sentence1", "sentence2"),
    ("word", "id", "idx", "label", "pos", "start1", "end1", "start2", "end2", "ranges1", "ranges2", *_FOR_RATINGS),
    {"lemma": "word", "target": "word", "targetword": "word", "idx": "id", "tag": "label", "gold": "label"}
    | dict.fromkeys(["meanrelatedness", "relatedness", "similarity", "score", "judgment", "judgement"], "rating")
    | {"string": "form"}
    | {f"{name}{side}": f"sentence{side}" for name in ("context", "text", "sent", "example") for side in "12"},
)
_WIC_LINE = re.compile(
    r'^(?P<quote>"?)[^\t\n,;]*(?P<mark>[\t,;])[^\t\n,;]*(?P=mark)[ "]*\d+-\d+[ "]*(?P=mark).+(?P=mark).', re.M
)
_XL_WIC_LINE = re.compile(r"[^\t\n]*\t[^\t\n]*(?:\t\d+){4}\t[^\t\n]*\t")
_XL_WIC = ("word", "pos", "start1", "end1", "start2", "end2", "sentence1", "sentence2", "label")
_HEADER = re.compile(r"(?:sentence|context|text|sent|example)[ _-]?1", re.I)
_OFFSET = re.compile(r"\s*(-?[0-9]{1,12})(?:[.,]0*)?\s*")
_PARTS_OF_SPEECH = {"NOUN": "N", "VERB": "V"}
_MCL_WIC_ID = re.compile(r"(training|trial|dev|test)\.[a-z]{2}-[a-z]{2}\.\d+")
_MISTAKE_IN_WIC = ("call", "round")
"""The lemma of line 1557 of WiC's training pairs, and the word that it points at. SuperGLUE's copy has the same."""
_PUBLISHED = "benchmark's format"
_LABEL_PLACE = "label's place"


class PairRow(NamedTuple):
    id: str
    """The file's own, or else the row's number among the pairs."""
    pair: Pair | None
    """None for a bad row."""
    label: str
    row: Row


def read_pairs(source: Path | Iterable[Mapping[str, Any]], bad: BadRows) -> Iterator[PairRow]:
    """Every row, in order. A bad one is added to `bad` too."""
    count = 0
    for count, row in enumerate(_rows(source), 1):
        pair = None
        try:
            if row.fault:
                raise WicexpError(row.fault)
            pair = _wic_pair(row) if "line" in row.cells else _pair(row)
        except WicexpError as error:
            bad.add(row, str(error))
        yield PairRow(row.cells.get("id", str(count)).strip(), pair, row.cells.get("label", ""), row)
    if not count and isinstance(source, Path):
        raise WicexpError(f"{source} has no pairs in it.")


def read_split(path: Path, *, needs_labels: bool = True, gold: Path | None = None) -> Split:
    """A whole file. Its labels are in it, or in the gold file beside it."""
    bad, rows = BadRows(path), list[PairRow]()
    try:
        rows.extend(with_gold(read_pairs(path, bad), path, gold))
    finally:  # A faulty row tells more than the wrong count of labels that may follow from it.
        is_labelled = _check_labels(rows, bad)
    if needs_labels and not is_labelled:
        raise WicexpError(f"{path} has no labels. Add a column label, with T/F, true/false, 1/0 or yes/no.")
    labels = [bool(truth(pair_row.label)) for pair_row in rows] if is_labelled else None
    ids, has_idx = [pair_row.id for pair_row in rows], all(row.row.cells.get("idx") == row.id for row in rows)
    return Split([pair_row.pair for pair_row in rows if pair_row.pair], labels, ids, has_idx)


def _check_labels(rows: list[PairRow], bad: BadRows) -> bool:
    """Refuse any bad row, and tell whether the rows have labels."""
    is_labelled = any(pair_row.label.strip() not in ("", "-1") for pair_row in rows)
    for pair_row in rows if is_labelled else ():
        if pair_row.pair and truth(pair_row.label) is None:
            cause = f"the label is {pair_row.label.strip()[:20]!r}, not T/F, true/false, 1/0 or yes/no"
            if place := pair_row.row.cells.get(_LABEL_PLACE):
                raise WicexpError(f"{place}: {cause}.")
            bad.add(pair_row.row, cause)
    bad.refuse()
    return is_labelled


def gold_name(name: str) -> str:
    """Of the file with a data file's labels. It is the same name where the labels are in the file itself."""
    return re.sub(r"(?<=\.)data(?=(\.txt)?$)|(?<=_test_)data(?=\.txt$)", "gold", name)


def read_unlabelled(path: Path) -> list[Pair]:
    """A file's pairs without their labels, and without any bad row."""
    return [pair_row.pair for pair_row in read_pairs(path, BadRows(path)) if pair_row.pair]


def with_gold(rows: Iterable[PairRow], path: Path, gold: Path | None = None) -> Iterator[PairRow]:
    """Take the labels of WiC's NAME.data.txt from NAME.gold.txt, and those of MCL-WiC's NAME.data from NAME.gold."""
    gold = gold or path.parent / gold_name(path.name)
    if gold == path or not gold.is_file():
        yield from rows
    elif gold.suffix == ".gold":
        tags = {row.cells.get("id"): row.cells.get("tag", "") for row in read_table(gold, Columns(("id", "tag")))}
        yield from (pair_row._replace(label=tags.get(pair_row.id, "")) for pair_row in rows)
    else:
        with opened(gold) as content:
            labels = ((n, line) for n, line in enumerate(cells.lines(content.pieces, gold), 1) if line.strip())
            label_count = pair_count = 0
            for pair_row, label in zip_longest(rows, labels):
                label_count, pair_count = label_count + bool(label), pair_count + bool(pair_row)
                if pair_row and label:
                    pair_row.row.cells[_LABEL_PLACE] = f"{gold}, line {label[0]}"
                    yield pair_row._replace(label=label[1])
        if label_count != pair_count:
            raise WicexpError(f"{gold} has {label_count:,} labels, but {path} has {pair_count:,} pairs.")


def _rows(source: Path | Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    if not isinstance(source, Path):
        yield from object_rows(
            ((f"pair {number}", cells_by_name) for number, cells_by_name in enumerate(source, 1)), _COLUMNS
        )
        return
    with opened(source) as content:
        if _XL_WIC_LINE.match(content.start):
            for row in tab_rows(content, source, _XL_WIC, 8):
                yield row._replace(cells=row.cells | {_PUBLISHED: "XL-WiC"})
            return
        if (first := _WIC_LINE.search(content.start)) and not _HEADER.search(content.start, 0, first.end()):
            yield from _wic_rows(cells.lines(content.pieces, source), first["mark"], is_quoted=bool(first["quote"]))
            return
        if source.name.endswith(".data.txt") and "\t" in content.start and not _HEADER.search(content.start):
            yield from _wic_rows(
                cells.lines(content.pieces, source), "\t", is_quoted=False
            )  # Its every line is faulty.
            return
        for number, row in enumerate(table_rows(content, source, _COLUMNS)):
            lacks_focus = (
                not number
                and row.place.startswith("row")
                and not {"word", "word1", "form", "start1", "ranges1"} & row.cells.keys()
            )
            if lacks_focus and not re.search(r"[<\[*]", content.start or "".join(row.cells.values())):
                raise WicexpError(
                    f"{source} has no column word, no offsets and no marks. Add word, or start1, end1, start2, end2."
                )
            yield row


def _wic_rows(lines: Iterator[str], mark: str, *, is_quoted: bool) -> Iterator[Row]:
    """As WiC ships, where a quote is a word like any other, or as a spreadsheet saves that, perhaps with labels."""
    rows = cells.delimited(lines, mark, 5)
    if mark == "\t" and not is_quoted:
        rows = (
            cells.Cells(number, list(map(_unquoted, line.rstrip().split(mark)))) for number, line in enumerate(lines, 1)
        )
    has_begun = False
    for number, values, fault in rows:
        filled = sum(bool(value.strip()) for value in values)
        has_begun |= filled > 1 or bool(re.search(r"\s[NV]\s+\d+-\d+\s", "".join(values)))  # The rest are titles.
        if has_begun and filled:
            has_label = len(values) > 5 and truth(values[5]) is not None
            line = "\t".join(values[:5] if has_label else values)
            yield Row(f"line {number}", {"line": line, "label": values[5] if has_label else ""}, fault)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?! )(?:[^"]|"")+"', cell) else cell


def parse_wic_line(line: str) -> Pair:
    fields = [cell.strip(" ") for cell in line.rstrip().split("\t")]
    indices = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", fields[2]) if len(fields) == 5 else None
    if not indices:
        raise WicexpError(
            "expected five fields between tabs: word, part of speech, indices such as 2-0, and two sentences."
        )
    # The indices count single ASCII spaces. A no-break space is part of a word.
    first, second = (Use(tuple(fields[2 + side].split(" ")), int(indices[side])) for side in (1, 2))
    for side, use in enumerate((first, second), 1):
        if use.focus >= len(use.words):
            raise WicexpError(f"index {use.focus} is past the {len(use.words)} words of sentence {side}.")
    return Pair(fields[0], fields[1], (first, second))


def _wic_pair(row: Row) -> Pair:
    lemma, part_of_speech, (first, second) = parse_wic_line(row.cells["line"])
    targets = []
    for side, (words, focus) in enumerate((first, second), 1):
        start = len(" ".join(words[:focus])) + bool(focus)
        sentence, span = " ".join(words), (start, start + len(words[focus]))
        found = [span] if words[focus] == lemma else occurrences(sentence, lemma)
        targets.append(Target(sentence, span, lemma, found, f"sentence{side}"))
    _check_positions(row, targets)
    return Pair(lemma, part_of_speech, (windowed(first), windowed(second)))


def _check_positions(row: Row, targets: list[Target]) -> None:
    """A published benchmark keeps its positions, even the few that are wrong."""
    if _PUBLISHED in row.cells or _MCL_WIC_ID.fullmatch(row.cells.get("id", "")):
        return
    require_on_word([t for t in targets if (t.word, t.sentence[slice(*t.span)]) != _MISTAKE_IN_WIC])


def _pair(row: Row) -> Pair:
    targets, uses, faults = list[Target](), list[Use](), []
    for side in "12":
        word = _first_of(row, f"word{side}", "form", "word")
        try:
            targets.append(locate(row.cells[f"sentence{side}"], word, _span(row, side), side))
            uses.append(use_of(targets[-1]))
        except WicexpError as error:
            faults.append(str(error))
    if faults:
        raise WicexpError(" ".join(faults))
    _check_positions(row, targets)
    part_of_speech = row.cells.get("pos", "").strip().upper()
    lemma = _first_of(row, "word", "word1", "form") or uses[0].words[uses[0].focus]
    return Pair(lemma, _PARTS_OF_SPEECH.get(part_of_speech, part_of_speech), (uses[0], uses[1]))


def _first_of(row: Row, *columns: str) -> str:
    return next(filter(None, (row.cells.get(column, "").strip() for column in columns)), "")


def _span(row: Row, side: str) -> Span | None:
    offsets = [row.cells.get(f"{name}{side}", "") for name in ("start", "end")]
    if not "".join(offsets).strip():
        return _ranges(row, side)
    start, end = map(_OFFSET.fullmatch, offsets)
    if not (start and end):
        raise WicexpError(
            f"start{side} and end{side} are {offsets[0][:20]!r} and {offsets[1][:20]!r}, not two whole numbers."
        )
    return int(start[1]), int(end[1])


def _ranges(row: Row, side: str) -> Span | None:
    """As MCL-WiC's cross-lingual files have them: 116-122, or for a split target 4-8,12-14."""
    if not (cell := row.cells.get(f"ranges{side}", "").strip()):
        return None
    parts = [re.fullmatch(r"\s*([0-9]{1,12})[-:]([0-9]{1,12})\s*", part) for part in cell.split(",")]
    if not all(parts):
        raise WicexpError(f"ranges{side} is {cell[:30]!r}, not characters such as 4-8 or 4-8,12-14.")
    return main_part(row.cells[f"sentence{side}"], [(int(part[1]), int(part[2])) for part in parts if part])
