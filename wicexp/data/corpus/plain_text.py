"""Plain text and books: undo hard wrapping, and split what is too long to be one document."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from wicexp.data.corpus.documents import CLEANING
from wicexp.data.corpus.notes import Notes
from wicexp.data.text.lemmas import is_in_dictionary
from wicexp.errors import WicexpError

LONGEST_DOCUMENT = 8_000_000
"""More characters than any novel has. A longer text is taken for many texts put together."""
SECTION_LENGTH = 64_000
"""The approximate length in characters of the sections into which a longer text is split."""
LONGEST_RUN = 1_000_000
"""The most characters that may follow one another without white space."""

_BOUNDARIES_BY_STRENGTH = ("\n\n", ".\n", "\n", ". ", " ")
_WHITE_SPACE = re.compile(r"\s")
_SENTENCE_END = re.compile(r"""[.!?…:]["'’”»)\] ]*$""")
_SINGLE_LINE_BREAK = re.compile(r"(?<=\S)[^\S\n]*\n(?=[^\S\n]*\S)")
_GUTENBERG_START = re.compile(r"\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*")
_GUTENBERG_END = re.compile(r"\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG")
_OLD_GUTENBERG_START = re.compile(r"\*END\*? ?THE SMALL PRINT![^\n]*")
_OLD_GUTENBERG_END = re.compile(r"\n\W*End of (?:th(?:e|is) )?Project Gutenberg", re.I)
_DOUBLE_LINE_BREAK = re.compile(r"(?<=\S)[^\S\n]*\n[^\S\n]*\n(?=[^\S\n]*\S)")
_HYPHEN_AT_A_LINE_END = re.compile(r"\b([^\W\d_]+)-\n[^\S\n]*([^\W\d_]+)")
_SENTENCE_END_IN_A_LINE = re.compile(r"""[.!?]["'’”»)]* +\S""")
_BREAK_IN_A_SENTENCE = re.compile(r"(?<=[\w,;])[^\S\n]*\n[^\S\n]*(?=[a-zà-ÿ])")

# The signs of hard wrapping.
_NARROWEST_WRAP = 40
_NARROWEST_COLUMN = 20  # Lines this short count as wrapped only if sentences end inside them.
_MOST_LINES_FOR_A_SENTENCE = 20
_MOST_LINES_IN_A_SNIPPET = 5
_WIDEST_WRAP = 130
_WIDTH_QUANTILE = 0.95  # A few lines, such as addresses, may be longer than the width.
_FULL_LINE_SHARE_OF_WIDTH = 0.75
_LEAST_SHARE_OF_FULL_LINES = 0.3
_LEAST_SHARE_UNFINISHED = 0.5
_LINE_END_CHARACTERS = 8  # Only this much of a line is searched for the end of a sentence.


def plain_documents(fragments: Iterable[str], path: Path, notes: Notes, cleaning: int) -> Iterator[str]:
    """Turn a text, given in fragments of any size, into documents with one paragraph a line."""
    fragments = iter(fragments)
    head = []
    length = 0
    for fragment in fragments:
        head.append(fragment)
        length += len(fragment)
        if length > LONGEST_DOCUMENT:
            for section in split_into_sections(chain(head, fragments), path):
                yield unwrap(section, cleaning)
            return
    text = _without_gutenberg_licence("".join(head), notes)
    if cleaning > 2:
        text = _without_old_gutenberg_licence(text, notes)
    yield unwrap(text, cleaning)


def split_into_sections(fragments: Iterable[str], path: Path) -> Iterator[str]:
    """Split a text into consecutive sections, each ending at the strongest boundary in its second half."""
    text = ""
    for fragment in fragments:
        text += fragment
        start = 0
        while len(text) - start > SECTION_LENGTH:
            end = _section_end(text, start)
            if end is None:
                break
            yield text[start:end]
            start = end
        text = text[start:]
        if len(text) > LONGEST_RUN:
            raise WicexpError(f"{path} has over {LONGEST_RUN:,} characters without a space, so it is not prose.")
    if text.strip():
        yield text


def _section_end(text: str, start: int) -> int | None:
    """Return where the section that begins at `start` ends, or None if there is no white space to end at yet."""
    middle = start + SECTION_LENGTH // 2
    for boundary in _BOUNDARIES_BY_STRENGTH:
        position = text.rfind(boundary, middle, start + SECTION_LENGTH)
        if position >= 0:
            return position + len(boundary)
    next_space = _WHITE_SPACE.search(text, middle)
    return next_space.end() if next_space else None


