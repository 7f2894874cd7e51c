"""Tell what a user's offsets count: characters with or without the marks, UTF-16 units, or bytes."""

from wicexp.data.text.marks import Unmarked
from wicexp.data.text.uses import Span
from wicexp.data.text.word_search import UNSPACED, occurrences


def intended_span(sentence: str, unmarked: Unmarked, word: str, span: Span) -> Span:
    """Convert a user's offsets into `sentence` to character offsets into the sentence without marks.

    By default, offsets count the characters of `sentence`. If that misses the word, three other interpretations are
    tried: characters without the marks, UTF-16 units as in JavaScript, and UTF-8 bytes.
    """
    is_unambiguous = sentence.isascii() and not unmarked.removed
    if is_unambiguous or min(span) < 0:
        return span
    text = unmarked.text
    in_characters = unmarked.from_original(span)
    in_utf16 = unmarked.from_original(_as_characters(sentence, span, "utf-16-le", unit_size=2))
    in_bytes = unmarked.from_original(_as_characters(sentence, span, "utf-8", unit_size=1))
    candidates = [in_characters, span, in_utf16, in_bytes]
    if len(set(candidates)) == 1:
        return in_characters
    start, end = in_characters
    if word and not unmarked.marks and text[start:end].casefold() == word.casefold():
        return in_characters

    marked_spans = [mark.span for mark in unmarked.marks]
    for candidate in candidates:
        if candidate in marked_spans:
            return candidate
    word_spans = occurrences(text, word) if word else []
    for candidate in candidates:
        if candidate in word_spans:
            return candidate
    for candidate in (in_characters, span, in_utf16):
        if _is_whole_words(text, candidate):
            return candidate
    return in_characters


def _as_characters(sentence: str, span: Span, encoding: str, unit_size: int) -> Span:
    """Convert offsets in an encoding's units, of `unit_size` bytes each, to character offsets.

    An offset that is n units past the end of the sentence becomes n characters past the end.
    """
    encoded = sentence.encode(encoding, errors="replace")
    unit_count = len(encoded) // unit_size

    def convert(offset: int) -> int:
        characters_before = len(encoded[: unit_size * offset].decode(encoding, errors="ignore"))
        return characters_before + max(0, offset - unit_count)

    start, end = span
    return convert(start), convert(end)


def _is_whole_words(text: str, span: Span) -> bool:
    """Tell whether the span starts and ends at word boundaries."""
    start, end = span
    if not start < end <= len(text):
        return False
    if not (text[start].isalnum() and text[end - 1].isalnum()):
        return False
    if UNSPACED.search(text, start, end):
        return True
    splits_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
    return not splits_a_word
