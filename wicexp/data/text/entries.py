"""A tokenizer for an external vocabulary, such as GloVe's, whose entries the default tokenizer would alter."""

import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field

from typing_extensions import override

from wicexp.data.text.tokenizer import Token, Tokenizer

_MOST_TOKENS_IN_AN_ENTRY = 8
_PUNCTUATION = frozenset(".,;:!?()[]{}\"'")


@dataclass(frozen=True)
class EntryTokenizer(Tokenizer):
    """Joins the longest run of default tokens whose raw text is a vocabulary entry, such as x-ray or straße."""

    entries: Container[str] = field(kw_only=True, repr=False, compare=False)
    retokenizes = True

    def entry(self, text: str) -> str | None:
        """Return the entry that spells this word or phrase, if any. Entries have underscores for spaces."""
        written = "_".join(text.split())
        composed = unicodedata.normalize("NFC", written)
        lower_case = composed.lower()
        for spelling in (written, composed, lower_case, lower_case.replace("’", "'")):
            if spelling in self.entries:
                return spelling
        return None

    @override
    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    @override
    def _tokenize_chunk(self, chunk: str, offset: int) -> list[Token]:
        default_tokens = super()._tokenize_chunk(chunk, 0)
        tokens = []
        first = 0
        while first < len(default_tokens):
            word, length = self._longest_entry(chunk, default_tokens[first : first + _MOST_TOKENS_IN_AN_ENTRY])
            start = default_tokens[first].start
            end = default_tokens[first + length - 1].end
            tokens.append(Token(word, offset + start, offset + end))
            first += length
        return tokens

    def _longest_entry(self, chunk: str, tokens: list[Token]) -> tuple[str, int]:
        """Return the longest entry at the start of `tokens` and its length in tokens, or else the first token and 1."""
        first = tokens[0]
        for length in range(len(tokens), 0, -1):
            last = tokens[length - 1]
            if first.text in _PUNCTUATION or last.text in _PUNCTUATION:
                continue  # "bank." is two tokens even if the vocabulary has it.
            entry = self.entry(chunk[first.start : last.end])
            if entry:
                return entry, length
        return first.text, 1
