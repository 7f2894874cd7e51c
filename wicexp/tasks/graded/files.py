"""Rated pairs from a table, and from Usim's and SCWS's own formats."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wicexp.data.pair_files import PairRow, read_pairs
from wicexp.data.text.find_target import find_use, windowed
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Row, opened, tab_rows


class Rated(NamedTuple):
    pairs: list[Pair]
    ratings: list[float]
    ids: list[str]


def read_rated(path: Path, layout: str) -> Rated:
    bad, rated = BadRows(path), Rated([], [], [])
    for row_id, pair, label, row in LAYOUTS[layout](path, bad):
        if pair and "rating" not in row.cells and "label" not in row.cells:
            raise WicexpError(
                f"{path} has no column rating. Add one, with a higher number for uses that are more alike."
            )
        if pair and (rating := _number(text := row.cells.get("rating", label))) is None:
            bad.add(row, f"the rating is {text.strip()[:20]!r}, not a number")
        elif pair and rating is not None:
            rated.pairs.append(pair)
            rated.ratings.append(rating)
            rated.ids.append(row_id)
    bad.refuse()
    return rated


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):  # A spreadsheet may have written a decimal comma.
            return value
    return None


def _usim(path: Path, bad: BadRows) -> Iterator[PairRow]:
    """Two lines a pair, each with a sentence, the index of its focus word, the rating and the lemma."""
    with opened(path) as content:
        rows = list(tab_rows(content, path, ("sentence", "index", "rating", "lemma"), 4))
    if len(rows) % 2:
        bad.add(rows.pop(), "it has no second line to make a pair")
    for number, both in enumerate(zip(rows[::2], rows[1::2], strict=True), 1):
        first, second = (_indexed(row, bad) for row in both)
        if first and second:
            lemma, _, part_of_speech = both[0].cells["lemma"].partition(" ")[0].partition(".")
            yield PairRow(str(number), Pair(lemma, part_of_speech.upper(), (first, second)), "", both[0])


def _indexed(row: Row, bad: BadRows) -> Use | None:
    words, index = tuple(row.cells["sentence"].split(" ")), row.cells.get("index", "").strip()
    if row.fault or not index.isdecimal() or int(index[:9]) >= len(words):
        bad.add(row, row.fault or f"{index[:20]!r} is not the index of one of its {len(words)} words")
        return None
    return windowed(Use(words, int(index)))


def _scws(path: Path, bad: BadRows) -> Iterator[PairRow]:
    with opened(path) as content:
        for row in tab_rows(content, path, ("id", "word1", "pos", "word2", "pos2", "text1", "text2", "rating"), 8):
            try:
                if row.fault:
                    raise WicexpError(row.fault)
                first, second = (find_use(row.cells[f"text{side}"], None, None, side) for side in "12")
                yield PairRow(
                    row.cells["id"], Pair(row.cells["word1"], row.cells["pos"].upper(), (first, second)), "", row
                )
            except WicexpError as error:
                bad.add(row, str(error))


LAYOUTS: dict[str, Callable[[Path, BadRows], Iterator[PairRow]]] = {"table": read_pairs, "usim": _usim, "scws": _scws}
