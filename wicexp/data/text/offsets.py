"""Tell what a user's offsets count: characters with or without the marks, UTF-16 units, or bytes."""

from wicexp.data.text.marks import Unmarked
from wicexp.data.text.uses import Span
from wicexp.data.text.word_search import UNSPACED, occurrences


def intended_span(sentence: str, unmarked: Unmarked, word: str, span: Span) -> Span:
    """Turn offsets into a sentence into character offsets into its text without marks.

    Offsets count the sentence's characters. If they then miss the word, they may count without the marks, or in
    UTF-16 as JavaScript does, or in bytes.
    """
    has_one_reading = sentence.isascii() and not unmarked.removed
    if has_one_reading or min(span) < 0:
        return span
    text = unmarked.text
    in_characters = unmarked.from_original(span)
    in_utf16 = unmarked.from_original(_as_characters(sentence, span, "utf-16-le", unit_size=2))
    in_bytes = unmarked.from_original(_as_characters(sentence, span, "utf-8", unit_size=1))
    readings = [in_characters, span, in_utf16, in_bytes]
    if len(set(readings)) == 1:
        return in_characters
    start, end = in_characters
    if word and not unmarked.marks and text[start:end].casefold() == word.casefold():
        return in_characters

    marked_spans = [mark.span for mark in unmarked.marks]
    for reading in readings:
        if reading in marked_spans:
            return reading
    word_spans = occurrences(text, word) if word else []
    for reading in readings:
        if reading in word_spans:
            return reading
    for reading in (in_characters, span, in_utf16):
        if _is_whole_words(text, reading):
            return reading
    return in_characters


def _as_characters(sentence: str, span: Span, encoding: str, unit_size: int) -> Span:
    """Convert offsets that count an encoding's units of `unit_size` bytes. One past the end stays as far past it."""
    encoded = sentence.encode(encoding, "replace")
    unit_count = len(encoded) // unit_size

    def convert(offset: int) -> int:
        characters_before = len(encoded[: unit_size * offset].decode(encoding, "ignore"))
        return characters_before + max(0, offset - unit_count)

    start, end = span
    return convert(start), convert(end)


def _is_whole_words(text: str, span: Span) -> bool:
    start, end = span
    if not start < end <= len(text):
        return False
    if not (text[start].isalnum() and text[end - 1].isalnum()):
        return False
    if UNSPACED.search(text, start, end):
        return True
    splits_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
    return not splits_a_word
