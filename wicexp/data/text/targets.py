"""Check that offsets or marks point at a form of the word that was given."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from wicexp.data.text import forms
from wicexp.data.text.languages import ENGLISH, foreign_language, without_accents
from wicexp.data.text.lemmas import is_known, lemma_in
from wicexp.data.text.uses import Span
from wicexp.errors import WicexpError

_CLITICS = ("'", "’", "n't", "n’t")
_SHORTEST_STEM = 3
_LEAST_LIKENESS = 0.5
"""Of a word's spelling and that of an inflected form, in another language than English."""


class Target(NamedTuple):
    """Where the user's offsets or marks put a word."""

    sentence: str
    span: Span
    word: str
    """As the user gave it. Empty if there is none."""
    found: list[Span]
    """Where the sentence has an English form of that word."""
    name: str
    """Of the sentence, for messages."""


def require_on_word(targets: Sequence[Target]) -> None:
    """Refuse the targets of one sentence, or of a pair, if any is no form of its word.

    In a pair of English and another language, the word needs to be in only one of the sentences.
    """
    misses = [target for target in targets if target.word and not _is_on_word(target)]
    if not misses:
        return
    is_english = {foreign_language(target.sentence, [ENGLISH]) is None for target in targets}
    if len(misses) < len(targets) and len(is_english) > 1:
        return
    raise WicexpError(" ".join([*map(_complaint, misses), "For an irregular form, leave the word out."]))


def _complaint(target: Target) -> str:
    start, end = target.span
    pointed_at = _whole_words(target)
    complaint = f"In {target.name}, {start}:{end} is {pointed_at[:40]!r}, which is no form of {target.word[:40]!r}."
    if target.found:
        return f"{complaint} That word is at {target.found[0][0]}:{target.found[0][1]}."
    return complaint


def _is_on_word(target: Target) -> bool:
    start, end = target.span
    if any(first < end and last > start for first, last in target.found):
        return True
    written = without_accents(_whole_words(target)).casefold()
    word = without_accents(target.word).casefold().replace("_", " ")
    if target.sentence[start:end].startswith(_CLITICS):  # Such as 've for "have".
        return True
    parts = [(form, part) for form in written.replace("-", " ").split() for part in word.replace("-", " ").split()]
    if any(forms.may_be_form(form, part) for form, part in parts):
        return True
    language = foreign_language(target.sentence, [ENGLISH])
    if language and lemma_in(_whole_words(target), language) == target.word.casefold():
        return True
    if target.found:  # A mere likeness does not count where the word itself is elsewhere in the sentence.
        return False
    if language:
        return SequenceMatcher(None, written[:100], word[:100]).ratio() >= _LEAST_LIKENESS
    if is_known(written):  # Such as "banker" or "riverbank" for "bank", but not "banana".
        return written.startswith(word) or written.endswith(word) or _is_start_of(word, written)
    stem = word[: max(_SHORTEST_STEM, len(word) - 1)]
    return stem in written or _is_start_of(word, written)


def _is_start_of(word: str, written: str) -> bool:
    return len(written) >= _SHORTEST_STEM and word.startswith(written)


def _whole_words(target: Target) -> str:
    """The text at the span, with the rest of any word that it cuts in a script with spaces."""
    sentence = target.sentence
    start, end = target.span
    while start > 0 and _is_cased(sentence[start - 1]) and _is_cased(sentence[start]):
        start -= 1
    while end < len(sentence) and _is_cased(sentence[end - 1]) and _is_cased(sentence[end]):
        end += 1
    return sentence[start:end].strip()


def _is_cased(character: str) -> bool:
    return character.islower() or character.isupper()
