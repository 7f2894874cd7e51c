"""Split prose into the sentences and the terms of an index. A term is a word in plain lower case."""

import re
from collections.abc import Iterator
from functools import lru_cache

import regex

from wicexp.data.text.sentences import SENTENCE_GAP
from wicexp.data.text.uses import Span
from wicexp.data.text.word_search import UNSPACED, plain_spelling

_ADDRESS = r"(?:https?://|www\.)\S+"
_WORD = regex.compile(
    rf"{_ADDRESS}|({UNSPACED.pattern}|[[\p{{L}}\p{{M}}\p{{N}}\xad]--{UNSPACED.pattern}]+(?:['’][tT]\b)?)", regex.V1
)
"""Captures a word with any negation, so that "won't" is not taken for a form of "win". A web address is passed over.
In a script without spaces each character is a term, and a word is found as a phrase."""
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'t\b)?")
_NOT_IN_A_TERM = regex.compile(r"[^\p{L}\p{M}\p{N}']")
_POSSIBLE_SENTENCE_END = re.compile(r"""[.!?]["'”’»)\]]{0,2}(?= )|[。！？।؟]""")
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_SEVERAL_SPACES = re.compile("  +")
_LONGEST_SENTENCE = 1000
"""A longer run of characters, such as a paragraph without capitals, is cut into several sentences."""


def printable(text: str) -> str:
    """Replace control characters and half emojis, which no output could hold. The length stays the same."""
    return _LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", _UNPRINTABLE.sub(" ", text))


def tidy(text: str) -> str:
    """Make a text printable, without a terminal's colour codes and with single spaces."""
    return _SEVERAL_SPACES.sub(" ", printable(_COLOUR_CODE.sub("", text)))


def sentences_in(text: str) -> Iterator[tuple[int, str]]:
    """Yield each sentence of a text with its offset. A line's end always ends a sentence."""
    line_start = 0
    for line in text.split("\n"):
        for start, end in _sentence_spans(line):
            sentence = line[start:end].lstrip()
            if sentence:
                yield line_start + end - len(sentence), sentence.rstrip()
        line_start += len(line) + 1


def terms_in(sentence: str) -> list[str]:
    """Return the terms of a sentence, in the same order as `term_spans`."""
    if sentence.isascii() and "://" not in sentence and "www." not in sentence:
        return _ASCII_WORD.findall(sentence.lower())  # This is several times as fast, and gives the same.
    return [_term_of(word) for word in _WORD.findall(sentence) if word]


def term_spans(sentence: str) -> list[Span]:
    """Return the characters of each term of a sentence."""
    return [match.span() for match in _WORD.finditer(sentence) if match[1]]


@lru_cache(1 << 16)
def _term_of(word: str) -> str:
    return _NOT_IN_A_TERM.sub("", plain_spelling(word)) or "0"  # Every word must keep its position.


def _sentence_spans(line: str) -> Iterator[Span]:
    """Split where `split_sentences` does. Trying its slow pattern only after final marks saves most of the time."""
    start = 0
    for mark in _POSSIBLE_SENTENCE_END.finditer(line):
        gap = SENTENCE_GAP.match(line, mark.end())
        if gap:
            yield from _bounded_spans(line, start, gap.start())
            start = gap.end()
    yield from _bounded_spans(line, start, len(line))


def _bounded_spans(line: str, start: int, end: int) -> Iterator[Span]:
    while end - start > _LONGEST_SENTENCE:
        limit = start + _LONGEST_SENTENCE
        cuts = (line.rfind(boundary, start, limit) + 1 for boundary in (". ", "; ", " "))
        cut = next((cut for cut in cuts if cut > start), limit)
        yield start, cut
        start = cut
    yield start, end
