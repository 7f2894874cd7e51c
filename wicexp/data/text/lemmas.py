"""English words without their inflection."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from wicexp.data.text.tokenizer import Token, Tokenizer


@lru_cache(1 << 16)
def lemma(word: str) -> str:
    """Of a word in lower case, whatever its context: "saw" has one lemma, as a tool and as a verb."""
    import simplemma

    return simplemma.lemmatize(word, lang="en").casefold() if 0 < len(word) < 50 and word.isalpha() else word


def lemma_in(word: str, language: str) -> str:
    """The same in another language, given by its code. Where the lemmatiser lacks that, it is the word itself."""
    import simplemma

    with suppress(ValueError):
        return simplemma.lemmatize(word, lang=language).casefold()
    return word.casefold()


def is_known(word: str) -> bool:
    """Whether the lemmatiser's dictionary has it."""
    import simplemma

    return bool(word) and simplemma.is_known(word, lang="en")


@dataclass(frozen=True)
class LemmaTokenizer(Tokenizer):
    """The same tokens with the same spans, each as its lemma."""

    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    def _tokens(self, chunk: str, offset: int) -> list[Token]:
        return [token._replace(text=_one_token(token.text)) for token in super()._tokens(chunk, offset)]


def _one_token(word: str) -> str:
    return base_form if (base_form := lemma(word)).isalpha() else word
