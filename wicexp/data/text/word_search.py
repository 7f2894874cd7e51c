"""Find the forms of a word or a phrase in a sentence."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

import regex

from wicexp.data.text import foreign_forms, forms
from wicexp.data.text.languages import ENGLISH, foreign_language, has_english_words
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Span

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
"""Matches a character of a script that puts no spaces between its words."""

_CASED = Tokenizer(lowercase=False)
_LOWERCASING = Tokenizer()
_PARTICLE = regex.compile(
    "about|across|along|apart|around|aside|away|back|by|down|forward|in|off|on|out|over|round|through|together|up"
)
_MOST_WORDS_BEFORE_A_PARTICLE = 4
"""How many words may come between a verb and its particle. There are three in "turn the old radio down"."""


def occurrences(sentence: str, word: str, language: str | None = None) -> list[Span]:
    """Return the spans of the word's forms, from left to right. Without `language`, the sentence's is detected."""
    if UNSPACED.search(word):
        return [match.span() for match in regex.finditer(regex.escape(word.strip()), sentence)]
    language = language or foreign_language(sentence, [ENGLISH]) or ENGLISH
    if language == ENGLISH:
        return _english_spans(sentence, word)
    is_form = partial(foreign_forms.is_form, language=language)
    certain_spans = _foreign_spans(sentence, word, is_form)
    if has_english_words(sentence):  # This may be the English half of a pair in two languages.
        return _english_spans(sentence, word) or certain_spans
    may_be_form = partial(foreign_forms.may_be_form, language=language)
    # The English rules come last, in case the sentence's language was misjudged.
    return certain_spans or _foreign_spans(sentence, word, may_be_form) or _english_spans(sentence, word)


def _foreign_spans(sentence: str, word: str, is_form: Callable[[str, str], bool]) -> list[Span]:
    """Find the runs of words that `is_form` matches with the word or phrase. Words also end at apostrophes."""
    phrase = foreign_forms.WORD.findall(word)
    if not phrase:
        return []
    tokens = [Token(match[0], *match.span()) for match in foreign_forms.WORD.finditer(sentence)]
    return _phrase_spans(tokens, [token.text for token in tokens], phrase, is_form)


def _english_spans(sentence: str, word: str) -> list[Span]:
    """Try three searches in turn until one finds a match.

    They find certain forms (`is_form`), possible forms (`may_be_form`), and a phrasal verb that is separated from its
    particle.
    """
    phrase = _LOWERCASING.words(word.replace("_", " "))
    if not phrase:
        return []
    tokens = _CASED.tokenize(sentence)
    spellings = [plain_spelling(token.text) for token in tokens]
    return (
        _phrase_spans(tokens, spellings, phrase, forms.is_form)
        or _phrase_spans(tokens, spellings, phrase, forms.may_be_form)
        or _split_verb_spans(tokens, spellings, phrase)
    )


def plain_spelling(word: str) -> str:
    """Return a word in lower case, with the tokenizer's plain forms of its letters and marks."""
    return word.lower() if word.isascii() else "".join(_LOWERCASING.words(word))


def _phrase_spans(
    tokens: list[Token], spellings: list[str], phrase: list[str], is_form: Callable[[str, str], bool]
) -> list[Span]:
    """Find the runs of tokens that match the phrase word by word, according to `is_form`."""
    spans = []
    for first in range(len(tokens) - len(phrase) + 1):
        stop = first + len(phrase)
        if is_form(spellings[first], phrase[0]) and all(map(is_form, spellings[first + 1 : stop], phrase[1:])):
            spans.append((tokens[first].start, tokens[stop - 1].end))
    return spans


def _split_verb_spans(tokens: list[Token], spellings: list[str], phrase: list[str]) -> list[Span]:
    """Find a phrasal verb whose particle follows soon after, before any punctuation. The span is the verb's alone."""
    if len(phrase) != 2 or not _PARTICLE.fullmatch(phrase[1]):
        return []
    verb, particle = phrase
    spans = []
    for index, token in enumerate(tokens):
        if not forms.may_be_form(spellings[index], verb):
            continue
        latest_particle = index + 1 + _MOST_WORDS_BEFORE_A_PARTICLE
        rest_of_clause = takewhile(_is_word, spellings[index + 1 : latest_particle + 1])
        if particle in rest_of_clause:
            spans.append((token.start, token.end))
    return spans


def _is_word(token: str) -> bool:
    return token[-1:].isalnum()
