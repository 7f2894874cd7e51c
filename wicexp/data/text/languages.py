"""Identify a text's language, and tell when it is one that a model was not trained on."""

import unicodedata
from collections import Counter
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
_STANDARD_LANGUAGES = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh", "nb": "no", "nn": "no"}
"""The identifier often takes a sentence of a standard language for one of its varieties, so those are counted as it."""
SAMPLE_SIZE = 200
"""The number of texts that is enough to judge the language of a whole collection."""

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
        english_share = _english_share(words)
        if english_share >= _SURELY_ENGLISH_SHARE or _is_english_but_for_names(words):
            return None
        has_little_english = english_share <= _LITTLE_ENGLISH_SHARE and len(words) >= _FEWEST_WORDS_FOR_A_SHARE

    probabilities = _language_probabilities(sample)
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


def even_sample(texts: Sequence[str]) -> Sequence[str]:
    """Return at most `SAMPLE_SIZE` texts, evenly spaced through a collection."""
    stride = len(texts) // SAMPLE_SIZE + 1
    return texts[::stride]


def main_language(texts: Sequence[str]) -> str:
    """Return the code of a collection's language, which is English unless half of a sample is clearly in another."""
    sample = [text for text in even_sample(texts) if text.strip()]
    detected = [foreign_language(text, [ENGLISH]) for text in sample]
    foreign_counts = Counter(language for language in detected if language)
    if not foreign_counts or 2 * foreign_counts.total() < len(sample):
        return ENGLISH
    language, _ = foreign_counts.most_common(1)[0]
    return language


def pair_language(first: str, second: str) -> str:
    """Return the code of a pair's language. If only one sentence is English, it is the language of the other."""
    for text in (f"{first} {second}", first, second):
        language = foreign_language(text, [ENGLISH])
        if language:
            return language
    return ENGLISH


def language_code(stated: str | None) -> str | None:
    """Return the plain code of a language that a user has stated, such as "en" for "EN" or "en-US"."""
    if not stated:
        return None
    code = regex.split("[-_]", str(stated).lower())[0]
    return _STANDARD_LANGUAGES.get(code, code)


def has_english_words(text: str) -> bool:
    """Tell whether the English dictionary has nearly all of a text's words."""
    words = _WORD.findall(text[:_CHARACTERS_READ])
    return not words or _english_share(words) >= _SURELY_ENGLISH_SHARE


def is_english_word(word: str, sentence: str) -> bool:
    """Tell whether the English dictionary has the word, and the sentence is not in a foreign language."""
    return is_in_dictionary(word.lower()) and foreign_language(sentence, [ENGLISH]) is None


def without_accents(word: str) -> str:
    """Remove a word's accents, and write its ligatures and any long s with plain letters."""
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", word))


@lru_cache(1 << 16)
def _is_english(word: str) -> bool:
    return is_in_dictionary(word) or is_in_dictionary(without_accents(word).lower())


def _english_share(words: list[str]) -> float:
    return sum(map(_is_english, words)) / len(words)


def _is_english_but_for_names(words: list[str]) -> bool:
    """Tell whether the words without a capital are all English, and include a function word."""
    lower_case_words = [word for word in words if not word[0].isupper()]
    return all(map(_is_english, lower_case_words)) and not FUNCTION_WORDS.isdisjoint(lower_case_words)


def _language_probabilities(text: str) -> dict[str, float]:
    probabilities = dict(_identifier().rank(text))
    for variety, standard in _STANDARD_LANGUAGES.items():
        probabilities[standard] += probabilities.pop(variety, 0.0)
    return probabilities


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
