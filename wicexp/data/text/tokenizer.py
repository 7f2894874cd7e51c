"""The tokenizer that corpora, models and tasks share, with the sentence boundaries of a prepared corpus.

Text is split at white space into *chunks*, and a chunk's tokens depend on nothing outside it. So a corpus can tokenize
each distinct chunk once, and text that was tokenized before comes out like its raw form.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import ClassVar, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from wicexp.data.text.uses import Span

VERSION = 1
"""The version that models and shards store. A change to any token needs a new one, with the old rules kept."""

UNKNOWN_TOKEN = "<UNK>"
SENTENCE_END = "<eos>"
"""A token that occurs only in Penn Treebank, and in text from `PtbTokenizer`."""

_TITLES = "mrs?|ms|dr|st|mt|prof|rev|capt|col|gen|lt|sgt|messrs|mme|mlle|vs"
_TOKEN = regex.compile(
    r"""
      <unk> | -[lr][rsc]b-(?![\p{L}\p{N}]) | `` | ''                           # Penn Treebank's escapes
    | \.{3,} | -{2,}                                                           # An ellipsis or a dash
    | (?P<acronym> \p{L}(?:\.\p{L})+ (?![\p{L}\p{M}\p{N}]) \.?+ )              # U.S.
    | (?:TITLES)\.(?!\.)                                                       # Mr.
    | '(?:s|re|ve|ll|d|m)(?![\p{L}\p{M}\p{N}])                                 # A clitic that is split off already
    | \p{Nd}+(?:[.,:]\p{Nd}+)+                                                 # 1,200.50
    | (?P<word> [\p{L}\p{N}][\p{L}\p{M}\p{N}]* (?:'\p{L}[\p{L}\p{M}\p{N}]*)* ) # A word, with any apostrophes in it
    | \P{Z}\p{M}*                                                              # Any other character, with its accents
    """.replace("TITLES", _TITLES),
    regex.VERBOSE | regex.IGNORECASE,
)
_FINAL_CLITIC = re.compile(r"(?:(?<=[^'])(?:n't|'(?:s|re|ve|ll|d|m))|(?<=^can)not|(?<=^gon|^wan)na|(?<=^got)ta)$", re.I)
"""Matches what Penn Treebank splits from the end of a word, as in did|n't, can|not and gon|na."""
_SIMPLE_CHUNK = re.compile(
    rf"""
    (["(]*)                                        # Opening marks
    (?!(?:{_TITLES})\.|cannot|gonna|wanna|gotta)
    ([a-z]+|[0-9]+)                                # A word that needs no special rule, or a number
    ('s)?
    ([",;:!?)]*\.?[",;:)]*)                        # Closing marks
    """,
    re.IGNORECASE | re.ASCII | re.VERBOSE,
)
_CHUNK = re.compile(r"\S+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_GRAPHEME = regex.compile(r"\X")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cc}\p{Cs}\p{Variation_Selector}]")
_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´′", "'")  # Single quotes
    | dict.fromkeys("“”„‟«»″", '"')  # Double quotes
    | dict.fromkeys("‐‑‒–−", "-")  # Hyphens, short dashes and the minus sign
    | dict.fromkeys("—―", "--")  # Long dashes
    | {"…": "..."}
)
"""A translation table that maps each typographic mark to its ASCII form."""
_TREEBANK_ESCAPES = {
    "``": '"',
    "''": '"',
    "`": "'",
    "<unk>": UNKNOWN_TOKEN,
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
}

# A chunk's *role* is a combination of these bit flags, from which sentence boundaries are decided.
_FULL_STOP = 1
_OTHER_FINAL_MARK = 2  # The chunk ends with !, ? or an ellipsis.
_ONLY_CLOSES = 4  # The chunk has nothing but closing quotes and brackets.
_STARTS_LOWER_CASE = 8
_LONE_QUOTE = 16  # The chunk is a straight double quote, which may open or close.

_CLOSING_TOKENS = frozenset("\"')]}")
_CLOSING_CHUNK = re.compile(r"(?:['’”»)\]}]|-r[rsc]b-)+", re.I)
_ABBREVIATION = re.compile(
    r"\W*(?:[a-hj-z]|pp|vol|fig|ca|cf|approx|al|inc|ltd|co|jr|sr|ed|op|jan|feb|aug|sept|oct|nov|dec)\.", re.I
)


class Token(NamedTuple):
    """A normalised word, and its position in the raw text.

    Attributes:
        text: The word after normalisation, which may differ from the raw characters.
        start: The offset of its first character in the raw text.
        end: The offset after its last character.
    """

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into words and punctuation marks as Penn Treebank does, so that "didn't" is "did" and "n't".

    Quotes and dashes get their ASCII forms, accents are composed, and invisible characters are dropped.

    Attributes:
        lowercase: Whether the tokens are in lower case.
    """

    lowercase: bool = True
    retokenizes: ClassVar[bool] = False
    """Whether a subclass joins or drops the default tokens, and so needs a sentence's raw text, not its words."""

    def tokenize(self, text: str) -> list[Token]:
        """Split text into tokens with their character offsets.

        Args:
            text: Raw text, or text that is already tokenized.

        Returns:
            The tokens in order, each with its `text` and its offsets `start` and `end`.
        """
        return [token for chunk in _CHUNK.finditer(text) for token in self._tokenize_chunk(chunk[0], chunk.start())]

    def words(self, text: str) -> list[str]:
        """Split text into words. This is faster than `tokenize`.

        Args:
            text: Raw text, or text that is already tokenized.

        Returns:
            The texts of the tokens that `tokenize` gives.
        """
        if text.isascii():
            normalised = text.lower() if self.lowercase else text
            # Fast path for the most common input: one plain word with some punctuation around it.
            simple_chunk = _SIMPLE_CHUNK.fullmatch(normalised)
            if simple_chunk:
                opening_marks, word, clitic, closing_marks = simple_chunk.groups()
                if clitic:
                    return [*opening_marks, word, clitic, *closing_marks]
                return [*opening_marks, word, *closing_marks]
            if text.isprintable():
                return [word for word, _, _ in _split_normalised(normalised)]
        return [token.text for token in self.tokenize(text)]

    def sentences(self, text: str) -> list[list[Token]]:
        """Split text into sentences by the rules that a corpus is prepared with, which also suit lower-case text.

        Args:
            text: Running text. A blank line always ends a sentence, and a single line break counts as a space.

        Returns:
            The tokens of each sentence.
        """
        chunks = list(_CHUNK.finditer(text))
        if not chunks:
            return []
        tokens_by_chunk = []
        roles = []
        for chunk in chunks:
            tokens = self._tokenize_chunk(chunk[0], chunk.start())
            tokens_by_chunk.append(tokens)
            roles.append(chunk_role(chunk[0], [token.text for token in tokens]))
        ends_paragraph = [
            _BLANK_LINE.search(text, chunk.end(), following.start()) is not None
            for chunk, following in pairwise(chunks)
        ]
        ends_paragraph.append(True)

        ends_sentence = sentence_ends(np.array(roles, np.uint8), np.array(ends_paragraph))
        boundaries = [0, *(np.flatnonzero(ends_sentence) + 1)]
        sentences = []
        for start, end in pairwise(boundaries):
            sentence = list(chain.from_iterable(tokens_by_chunk[start:end]))
            if sentence:
                sentences.append(sentence)
        return sentences

    def _tokenize_chunk(self, chunk: str, offset: int) -> list[Token]:
        """Tokenize a run of characters without white space that starts `offset` characters into the text."""
        if chunk.isascii() and chunk.isprintable():
            normalised = chunk.lower() if self.lowercase else chunk
            return [Token(word, offset + start, offset + end) for word, start, end in _split_normalised(normalised)]
        normalised, raw_spans = self._normalise(chunk)
        tokens = []
        for word, start, end in _split_normalised(normalised):
            raw_start, _ = raw_spans[start]
            _, raw_end = raw_spans[end - 1]
            tokens.append(Token(word, offset + raw_start, offset + raw_end))
        return tokens

    def _normalise(self, chunk: str) -> tuple[str, list[Span]]:
        """Return the normalised spelling and, for each of its characters, the span of `chunk` that it came from."""
        spellings = []
        raw_spans = []
        for grapheme in _GRAPHEME.finditer(chunk):
            spelling = grapheme[0]
            if not (spelling.isascii() and spelling.isprintable()):
                spelling = _INVISIBLE.sub("", spelling).translate(_ASCII_PUNCTUATION)
                # NFKC is right for ligatures and full-width forms, but would glue the letters of ™ to a word.
                is_letter_or_full_width = spelling[:1].isalpha() or "！" <= spelling[:1] <= "～"
                spelling = unicodedata.normalize("NFKC" if is_letter_or_full_width else "NFC", spelling)
            if self.lowercase:
                spelling = unicodedata.normalize("NFC", spelling.replace("İ", "i").casefold())
            spellings.append(spelling)
            raw_spans += [grapheme.span()] * len(spelling)
        return "".join(spellings), raw_spans


def _split_normalised(text: str) -> list[tuple[str, int, int]]:
    """Return each token with its start and end. These are bare tuples, which are much faster to make than Tokens."""
    tokens = []
    for match in _TOKEN.finditer(text):
        word = match[0]
        start, end = match.span()
        if match.lastgroup == "word":
            clitics = []
            while clitic := _FINAL_CLITIC.search(word):
                clitics.append((clitic[0], start + clitic.start(), start + clitic.end()))
                word = word[: clitic.start()]
            tokens.append((word, start, start + len(word)))
            tokens += reversed(clitics)
        elif match.lastgroup == "acronym":
            tokens.append((word.rstrip(".") + ".", start, end))
        elif word.startswith("..."):
            tokens.append(("...", start, end))
        elif word.startswith("--"):
            tokens.append(("--", start, end))
        else:
            tokens.append((_TREEBANK_ESCAPES.get(word.lower(), word), start, end))
    return tokens


def chunk_role(chunk: str, words: list[str]) -> int:
    """Return a chunk's role: the bit flags from which `sentence_ends` finds sentence boundaries."""
    role = _STARTS_LOWER_CASE if chunk[0].islower() else 0
    if chunk[-1].isalpha():
        return role
    if not words or _CLOSING_CHUNK.fullmatch(chunk):
        return _ONLY_CLOSES
    if chunk == '"':
        return _LONE_QUOTE
    last_word = next((word for word in reversed(words) if word not in _CLOSING_TOKENS), "")
    if last_word in (".", SENTENCE_END) and not _ABBREVIATION.fullmatch(chunk):
        return role | _FULL_STOP
    if last_word in ("!", "?", "..."):
        return role | _OTHER_FINAL_MARK
    return role


def sentence_ends(roles: NDArray[np.uint8], ends_paragraph: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the chunks that end a sentence. Both arguments and the result have one item for each chunk.

    A full stop ends a sentence. So do "!", "?" and "...", unless a lower-case word follows. A *closer*, which is a
    chunk of closing quotes or brackets, stays with the sentence before it.
    """
    is_closer = _has_bit(roles, _ONLY_CLOSES) | (_has_bit(roles, _LONE_QUOTE) & ends_paragraph)
    is_closer[1:] &= ~ends_paragraph[:-1]  # The first chunk of a paragraph closes nothing.
    # A closer takes the role of the nearest earlier chunk that is not a closer.
    last_non_closer = np.maximum.accumulate(np.where(is_closer, 0, np.arange(len(roles))))
    inherited_roles = roles[last_non_closer]

    lower_case_follows = _has_bit(np.roll(roles, -1), _STARTS_LOWER_CASE)
    closer_follows = np.roll(is_closer, -1)
    has_full_stop = _has_bit(inherited_roles, _FULL_STOP)
    has_other_final_mark = _has_bit(inherited_roles, _OTHER_FINAL_MARK)
    is_complete = has_full_stop | (has_other_final_mark & ~lower_case_follows)
    return (is_complete & ~closer_follows) | ends_paragraph


def _has_bit(roles: NDArray[np.uint8], bit: int) -> NDArray[np.bool_]:
    return (roles & bit) > 0
