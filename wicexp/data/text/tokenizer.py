"""The one tokeniser and sentence splitter.

Text is cut at white space into *chunks*, and a chunk's tokens depend on nothing outside it. So a corpus can tokenise
each distinct chunk once, and text that was tokenised before comes out like its raw form.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

VERSION = 1
"""Saved with models and shards. A change to any token needs a new version, with the old rules kept for old models."""

UNKNOWN_TOKEN = "<UNK>"
SENTENCE_END = "<eos>"
"""Only in Penn Treebank, and in text that is read in its manner."""

_TITLES = "mrs?|ms|dr|st|mt|prof|rev|capt|col|gen|lt|sgt|messrs|mme|mlle|vs"
_TOKEN = regex.compile(
    r"""
      <unk> | -[lr][rsc]b-(?![\p{L}\p{N}]) | `` | '' | \.{3,} | -{2,}
    | (?P<acronym> \p{L}(?:\.\p{L})+ (?![\p{L}\p{M}\p{N}]) \.?+ )
    | (?:TITLES)\.(?!\.)
    | '(?:s|re|ve|ll|d|m)(?![\p{L}\p{M}\p{N}])
    | \p{Nd}+(?:[.,:]\p{Nd}+)+
    | (?P<word> [\p{L}\p{N}][\p{L}\p{M}\p{N}]* (?:'\p{L}[\p{L}\p{M}\p{N}]*)* )
    | \P{Z}\p{M}*
    """.replace("TITLES", _TITLES),
    regex.VERBOSE | regex.IGNORECASE,
)
_CLITIC = re.compile(r"(?:(?<=[^'])(?:n't|'(?:s|re|ve|ll|d|m))|(?<=^can)not|(?<=^gon|^wan)na|(?<=^got)ta)$", re.I)
_SIMPLE_CHUNK = re.compile(
    rf"""(["(]*)(?!(?:{_TITLES})\.|cannot|gonna|wanna|gotta)([a-z]+|[0-9]+)('s)?([",;:!?)]*\.?[",;:)]*)""",
    re.I | re.ASCII,
)
_CHUNK = re.compile(r"\S+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_GRAPHEME = regex.compile(r"\X")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cc}\p{Cs}\p{Variation_Selector}]")
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´′", "'")
    | dict.fromkeys("“”„‟«»″", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("—―", "--")
    | {"…": "..."}
)
_SPELLINGS = {"``": '"', "''": '"', "`": "'", "<unk>": UNKNOWN_TOKEN} | {
    f"-{name}-": bracket for name, bracket in zip(["lrb", "rrb", "lsb", "rsb", "lcb", "rcb"], "()[]{}", strict=True)
}

# What a chunk means to the sentence splitter, as bits.
_STOP, _MARK, _CLOSER, _LOWER, _QUOTE = 1, 2, 4, 8, 16
_CLOSING = frozenset("\"')]}")
_ONLY_CLOSING = re.compile(r"(?:['’”»)\]}]|-r[rsc]b-)+", re.I)
_ABBREVIATION = re.compile(
    r"\W*(?:[a-hj-z]|pp|vol|fig|ca|cf|approx|al|inc|ltd|co|jr|sr|ed|op|jan|feb|aug|sept|oct|nov|dec)\.", re.I
)


class Token(NamedTuple):
    """A word as the model reads it, and its characters `start:end` in the user's own text."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenizer:
    lowercase: bool = True
    cuts_anew = False
    """Whether it joins or drops the usual tokens, and so must read a sentence's text instead of its words."""

    def tokenize(self, text: str) -> list[Token]:
        return [token for chunk in _CHUNK.finditer(text) for token in self._tokens(chunk[0], chunk.start())]

    def words(self, text: str) -> list[str]:
        """The tokens without their spans, and with a short cut for the commonest kinds of chunk."""
        if text.isascii():
            plain = text.lower() if self.lowercase else text
            if simple := _SIMPLE_CHUNK.fullmatch(plain):
                before, word, clitic, after = simple.groups()
                return [*before, word, clitic, *after] if clitic else [*before, word, *after]
            if text.isprintable():
                return [word for word, _, _ in _split(plain)]
        return [token.text for token in self.tokenize(text)]

    def sentences(self, text: str) -> list[list[Token]]:
        """Split text into sentences. A blank line always ends one; a single line break is a space."""
        chunks = list(_CHUNK.finditer(text))
        if not chunks:
            return []
        tokens = [self._tokens(chunk[0], chunk.start()) for chunk in chunks]
        roles = [chunk_role(chunk[0], [t.text for t in piece]) for chunk, piece in zip(chunks, tokens, strict=True)]
        last = [bool(_BLANK_LINE.search(text, a.end(), b.start())) for a, b in pairwise(chunks)]
        ends = np.flatnonzero(sentence_ends(np.array(roles, np.uint8), np.array([*last, True]))) + 1
        sentences = ([token for piece in tokens[start:end] for token in piece] for start, end in pairwise([0, *ends]))
        return [sentence for sentence in sentences if sentence]

    def _tokens(self, chunk: str, offset: int) -> list[Token]:
        if chunk.isascii() and chunk.isprintable():
            plain = chunk.lower() if self.lowercase else chunk
            return [Token(word, offset + start, offset + end) for word, start, end in _split(plain)]
        plain, origins = self._normalise(chunk)
        return [Token(word, offset + origins[a][0], offset + origins[b - 1][1]) for word, a, b in _split(plain)]

    def _normalise(self, chunk: str) -> tuple[str, list[tuple[int, int]]]:
        """Give the plain spelling and, for each of its characters, the span of `chunk` that it came from."""
        pieces, origins = [], []
        for grapheme in _GRAPHEME.finditer(chunk):
            piece = grapheme[0]
            if not (piece.isascii() and piece.isprintable()):
                piece = _INVISIBLE.sub("", piece).translate(_PLAIN_FORMS)
                # NFKC is right for ligatures and full-width forms, but would glue the letters of ™ to a word.
                is_variant = piece[:1].isalpha() or "！" <= piece[:1] <= "～"
                piece = unicodedata.normalize("NFKC" if is_variant else "NFC", piece)
            if self.lowercase:
                piece = unicodedata.normalize("NFC", piece.replace("İ", "i").casefold())
            pieces.append(piece)
            origins += [grapheme.span()] * len(piece)
        return "".join(pieces), origins


def _split(plain: str) -> list[tuple[str, int, int]]:
    tokens = []
    for match in _TOKEN.finditer(plain):
        word, (start, end) = match[0], match.span()
        if match.lastgroup == "word":
            clitics = []
            while clitic := _CLITIC.search(word):
                clitics.append((clitic[0], start + clitic.start(), start + clitic.end()))
                word = word[: clitic.start()]
            tokens += [(word, start, start + len(word)), *reversed(clitics)]
        elif match.lastgroup == "acronym":
            tokens.append((word.rstrip(".") + ".", start, end))
        elif word.startswith(("...", "--")):
            tokens.append(("..." if word[0] == "." else "--", start, end))
        else:
            tokens.append((_SPELLINGS.get(word.lower(), word), start, end))
    return tokens


def chunk_role(chunk: str, words: list[str]) -> int:
    """Sum up a chunk and its words for `sentence_ends`."""
    role = _LOWER if chunk[0].islower() else 0
    if chunk[-1].isalpha():
        return role
    if not words or _ONLY_CLOSING.fullmatch(chunk):
        return _CLOSER
    if chunk == '"':
        return _QUOTE
    last = next((word for word in reversed(words) if word not in _CLOSING), "")
    if last in (".", SENTENCE_END) and not _ABBREVIATION.fullmatch(chunk):
        return role | _STOP
    return role | _MARK if last in ("!", "?", "...") else role


def sentence_ends(roles: NDArray[np.uint8], ends_paragraph: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the chunks that end a sentence.

    A full stop ends one. So do ! ? and ..., unless a lower-case word follows. Closing quotes and brackets stay with
    the sentence before them.
    """
    closes = ((roles & _CLOSER) > 0) | (((roles & _QUOTE) > 0) & ends_paragraph)
    closes[1:] &= ~ends_paragraph[:-1]
    latest = roles[np.maximum.accumulate(np.where(closes, 0, np.arange(len(roles))))]
    lower_follows = (np.roll(roles, -1) & _LOWER) > 0
    complete = ((latest & _STOP) > 0) | (((latest & _MARK) > 0) & ~lower_follows)
    return (complete & ~np.roll(closes, -1)) | ends_paragraph
