"""Plain text and books: undo hard wrapping, and cut what is too long to be one document."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from wicexp.data.corpus.notes import Notes
from wicexp.errors import WicexpError

LONGEST_DOCUMENT = 8_000_000
"""In characters; longer than any novel. A longer text is taken for many texts put together."""
BLOCK = 64_000
LONGEST_RUN = 1_000_000
_WIDEST_WRAP = 130
_SENTENCE_END = re.compile(r"""[.!?…:]["'’”»)\] ]*$""")
_LINE_BREAK = re.compile(r"(?<=\S)[^\S\n]*\n(?=[^\S\n]*\S)")
_GUTENBERG_START = re.compile(r"\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*")
_GUTENBERG_END = re.compile(r"\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG")


def plain_documents(pieces: Iterable[str], path: Path, notes: Notes) -> Iterator[str]:
    """Turn a text, given in pieces of any size, into documents with one paragraph a line."""
    pieces = iter(pieces)
    head, size = [], 0
    for piece in pieces:
        head.append(piece)
        size += len(piece)
        if size > LONGEST_DOCUMENT:
            for block in blocks(chain(head, pieces), path):
                yield _unwrap(block)
            return
    yield _unwrap(_without_gutenberg_licence("".join(head), notes))


def blocks(pieces: Iterable[str], path: Path) -> Iterator[str]:
    """Cut a text into contiguous blocks, at the strongest boundary near the end of each."""
    text = ""
    for piece in pieces:
        text, start = text + piece, 0
        while len(text) - start > BLOCK and (end := _boundary(text, start)):
            yield text[start:end]
            start = end
        text = text[start:]
        if len(text) > LONGEST_RUN:
            raise WicexpError(f"{path} has over {LONGEST_RUN:,} characters without a space, so it is not prose.")
    if text.strip():
        yield text


def _boundary(text: str, start: int) -> int | None:
    for mark in ("\n\n", ".\n", "\n", ". ", " "):
        if (at := text.rfind(mark, start + BLOCK // 2, start + BLOCK)) >= 0:
            return at + len(mark)
    space = re.compile(r"\s").search(text, start + BLOCK // 2)
    return space.end() if space else None


def _unwrap(text: str) -> str:
    return _LINE_BREAK.sub(" ", text) if _is_wrapped(text) else text


def _is_wrapped(text: str) -> bool:
    """Hard-wrapped text has many lines of about one width, and they mostly stop inside a sentence."""
    middle = max(0, (len(text) - BLOCK) // 2)
    lines = [line for line in map(str.rstrip, text[middle : middle + BLOCK].split("\n")) if line]
    width = sorted(map(len, lines))[int(0.95 * len(lines))] if lines else 0
    if not 40 <= width <= _WIDEST_WRAP:
        return False
    full = [line for line in lines if len(line) >= 0.75 * width]
    unfinished = sum(not _SENTENCE_END.search(line[-8:]) for line in full)
    return len(full) >= 0.3 * len(lines) and unfinished >= 0.5 * len(full)


def _without_gutenberg_licence(text: str, notes: Notes) -> str:
    start, end = _GUTENBERG_START.search(text), _GUTENBERG_END.search(text)
    if not start or not end or _GUTENBERG_START.search(text, start.end()):
        return text
    notes.add("Project Gutenberg licences removed")
    return text[start.end() : end.start()]
