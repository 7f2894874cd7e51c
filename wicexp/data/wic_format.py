"""WiC's file format. Each line has a word, its part of speech, two indices such as 2-0, and two tokenized sentences."""

import re
from collections.abc import Iterator

from wicexp.data.text.targets import Target
from wicexp.data.text.uses import Pair, Use
from wicexp.data.text.word_search import occurrences
from wicexp.errors import WicexpError
from wicexp.io import cells
from wicexp.io.rows import Row, truth

WIC_LINE = re.compile(
    r"""
    ^(?P<quote>"?) [^\t\n,;]* (?P<separator>[\t,;])  # The word
    [^\t\n,;]* (?P=separator)                        # Its part of speech
    [ "]* \d+-\d+ [ "]* (?P=separator)               # The indices
    .+ (?P=separator) .                              # The sentences
    """,
    re.MULTILINE | re.VERBOSE,
)
"""Matches a line as WiC ships it, or as a spreadsheet saves it with another separator or with quotes."""
LINE_CELL = "line"
"""The name of the cell that holds the five fields of a WiC line, joined by tabs."""

_FIELD_COUNT = 5
_INDICES = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_PART_OF_SPEECH_AND_INDICES = re.compile(r"\s[NV]\s+\d+-\d+\s")
_QUOTED_CELL = re.compile(r'"(?! )(?:[^"]|"")+"')
"""Matches a spreadsheet's quoting. A quote that opens one of WiC's sentences is a token, so a space follows it."""


def wic_rows(lines: Iterator[str], separator: str, *, is_quoted: bool) -> Iterator[Row]:
    """Read lines in WiC's format, either as published or as saved from a spreadsheet.

    A spreadsheet may have title rows at the top, which are skipped, and a sixth column of labels.
    """
    if separator == "\t" and not is_quoted:
        rows = _split_at_tabs(lines)
    else:
        rows = cells.delimited(lines, separator, width=_FIELD_COUNT)
    is_past_titles = False
    for number, values, fault in rows:
        filled_cells = [value for value in values if value.strip()]
        if len(filled_cells) > 1 or _PART_OF_SPEECH_AND_INDICES.search("".join(values)):
            is_past_titles = True
        if not is_past_titles or not filled_cells:
            continue
        fields = values
        label = ""
        has_label = len(values) > _FIELD_COUNT and truth(values[_FIELD_COUNT]) is not None
        if has_label:
            fields = values[:_FIELD_COUNT]
            label = values[_FIELD_COUNT]
        yield Row(f"line {number}", {LINE_CELL: "\t".join(fields), "label": label}, fault)


def _split_at_tabs(lines: Iterator[str]) -> Iterator[cells.Cells]:
    """Split lines at tabs. Quotes are ordinary text, unless a spreadsheet put them around a whole cell."""
    for number, line in enumerate(lines, 1):
        yield cells.Cells(number, [_unquote(cell) for cell in line.rstrip().split("\t")])


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(cell) else cell


def parse_wic_line(line: str) -> Pair:
    """Parse five fields between tabs. The words stay as WiC tokenized them."""
    fields = [field.strip(" ") for field in line.rstrip().split("\t")]
    indices = _INDICES.fullmatch(fields[2]) if len(fields) == _FIELD_COUNT else None
    if not indices:
        raise WicexpError(
            "expected five fields between tabs: word, part of speech, indices such as 2-0, and two sentences."
        )
    lemma, part_of_speech, _, sentence1, sentence2 = fields
    first = _use_at_index(sentence1, int(indices[1]), side=1)
    second = _use_at_index(sentence2, int(indices[2]), side=2)
    return Pair(lemma, part_of_speech, (first, second))


def _use_at_index(sentence: str, index: int, side: int) -> Use:
    words = tuple(sentence.split(" "))  # The indices count single ASCII spaces. A no-break space is inside a word.
    if index >= len(words):
        raise WicexpError(f"index {index} is past the {len(words)} words of sentence {side}.")
    return Use(words, index)


def wic_targets(pair: Pair) -> list[Target]:
    """Return a parsed pair's two targets as character spans, so that they can be checked against the lemma."""
    targets = []
    for side, use in enumerate(pair.uses, 1):
        sentence = " ".join(use.words)
        form = use.words[use.focus]
        start = sum(len(word) + 1 for word in use.words[: use.focus])
        span = (start, start + len(form))
        word_spans = [span] if form == pair.lemma else occurrences(sentence, pair.lemma)
        targets.append(Target(sentence, span, pair.lemma, word_spans, f"sentence{side}"))
    return targets
