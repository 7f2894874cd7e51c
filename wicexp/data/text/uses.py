"""A word in its sentence, pairs of such uses, and a benchmark's splits of pairs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Span = tuple[int, int]
"""Character offsets (start, end), where the end is exclusive as in a slice."""

_TAKES_NO_SPACE_BEFORE = re.compile(r"[.,;:!?)\]}%]+|'(?:s|re|ve|ll|d|m)", re.I)
_OPENING_BRACKETS = ("(", "[")


class Words(tuple[str, ...]):
    """A tuple of words that also keeps their raw text, for encoders that have their own tokenizer."""

    text: str
    spans: list[Span]

    @classmethod
    def of(cls, text: str, tokens: Iterable[tuple[str, int, int]]) -> "Words":
        """Build the words of `text` from tokens, each of which is a word with its start and its end."""
        tokens = list(tokens)
        words = cls(word for word, _, _ in tokens)
        words.text = text
        words.spans = [(start, end) for _, start, end in tokens]
        return words


def as_written(words: Sequence[str]) -> tuple[str, list[Span]]:
    """Return the raw sentence and each word's span in it. Words that came already split are spaced as in prose."""
    if isinstance(words, Words):
        return words.text, words.spans
    text = ""
    spans = []
    for index, word in enumerate(words):
        may_follow_space = index > 0 and words[index - 1] not in _OPENING_BRACKETS
        if may_follow_space and not _TAKES_NO_SPACE_BEFORE.fullmatch(word):
            text += " "
        spans.append((len(text), len(text) + len(word)))
        text += word
    return text, spans


def sentence_key(words: tuple[str, ...]) -> tuple[str, ...]:
    """Return a key that two sentences share only if they have the same words and the same raw text."""
    if isinstance(words, Words):
        return (*words, "\n", words.text)
    return words


def plain_sentence(words: Sequence[str]) -> str:
    """Return a key that two sentences share if they differ only in case, spacing and punctuation."""
    return "".join(filter(str.isalnum, "".join(words))).casefold()


def words_between(words: tuple[str, ...], first: int, stop: int) -> tuple[str, ...]:
    """Return `words[first:stop]`, with the matching raw text if `words` is a `Words`."""
    if first == 0 and stop >= len(words):
        return words
    if not isinstance(words, Words):
        return words[first:stop]
    spans = words.spans[first:stop]
    text_start = spans[0][0]
    text_end = spans[-1][1]
    tokens = [
        (word, start - text_start, end - text_start)
        for word, (start, end) in zip(words[first:stop], spans, strict=True)
    ]
    return Words.of(words.text[text_start:text_end], tokens)


class Use(NamedTuple):
    """One use of a word: a sentence and the index of its target word. `find_use` builds a Use from raw text.

    Attributes:
        words: The sentence's words and punctuation marks, in their original case. A multi-word target is one item.
        focus: The index of the target word in `words`.
    """

    words: tuple[str, ...]
    focus: int


class Pair(NamedTuple):
    """Two uses of a word, whose meanings are to be compared. `find_pair` builds a Pair from raw text.

    Attributes:
        lemma: The word that the two sentences share.
        part_of_speech: "N", "V" or the data set's own tag. It is empty where none is known.
        uses: The two uses.
    """

    lemma: str
    part_of_speech: str
    uses: tuple[Use, Use]


@dataclass(frozen=True)
class Split:
    """The pairs of one split of a benchmark, such as dev."""

    pairs: list[Pair]
    labels: list[bool] | None
    """Whether the two uses of each pair have the same sense. It is None for an unlabelled split."""
    ids: list[str] = field(default_factory=list, repr=False, compare=False)
    """Each pair's id, where the split was read from a file."""
    has_idx: bool = field(default=False, repr=False, compare=False)
    """Whether the ids are from a column idx, as in SuperGLUE's files."""

    def subset(self, indices: list[int]) -> "Split":
        """Return a split of only the pairs at these indices."""
        pairs = [self.pairs[index] for index in indices]
        labels = [self.labels[index] for index in indices] if self.labels else self.labels
        ids = [self.ids[index] for index in indices] if self.ids else []
        return Split(pairs, labels, ids, has_idx=self.has_idx)
