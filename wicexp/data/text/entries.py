"""A tokeniser for a vocabulary that someone else made, whose entries the usual tokens would cut apart or respell."""

import unicodedata
from collections.abc import Container

from wicexp.data.text.tokenizer import Token, Tokenizer

_MOST_JOINED = 8
_PUNCTUATION = frozenset(".,;:!?()[]{}\"'")


class EntryTokenizer(Tokenizer):
    """Takes the longest run of the usual tokens that is an entry as it is written, such as x-ray or straße."""

    cuts_anew = True
    entries: Container[str]

    def __init__(self, *, lowercase: bool, entries: Container[str]) -> None:
        vars(self).update(lowercase=lowercase, entries=entries)

    def entry(self, text: str) -> str | None:
        """The entry that spells this word. Those of phrases have underscores for spaces."""
        written = "_".join(text.split())
        composed = unicodedata.normalize("NFC", written)
        spellings = written, composed, composed.lower(), composed.lower().replace("’", "'")
        return next((spelling for spelling in spellings if spelling in self.entries), None)

    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    def _tokens(self, chunk: str, offset: int) -> list[Token]:
        usual, tokens, first = super()._tokens(chunk, 0), [], 0
        while first < len(usual):
            word, start, end = usual[first]
            last = first
            for at in reversed(range(first, min(first + _MOST_JOINED, len(usual)))):
                is_bare = not _PUNCTUATION & {usual[first].text, usual[at].text}  # "bank." is two tokens in any case.
                if is_bare and (entry := self.entry(chunk[start : usual[at].end])):
                    word, end, last = entry, usual[at].end, at
                    break
            tokens.append(Token(word, offset + start, offset + end))
            first = last + 1
        return tokens
