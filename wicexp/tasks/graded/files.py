"""Rated pairs from a table, and from Usim's and SCWS's own formats."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from wicexp.data.pair_files import PairRow, read_pairs
from wicexp.data.text.find_target import crop_to_window, locate, use_of
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import WicexpError
from wicexp.io.cells import parse_number
from wicexp.io.rows import BadRows, Row, opened, tab_rows

_USIM_COLUMNS = ("sentence", "index", "rating", "lemma")
_SCWS_COLUMNS = ("id", "word1", "pos", "word2", "pos2", "text1", "text2", "rating")
_MAX_INDEX_DIGITS = 9
"""A longer index is refused before `int` is called, since `int` raises an error on thousands of digits."""


class RatedPairs(NamedTuple):
    """Pairs of uses, each with an id and with people's rating of how alike the two meanings are."""

    pairs: list[Pair]
    ratings: list[float]
    ids: list[str]


def read_rated_pairs(path: Path, layout: str) -> RatedPairs:
    """Read a file in one of the `LAYOUTS`. All the bad rows are reported in a single error."""
    bad_rows = BadRows(path)
    rated = RatedPairs(pairs=[], ratings=[], ids=[])
    read_rows = LAYOUTS[layout]
    for row_id, pair, label, row in read_rows(path, bad_rows):
        if not pair:
            continue
        if "rating" not in row.cells and "label" not in row.cells:
            raise WicexpError(
                f"{path} has no column rating. Add one, with a higher number for uses that are more alike."
            )
        rating_text = row.cells.get("rating", label)
        rating = parse_number(rating_text)
        if rating is None:
            bad_rows.add(row, f"the rating is {rating_text.strip()[:20]!r}, not a number")
            continue
        rated.pairs.append(pair)
        rated.ratings.append(rating)
        rated.ids.append(row_id)
    bad_rows.refuse()
    return rated


def _read_usim(path: Path, bad_rows: BadRows) -> Iterator[PairRow]:
    """Read two lines per pair. Each line has a sentence, the index of its target word, the rating and the lemma."""
    with opened(path) as content:
        rows = list(tab_rows(content, path, _USIM_COLUMNS, fewest=len(_USIM_COLUMNS)))
    if len(rows) % 2:
        bad_rows.add(rows.pop(), "it has no second line to make a pair")
    row_pairs = zip(rows[::2], rows[1::2], strict=True)
    for number, (first_row, second_row) in enumerate(row_pairs, start=1):
        first_use = _usim_use(first_row, bad_rows)
        second_use = _usim_use(second_row, bad_rows)
        if first_use and second_use:
            tagged_lemma, _, _ = first_row.cells["lemma"].partition(" ")  # Such as bright.a
            lemma, _, part_of_speech = tagged_lemma.partition(".")
            pair = Pair(lemma, part_of_speech.upper(), (first_use, second_use))
            yield PairRow(str(number), pair, label="", row=first_row)


def _usim_use(row: Row, bad_rows: BadRows) -> Use | None:
    """Return the use on one line of Usim, or add the line to `bad_rows` and return None."""
    words = tuple(row.cells["sentence"].split(" "))
    index = row.cells.get("index", "").strip()
    is_valid_index = index.isdecimal() and len(index) <= _MAX_INDEX_DIGITS and int(index) < len(words)
    if row.fault or not is_valid_index:
        bad_rows.add(row, row.fault or f"{index[:20]!r} is not the index of one of its {len(words)} words")
        return None
    return crop_to_window(Use(words, int(index)))


def _read_scws(path: Path, bad_rows: BadRows) -> Iterator[PairRow]:
    """Read one line per pair. The target words are marked in the texts."""
    with opened(path) as content:
        for row in tab_rows(content, path, _SCWS_COLUMNS, fewest=len(_SCWS_COLUMNS)):
            if row.fault:
                bad_rows.add(row, row.fault)
                continue
            try:
                first_use = use_of(locate(row.cells["text1"], word=None, span=None, side="1"))
                second_use = use_of(locate(row.cells["text2"], word=None, span=None, side="2"))
            except WicexpError as error:
                bad_rows.add(row, str(error))
                continue
            pair = Pair(row.cells["word1"], row.cells["pos"].upper(), (first_use, second_use))
            yield PairRow(row.cells["id"], pair, label="", row=row)


LAYOUTS: dict[str, Callable[[Path, BadRows], Iterator[PairRow]]] = {
    "table": read_pairs,
    "usim": _read_usim,
    "scws": _read_scws,
}
