"""Raw text as Mikolov's Penn Treebank would have it, for the models that were trained on that."""

import re
from dataclasses import asdict, dataclass

from wicexp.data.text.lemmas import LemmaTokenizer
from wicexp.data.text.tokenizer import SENTENCE_END, Token, Tokenizer

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


@dataclass(frozen=True)
class PtbTokenizer(Tokenizer):
    """Numbers are N, a sentence's last mark is <eos>, other punctuation goes, and hyphenated words stay whole."""

    cuts_anew = True

    def words(self, text: str) -> list[str]:
        return [token.text for token in self.tokenize(text)]

    def _tokens(self, chunk: str, offset: int) -> list[Token]:
        if chunk in ("N", SENTENCE_END):
            return [Token(chunk, offset, offset + len(chunk))]
        joined: list[Token] = []
        for token in super()._tokens(chunk, offset):
            if len(joined) > 1 and joined[-1].text == "-" and joined[-2].text[-1].isalnum() and token.text[0].isalnum():
                joined[-2:] = [Token(f"{joined[-2].text}-{token.text}", joined[-2].start, token.end)]
            else:
                joined.append(token)
        kept: list[Token] = []
        for token in joined:
            text = _spelling(token.text)
            if text and not (text == SENTENCE_END and kept and kept[-1].text == text):
                kept.append(token._replace(text=text))
        return kept


def _spelling(word: str) -> str:
    if word in (".", "!", "?"):
        return SENTENCE_END
    if _NUMBER.fullmatch(word):
        return "N"
    return word if word in ("$", "&", "#") or not word.isascii() or any(map(str.isalnum, word)) else ""


def make_tokenizer(settings: dict) -> Tokenizer:
    """From what a model or a corpus has saved."""
    kind = PtbTokenizer if settings.get("ptb") else LemmaTokenizer if settings.get("lemmatize") else Tokenizer
    return kind(settings["lowercase"])


def tokenizer_settings(tokenizer: Tokenizer) -> dict[str, bool]:
    kinds = {"ptb": PtbTokenizer, "lemmatize": LemmaTokenizer}
    return asdict(tokenizer) | {name: isinstance(tokenizer, kind) for name, kind in kinds.items()}
