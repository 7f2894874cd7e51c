"""Words without their inflection. The lemmatiser is imported on first use, to keep start-up short."""

from dataclasses import dataclass
from functools import lru_cache

from typing_extensions import override

from wicexp.data.text.tokenizer import Token, Tokenizer

_LONGEST_WORD = 49
_LEMMATISER_CODES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb"}
"""The languages for which the lemmatiser has another code than the language identifier."""


@lru_cache(1 << 16)
def lemma(word: str) -> str:
    """Return the English lemma of a lower-case word. Context is ignored: the noun and verb "saw" get one lemma."""
    import simplemma

    if not word.isalpha() or len(word) > _LONGEST_WORD:
        return word
    return simplemma.lemmatize(word, lang="en").casefold()


@lru_cache(1 << 16)
def lemma_in(word: str, language: str) -> str:
    """Return a word's lemma in the language with this code, or the word itself if the lemmatiser lacks the language."""
    import simplemma

    try:
        return simplemma.lemmatize(word, lang=_LEMMATISER_CODES.get(language, language)).casefold()
    except ValueError:
        return word.casefold()


def is_in_dictionary(word: str, language: str = "en") -> bool:
    """Tell whether the lemmatiser has a dictionary of the language, and the word is in it."""
    import simplemma

    try:
        return bool(word) and simplemma.is_known(word, lang=_LEMMATISER_CODES.get(language, language))
    except ValueError:
        return False


@dataclass(frozen=True)
class LemmaTokenizer(Tokenizer):
    """Gives the default tokens with their spans, but spells each as its lemma."""

    @override
    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    @override
    def _tokenize_chunk(self, chunk: str, offset: int) -> list[Token]:
        tokens = super()._tokenize_chunk(chunk, offset)
        return [token._replace(text=_lemma_as_one_token(token.text)) for token in tokens]


def _lemma_as_one_token(word: str) -> str:
    """Return the word's lemma, or the word itself if the lemma has a space or punctuation and would be split."""
    base_form = lemma(word)
    return base_form if base_form.isalpha() else word
