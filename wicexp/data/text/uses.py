"""Pairs of sentences that share a focus word.

Stored runs know their data by a hash of these classes' reprs, so their names and their shown fields must stay.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Span = tuple[int, int]
_FOLLOWS_CLOSELY = re.compile(r"[.,;:!?)\]}%]+|'(?:s|re|ve|ll|d|m)", re.I)


class Words(tuple[str, ...]):
    """Words that keep the text that they were cut from, for the encoders that cut it in their own way."""

    text: str
    spans: list[Span]

    @classmethod
    def of(cls, text: str, tokens: Iterable[tuple[str, int, int]]) -> "Words":
        """From each word with its start and end in `text`."""
        tokens = list(tokens)
        words = cls(word for word, _, _ in tokens)
        words.text, words.spans = text, [(start, end) for _, start, end in tokens]
        return words


def as_written(words: Sequence[str]) -> tuple[str, list[Span]]:
    """The raw sentence and each word's span in it. Words that came already split are spaced as a writer would."""
    if isinstance(words, Words):
        return words.text, words.spans
    pieces, spans, end = [], [], 0
    for at, word in enumerate(words):
        gap = "" if not at or words[at - 1] in ("(", "[") or _FOLLOWS_CLOSELY.fullmatch(word) else " "
        pieces.append(gap + word)
        spans.append((end + len(gap), end := end + len(gap) + len(word)))
    return "".join(pieces), spans


def sentence_key(words: tuple[str, ...]) -> tuple[str, ...]:
    """Equal for two sentences only if they have the same words and were written alike."""
    return (*words, "\n", words.text) if isinstance(words, Words) else words


def plain_sentence(words: Sequence[str]) -> str:
    """Equal for two sentences that differ only in case, spacing and punctuation."""
    return "".join(filter(str.isalnum, "".join(words))).casefold()


def words_between(words: tuple[str, ...], first: int, stop: int) -> tuple[str, ...]:
    if not first and stop >= len(words):
        return words
    if not isinstance(words, Words):
        return words[first:stop]
    spans = words.spans[first:stop]
    start, end = spans[0][0], spans[-1][1]
    kept = zip(words[first:stop], spans, strict=True)
    return Words.of(words.text[start:end], ((word, a - start, b - start) for word, (a, b) in kept))


class Use(NamedTuple):
    """A sentence, and which of its words is the focus."""

    words: tuple[str, ...]
    focus: int


class Pair(NamedTuple):
    lemma: str
    part_of_speech: str
    uses: tuple[Use, Use]


@dataclass(frozen=True)
class Split:
    pairs: list[Pair]
    labels: list[bool] | None
    ids: list[str] = field(default_factory=list, repr=False, compare=False)
    """Where the file has its own."""
    has_idx: bool = field(default=False, repr=False, compare=False)
    """Whether those are from a column idx, as SuperGLUE's are."""

    def part(self, indices: list[int]) -> "Split":
        labels, ids = self.labels and [self.labels[at] for at in indices], self.ids and [self.ids[at] for at in indices]
        return Split([self.pairs[at] for at in indices], labels, ids, self.has_idx)
