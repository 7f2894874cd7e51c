"""Word-usage graphs in their published layout: data/WORD/uses.csv, judgments.csv, and stats_groupings.csv."""

import logging
import re
from collections import Counter, defaultdict
from itertools import combinations, product
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unicodedata import normalize

from wicexp.data.datasets import find_file
from wicexp.data.text.find_target import main_span, use_at
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.io.cells import parse_number
from wicexp.io.rows import BadRows, Row, opened, tab_rows

log = logging.getLogger(__name__)

_SPAN = re.compile(r"(\d{1,9}):(\d{1,9})")


_CANNOT_DECIDE = 0
"""The judgement of someone who could not rate a pair."""

Judgements = dict[tuple[int, int], float]
"""The median judgement of each judged pair of uses, by their indices."""


class UsageGraph(NamedTuple):
    """A word's uses with their periods, the human judgements of pairs of uses, and the gold change."""

    word: str
    uses: list[Use]
    periods: list[str]
    judgements: Judgements
    changes: dict[tuple[str, str], float]
    """The gold change for each (old, new) pair of periods."""


def read_graphs(folder: Path) -> tuple[list[UsageGraph], Counter[str]]:
    """Return each word's graph, and the number of rows that were left out, by the reason."""
    files = sorted(folder.rglob("uses.?sv"), key=lambda path: (path.parent.name, len(path.parts)))
    if not files:
        raise WicexpError(f"{folder} has no data/WORD/uses.csv. Give the folder or the zip of word-usage graphs.")
    file_by_word: dict[str, Path] = {}
    for path in files:
        word = normalize("NFC", path.parent.name)
        file_by_word.setdefault(word, path)  # The files are sorted by depth, so the least deeply nested copy is kept.

    gold = _read_gold(folder)
    if gold is None:
        log.warning(f"{folder} has no stats_groupings.csv, so the gold is from the judgements between the periods.")
    left_out: Counter[str] = Counter()
    graphs = []
    for word, path in sorted(file_by_word.items()):
        uses, periods, index_by_id = _read_uses(path, left_out)
        judgements = _read_judgements(path.parent, index_by_id, left_out)
        if gold is None:
            changes = _changes_from_judgements(periods, judgements)
        else:
            changes = _changes_from_gold(periods, gold[word])
        graphs.append(UsageGraph(word, uses, periods, judgements, changes))
    return graphs, left_out


def _read_gold(folder: Path) -> dict[str, dict[str, float]] | None:
    """Return each word's graded change for each grouping, such as 1_2, or None if the data has no such file."""
    path = find_file(folder, "opt/stats_groupings.?sv") or find_file(folder, "stats_groupings.?sv")
    if not path:
        return None
    gold: dict[str, dict[str, float]] = defaultdict(dict)
    for row in _read_rows(path, "lemma", "grouping", "change_graded"):
        change = parse_number(row.cells["change_graded"])
        if change is not None:
            word = normalize("NFC", row.cells["lemma"])
            gold[word][row.cells["grouping"]] = change
    return gold


def _read_uses(path: Path, left_out: Counter[str]) -> tuple[list[Use], list[str], dict[str, int]]:
    """Return a word's uses, their periods, and their indices by identifier. Bad rows are counted in `left_out`."""
    bad_rows = BadRows(path)
    uses: list[Use] = []
    periods = []
    index_by_id = {}
    for row in _read_rows(path, "identifier", "grouping", "context", "indexes_target_token"):
        try:
            use = _parse_use(row.cells["context"], row.cells["indexes_target_token"])
        except WicexpError as error:
            bad_rows.add(row, str(error))
            continue
        index_by_id[row.cells["identifier"]] = len(uses)
        uses.append(use)
        periods.append(row.cells["grouping"].strip())
    if bad_rows.lines:
        log.warning(f"{bad_rows}\nThose uses are left out.")
        left_out["uses whose target word cannot be found"] += len(bad_rows.lines)
    return uses, periods, index_by_id


def _parse_use(context: str, offsets: str) -> Use:
    spans = [(int(start), int(end)) for start, end in _SPAN.findall(offsets)]
    if not spans:
        raise WicexpError(f"indexes_target_token is {offsets[:30]!r}, not characters such as 4:8")
    return use_at(context, main_span(context, spans), "its context")


def _read_judgements(word_folder: Path, index_by_id: dict[str, int], left_out: Counter[str]) -> Judgements:
    """Return the median judgement of each pair of a word's uses. Bad rows are counted in `left_out`."""
    path = find_file(word_folder, "judg*ments.?sv")
    if not path:
        return {}
    ratings: dict[tuple[int, int], list[float]] = defaultdict(list)
    for row in _read_rows(path, "identifier1", "identifier2", "judgment"):
        first = index_by_id.get(row.cells["identifier1"])
        second = index_by_id.get(row.cells["identifier2"])
        rating = parse_number(row.cells["judgment"])
        if first is None or second is None:
            left_out["judgements that name a use which uses.csv lacks"] += 1
        elif rating is None:
            left_out["judgements that are no number"] += 1
        elif rating != _CANNOT_DECIDE:
            pair = (min(first, second), max(first, second))
            ratings[pair].append(rating)
    return {pair: median(values) for pair, values in ratings.items()}


def _changes_from_gold(periods: list[str], gold: dict[str, float]) -> dict[tuple[str, str], float]:
    period_pairs = product(sorted(set(periods)), repeat=2)
    return {(old, new): gold[f"{old}_{new}"] for old, new in period_pairs if f"{old}_{new}" in gold}


def _changes_from_judgements(periods: list[str], judgements: Judgements) -> dict[tuple[str, str], float]:
    """Measure change as the negated mean judgement of the pairs that have a use in each period."""
    changes = {}
    for old, new in combinations(sorted(set(periods)), 2):
        ratings_across_periods = []
        for (first, second), rating in judgements.items():
            if {periods[first], periods[second]} == {old, new}:
                ratings_across_periods.append(rating)
        if ratings_across_periods:
            changes[old, new] = -sum(ratings_across_periods) / len(ratings_across_periods)
    return changes


def _read_rows(path: Path, *required_columns: str) -> list[Row]:
    """Read a tab-separated file, and refuse it if the header or any row lacks a required column."""
    with opened(path) as content:
        first_line, _, _ = content.start.lstrip().partition("\n")
        header = [name.strip() for name in first_line.split("\t")]
        missing = [name for name in required_columns if name not in header]
        if missing:
            raise WicexpError(f"{path} has no column {missing[0]} between its tabs.")
        rows = list(tab_rows(content, path))
    bad_rows = BadRows(path)
    for row in rows:
        if any(name not in row.cells for name in required_columns):
            bad_rows.add(row, "it has too few cells between its tabs")
    bad_rows.refuse()
    return rows
