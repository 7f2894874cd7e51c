"""Word-usage graphs in their published layout: data/WORD/uses.csv, judgments.csv, and stats_groupings.csv."""

import logging
import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unicodedata import normalize

from wicexp.data.datasets import find_file
from wicexp.data.text.find_target import main_part, use_at
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Row, opened, tab_rows

log = logging.getLogger(__name__)

_SPAN = re.compile(r"(\d{1,9}):(\d{1,9})")


class Graph(NamedTuple):
    word: str
    uses: list[Use]
    periods: list[str]
    """Each use's."""
    judged: dict[tuple[int, int], float]
    """The median judgement of each pair of uses."""
    changes: dict[tuple[str, str], float]
    """The gold, for each two periods."""


def read_graphs(folder: Path) -> tuple[list[Graph], Counter[str]]:
    """Each word's graph, and the number of each kind of row that was left out."""
    files = sorted(folder.rglob("uses.?sv"), key=lambda path: (path.parent.name, len(path.parts)))
    if not files:
        raise WicexpError(f"{folder} has no data/WORD/uses.csv. Give the folder or the zip of word-usage graphs.")
    stats = find_file(folder, "opt/stats_groupings.?sv") or find_file(folder, "stats_groupings.?sv")
    gold: dict[str, dict[str, float]] = defaultdict(dict)
    for row in _rows(stats, "lemma", "grouping", "change_graded") if stats else ():
        if (value := _number(row.cells["change_graded"])) is not None:
            gold[normalize("NFC", row.cells["lemma"])][row.cells["grouping"]] = value
    if not stats:
        log.warning(f"{folder} has no stats_groupings.csv, so the gold is from the judgements between the periods.")
    by_word = {normalize("NFC", path.parent.name): path for path in reversed(files)}
    left_out = Counter[str]()
    graphs = [_graph(word, path, gold[word] if stats else None, left_out) for word, path in sorted(by_word.items())]
    return graphs, left_out


def _graph(word: str, path: Path, gold: dict[str, float] | None, left_out: Counter[str]) -> Graph:
    bad, uses, periods, places = BadRows(path), list[Use](), list[str](), {}
    for row in _rows(path, "identifier", "grouping", "context", "indexes_target_token"):
        context, cell = row.cells["context"], row.cells["indexes_target_token"]
        try:
            if not (spans := [(int(start), int(end)) for start, end in _SPAN.findall(cell)]):
                raise WicexpError(f"indexes_target_token is {cell[:30]!r}, not characters such as 4:8")
            uses.append(use_at(context, main_part(context, spans), "its context"))
        except WicexpError as error:
            bad.add(row, str(error))
            continue
        places[row.cells["identifier"]] = len(periods)
        periods.append(row.cells["grouping"].strip())
    if bad.lines:
        log.warning(f"{bad}\nThose uses are left out.")
        left_out["uses whose target word cannot be found"] += len(bad.lines)
    given: dict[tuple[int, int], list[float]] = defaultdict(list)
    judgements = find_file(path.parent, "judg*ments.?sv")
    for row in _rows(judgements, "identifier1", "identifier2", "judgment") if judgements else ():
        first, second = (places.get(row.cells[f"identifier{side}"]) for side in "12")
        value = _number(row.cells["judgment"])
        if first is None or second is None:
            left_out["judgements that name a use which uses.csv lacks"] += 1
        elif value is None:
            left_out["judgements that are no number"] += 1
        elif value:  # 0 means "cannot decide".
            given[min(first, second), max(first, second)].append(value)
    judged = {pair: median(values) for pair, values in given.items()}
    names, changes = sorted(set(periods)), {}
    for old, new in ((old, new) for old in names for new in names):
        between = [value for (a, b), value in judged.items() if {periods[a], periods[b]} == {old, new}]
        if gold is not None and f"{old}_{new}" in gold:
            changes[old, new] = gold[f"{old}_{new}"]
        elif gold is None and old < new and between:
            changes[old, new] = -sum(between) / len(between)
    return Graph(word, uses, periods, judged, changes)


def _rows(path: Path, *required: str) -> list[Row]:
    with opened(path) as content:
        header = content.start.lstrip().partition("\n")[0].split("\t")
        if missing := [name for name in required if name not in map(str.strip, header)]:
            raise WicexpError(f"{path} has no column {missing[0]} between its tabs.")
        rows, bad = list(tab_rows(content, path)), BadRows(path)
    for row in (row for row in rows if not row.cells.keys() >= set(required)):
        bad.add(row, "it has too few cells between its tabs")
    bad.refuse()
    return rows


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None