def unwrap(text: str, cleaning: int = CLEANING) -> str:
    """Join the lines of each paragraph, if the text is hard-wrapped."""
    if "\n" not in text:
        return text
    sample_start = max(0, (len(text) - SECTION_LENGTH) // 2)
    sample = text[sample_start : sample_start + SECTION_LENGTH]
    if cleaning < 3:
        return _SINGLE_LINE_BREAK.sub(" ", text) if _is_wrapped(sample, _NARROWEST_WRAP) else text

    single_breaks = len(_SINGLE_LINE_BREAK.findall(sample))
    double_breaks = len(_DOUBLE_LINE_BREAK.findall(sample))
    line_count = 1 + single_breaks + double_breaks
    is_snippet = line_count <= _MOST_LINES_IN_A_SNIPPET
    if is_snippet and _SENTENCE_END.search(text.rstrip()[-_LINE_END_CHARACTERS:]):
        text = _BREAK_IN_A_SENTENCE.sub(" ", text)  # It has too few lines to show a width.
    # A list of sentences without punctuation may have lines of one width too.
    has_running_prose = len(_SENTENCE_END_IN_A_LINE.findall(sample)) >= line_count // _MOST_LINES_FOR_A_SENTENCE + 1
    is_punctuated = any(mark in sample for mark in ".!?。।")
    if not is_punctuated or not _is_wrapped(sample, _NARROWEST_COLUMN if has_running_prose else _NARROWEST_WRAP):
        return text
    is_double_spaced = has_running_prose and not is_snippet and single_breaks < line_count / _MOST_LINES_FOR_A_SENTENCE
    if is_double_spaced:
        text = _DOUBLE_LINE_BREAK.sub("\n", text)
    if "-\n" in text:
        text = _HYPHEN_AT_A_LINE_END.sub(lambda halves: rejoined_word(*halves.groups()), text)
    return _SINGLE_LINE_BREAK.sub(" ", text)


def rejoined_word(first: str, second: str) -> str:
    """Join a word that a line's end has divided. The hyphen stays in a compound, such as "well-known"."""
    are_two_words = is_in_dictionary(first.lower()) and is_in_dictionary(second.lower())
    is_compound = second[0].isupper() or (are_two_words and not is_in_dictionary((first + second).lower()))
    return f"{first}-{second}" if is_compound else first + second


def _is_wrapped(sample: str, narrowest_width: int) -> bool:
    """Detect hard wrapping: many lines have about the same width, and most of those lines end inside a sentence."""
    lines = [line for line in map(str.rstrip, sample.split("\n")) if line]
    if not lines:
        return False
    lengths = sorted(map(len, lines))
    width = lengths[int(_WIDTH_QUANTILE * len(lines))]
    if not narrowest_width <= width <= _WIDEST_WRAP:
        return False
    full_lines = [line for line in lines if len(line) >= _FULL_LINE_SHARE_OF_WIDTH * width]
    if len(full_lines) < _LEAST_SHARE_OF_FULL_LINES * len(lines):
        return False
    unfinished_lines = [line for line in full_lines if not _SENTENCE_END.search(line[-_LINE_END_CHARACTERS:])]
    return len(unfinished_lines) >= _LEAST_SHARE_UNFINISHED * len(full_lines)


def _without_gutenberg_licence(text: str, notes: Notes) -> str:
    """Remove the licence text before and after a single Project Gutenberg book."""
    start = _GUTENBERG_START.search(text)
    end = _GUTENBERG_END.search(text)
    if not start or not end:
        return text
    if _GUTENBERG_START.search(text, start.end()):  # The file holds several books.
        return text
    notes.add("Project Gutenberg licences removed")
    return text[start.end() : end.start()]


def _without_old_gutenberg_licence(text: str, notes: Notes) -> str:
    """Remove the "small print" that Project Gutenberg put before its books until 2003, and the closing line."""
    starts = list(_OLD_GUTENBERG_START.finditer(text))
    if len(starts) != 1 or starts[0].end() > max(SECTION_LENGTH // 2, len(text) // 2):
        return text
    notes.add("Project Gutenberg licences removed")
    end = _OLD_GUTENBERG_END.search(text, starts[0].end())
    return text[starts[0].end() : end.start() if end else len(text)]
