"""Tell when a text is in a language that a model was not trained on."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import regex

from wicexp.data.text.content_words import FUNCTION_WORDS
from wicexp.data.text.lemmas import is_known

ENGLISH = "en"

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_ACCENT = regex.compile(r"\p{M}")
_LONGEST_SAMPLE = 1000
"""In characters."""
_ENGLISH_SHARE, _FOREIGN_SHARE = 0.85, 0.34
"""Of a text's words, the share that the English dictionary has."""
_CLEAR_ODDS = 50
"""Of the likeliest language against the model's."""
_LIKELY, _DOUBTFUL = 0.5, 0.1
"""Where few words are English, it is enough that one language is this likely, and the model's are this doubtful."""
_NO_LANGUAGE = "zxx"


def foreign_language(text: str, languages: Sequence[str]) -> str | None:
    """The code of the text's language if that is clearly none of `languages`, and else None.

    A wrong refusal costs more than a missed one, so a short text that could be either counts as readable.
    """
    sample = text[:_LONGEST_SAMPLE].encode(errors="replace").decode()
    words = _WORD.findall(sample)
    if not words:
        return None
    has_little_english = False
    if ENGLISH in languages:
        english_share = sum(map(_is_english, words)) / len(words)
        if english_share >= _ENGLISH_SHARE or _is_english_but_for_names(words):
            return None
        has_little_english = english_share <= _FOREIGN_SHARE and len(words) > 3
    probabilities = dict(_identifier().rank(sample))
    if not probabilities.keys() >= set(languages):  # It could not recognise the model's own language.
        return None
    likeliest = max(probabilities, key=probabilities.__getitem__)
    own = sum(probabilities[language] for language in languages)
    is_clear = probabilities[likeliest] > _CLEAR_ODDS * own
    is_likely = has_little_english and probabilities[likeliest] > _LIKELY and own < _DOUBTFUL
    return likeliest if (is_clear or is_likely) and likeliest != _NO_LANGUAGE else None


def is_english_word(word: str, sentence: str) -> bool:
    """Whether the English dictionary has the word, and the sentence around it is in no other language."""
    return is_known(word.lower()) and foreign_language(sentence, [ENGLISH]) is None


def without_accents(word: str) -> str:
    """Also with plain letters for ligatures and the long s."""
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", word))


@lru_cache(1 << 16)
def _is_english(word: str) -> bool:
    return is_known(word) or is_known(without_accents(word).lower())


def _is_english_but_for_names(words: list[str]) -> bool:
    others = [word for word in words if not word[0].isupper()]
    return all(map(_is_english, others)) and not FUNCTION_WORDS.isdisjoint(others)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
