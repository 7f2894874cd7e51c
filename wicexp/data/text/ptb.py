"""Tokenize raw text in the style of Mikolov's Penn Treebank, for models that were trained on that corpus."""

import re
from dataclasses import dataclass

from typing_extensions import override

from wicexp.data.text.tokenizer import SENTENCE_END, Token, Tokenizer

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NUMBER_TOKEN = "N"
_KEPT_SYMBOLS = ("$", "&", "#")


@dataclass(frozen=True)
class PtbTokenizer(Tokenizer):
    """Numbers are N, a sentence's last mark is <eos>, other punctuation goes, and hyphenated words stay whole."""

    retokenizes = True

    @override
    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    @override
    def _tokenize_chunk(self, chunk: str, offset: int) -> list[Token]:
        if chunk in (_NUMBER_TOKEN, SENTENCE_END):
            return [Token(chunk, offset, offset + len(chunk))]
        tokens: list[Token] = []
        for token in _join_hyphenated(super()._tokenize_chunk(chunk, offset)):
            spelling = _treebank_spelling(token.text)
            repeats_sentence_end = spelling == SENTENCE_END and tokens and tokens[-1].text == SENTENCE_END
            if spelling and not repeats_sentence_end:
                tokens.append(token._replace(text=spelling))
        return tokens


def _join_hyphenated(tokens: list[Token]) -> list[Token]:
    """Join each sequence of a word, a hyphen and a word into one token."""
    joined: list[Token] = []
    for token in tokens:
        follows_word_and_hyphen = len(joined) > 1 and joined[-1].text == "-" and joined[-2].text[-1].isalnum()
        if follows_word_and_hyphen and token.text[0].isalnum():
            first = joined[-2]
            joined[-2:] = [Token(f"{first.text}-{token.text}", first.start, token.end)]
        else:
            joined.append(token)
    return joined


def _treebank_spelling(word: str) -> str:
    """Return the word as Penn Treebank has it, which is empty for most punctuation."""
    if word in (".", "!", "?"):
        return SENTENCE_END
    if _NUMBER.fullmatch(word):
        return _NUMBER_TOKEN
    if word in _KEPT_SYMBOLS or not word.isascii() or any(map(str.isalnum, word)):
        return word
    return ""
