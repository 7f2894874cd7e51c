"""Check that offsets or marks point at a form of the word that the user gave."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple

from wicexp.data.text import forms
from wicexp.data.text.languages import ENGLISH, foreign_language, without_accents
from wicexp.data.text.lemmas import is_in_dictionary
from wicexp.data.text.uses import Span
from wicexp.errors import WicexpError

_CLITIC_STARTS = ("'", "’", "n't", "n’t")
_SHORTEST_STEM = 3
_LEAST_SIMILARITY = 0.5
"""The lowest similarity ratio between a word and its inflected form, in a language other than English."""
_MOST_CHARACTERS_COMPARED = 100


class Target(NamedTuple):
    """The place in a sentence where the user's offsets, marks or word put the target."""

    sentence: str
    span: Span
    word: str
    """The word as the user gave it. It is empty if the user gave only offsets or a mark."""
    word_spans: list[Span]
    """The spans of all forms of `word` in the sentence."""
    name: str
    """What messages call the sentence, such as "sentence1"."""


def require_on_word(targets: Sequence[Target]) -> None:
    """Raise an error if the target of a sentence, or either target of a pair, is not a form of the given word.

    In a pair of English and another language, the word needs to be in only one of the sentences.
    """
    misses = [target for target in targets if target.word and not _is_on_word(target)]
    if not misses:
        return
    are_english = [foreign_language(target.sentence, [ENGLISH]) is None for target in targets]
    is_cross_lingual = any(are_english) and not all(are_english)
    if is_cross_lingual and len(misses) < len(targets):
        return
    complaints = " ".join(_mismatch_message(target) for target in misses)
    raise WicexpError(f"{complaints} For an irregular form, leave the word out.")


def _mismatch_message(target: Target) -> str:
    start, end = target.span
    pointed_at = _whole_words(target)
    complaint = f"In {target.name}, {start}:{end} is {pointed_at[:40]!r}, which is no form of {target.word[:40]!r}."
    if target.word_spans:
        word_start, word_end = target.word_spans[0]
        return f"{complaint} That word is at {word_start}:{word_end}."
    return complaint


def _is_on_word(target: Target) -> bool:
    """Tell whether the span is on a form of the word, trying the most reliable tests first."""
    start, end = target.span
    if any(word_start < end and word_end > start for word_start, word_end in target.word_spans):
        return True
    if target.sentence[start:end].startswith(_CLITIC_STARTS):  # Such as 've for "have".
        return True
    written = without_accents(_whole_words(target)).casefold()
    word = without_accents(target.word).casefold().replace("_", " ")
    written_words = written.replace("-", " ").split()
    wanted_words = word.replace("-", " ").split()
    if any(forms.may_be_form(form, wanted) for form, wanted in product(written_words, wanted_words)):
        return True
    # A similar spelling is not enough if the word itself occurs elsewhere in the sentence.
    if target.word_spans:
        return False
    if foreign_language(target.sentence, [ENGLISH]):
        matcher = SequenceMatcher(a=written[:_MOST_CHARACTERS_COMPARED], b=word[:_MOST_CHARACTERS_COMPARED])
        return matcher.ratio() >= _LEAST_SIMILARITY
    return _looks_derived(written, word)


def _looks_derived(written: str, word: str) -> bool:
    """Tell whether an English word seems to be derived from `word`, or to be an abbreviation of `word`."""
    if len(written) >= _SHORTEST_STEM and word.startswith(written):
        return True
    if is_in_dictionary(written):  # Such as "banker" or "riverbank" for "bank", but not "banana".
        return written.startswith(word) or written.endswith(word)
    stem = word[: max(_SHORTEST_STEM, len(word) - 1)]
    return stem in written


def _whole_words(target: Target) -> str:
    """Return the text at the span, widened to whole words. Scripts without letter case are not widened."""
    sentence = target.sentence
    start, end = target.span
    while start > 0 and _is_cased(sentence[start - 1]) and _is_cased(sentence[start]):
        start -= 1
    while end < len(sentence) and _is_cased(sentence[end - 1]) and _is_cased(sentence[end]):
        end += 1
    return sentence[start:end].strip()


def _is_cased(character: str) -> bool:
    return character.islower() or character.isupper()
