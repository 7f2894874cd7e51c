"""Tell when a text is in a language that a model was not trained on."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex

from wicexp.data.text.content_words import FUNCTION_WORDS
from wicexp.data.text.lemmas import is_in_dictionary

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

ENGLISH = "en"

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_ACCENT = regex.compile(r"\p{M}")
_CHARACTERS_READ = 1000
_NO_LANGUAGE = "zxx"

# The share of a text's words that the English dictionary has.
_SURELY_ENGLISH_SHARE = 0.85
_LITTLE_ENGLISH_SHARE = 0.34
_FEWEST_WORDS_FOR_A_SHARE = 4

# A text is foreign if another language is this many times as probable as the model's languages together.
_CLEAR_ODDS = 50
# A text with few English words is also foreign if another language is above the first probability, and the model's
# languages are together below the second.
_LIKELY_PROBABILITY = 0.5
_DOUBTFUL_PROBABILITY = 0.1


def foreign_language(text: str, languages: Sequence[str]) -> str | None:
    """Return the code of the text's language if it is clearly not in `languages`, and otherwise None.

    Wrongly refusing a text is worse than missing a foreign text, so a short, ambiguous text gives None.
    """
    # Encoding and decoding replaces any lone surrogates.
    sample = text[:_CHARACTERS_READ].encode(errors="replace").decode()
    words = _WORD.findall(sample)
    if not words:
        return None
    has_little_english = False
    if ENGLISH in languages:
        english_share = sum(map(_is_english, words)) / len(words)
        if english_share >= _SURELY_ENGLISH_SHARE or _is_english_but_for_names(words):
            return None
        has_little_english = english_share <= _LITTLE_ENGLISH_SHARE and len(words) >= _FEWEST_WORDS_FOR_A_SHARE

    probabilities = dict(_identifier().rank(sample))
    if any(language not in probabilities for language in languages):
        return None  # The identifier does not know one of the model's languages.
    likeliest = max(probabilities, key=lambda language: probabilities[language])
    if likeliest == _NO_LANGUAGE:
        return None
    expected_probability = sum(probabilities[language] for language in languages)
    is_clear = probabilities[likeliest] > _CLEAR_ODDS * expected_probability
    is_likely = probabilities[likeliest] > _LIKELY_PROBABILITY and expected_probability < _DOUBTFUL_PROBABILITY
    if is_clear or (is_likely and has_little_english):
        return likeliest
    return None


def is_english_word(word: str, sentence: str) -> bool:
    """Tell whether the English dictionary has the word, and the sentence is not in a foreign language."""
    return is_in_dictionary(word.lower()) and foreign_language(sentence, [ENGLISH]) is None


def without_accents(word: str) -> str:
    """Remove a word's accents, and write its ligatures and any long s with plain letters."""
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", word))


@lru_cache(1 << 16)
def _is_english(word: str) -> bool:
    return is_in_dictionary(word) or is_in_dictionary(without_accents(word).lower())


def _is_english_but_for_names(words: list[str]) -> bool:
    """Tell whether the words without a capital are all English, and include a function word."""
    lower_case_words = [word for word in words if not word[0].isupper()]
    return all(map(_is_english, lower_case_words)) and not FUNCTION_WORDS.isdisjoint(lower_case_words)


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
