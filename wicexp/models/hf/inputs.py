"""From sentences to the pieces that a Hugging Face model reads, and to each word's place among them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import regex

from wicexp.data.text.tokenizer import UNKNOWN_TOKEN
from wicexp.data.text.uses import Span, Words, as_written
from wicexp.models.encoder import spans_of

MOST_PIECES = 512
_LETTER_VARIANT = regex.compile(
    r"(?P<letter>\p{Latin}\p{M}+|[ſĲĳﬀ-ﬆＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3])"
    r"|(?<=\p{Latin})[\xad\u200b\u2060\ufeff]+(?=\p{Latin})"
)


class Pieces(NamedTuple):
    ids: list[int]
    spans: list[Span]
    """The pieces of each word. Two words may share a piece."""


class PieceCutter:
    def __init__(self, tokenizer: Any, positions: int) -> None:
        self.tokenizer, self.mask = tokenizer, tokenizer.mask_token_id
        marked, plain = tokenizer("a")["input_ids"], tokenizer("a", add_special_tokens=False)["input_ids"]
        self._before, self._after = marked[: marked.index(plain[0])], marked[marked.index(plain[0]) + len(plain) :]
        # Some models count their positions from two.
        self.room = min(tokenizer.model_max_length, positions - 2, MOST_PIECES) - len(marked) + len(plain)
        self.reads_twice = False
        self._between_copies: list[int] = []

    def read_twice(self) -> None:
        """For a left-to-right model: feed each sentence twice, so that a word of the second copy has seen all of it.

        Such a model parks its attention on the first position, whose vector then says nothing of the word there. So
        the input begins with a start token, even where the tokeniser adds none.
        """
        start_tokens = [
            token for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id) if token is not None
        ]
        added_start = [] if self._before else start_tokens[:1]
        self._before = added_start + self._before
        self._between_copies = self._tokenized(["\n"])["input_ids"][0]
        self.room = (self.room - len(added_start) - len(self._between_copies)) // 2
        self.reads_twice = True

    def cut(self, sentences: Sequence[Sequence[str]]) -> list[Pieces]:
        """The tokeniser reads each sentence as it was written. A word gets the pieces that overlap it."""
        written = [
            as_written(words if isinstance(words, Words) else ["" if w == UNKNOWN_TOKEN else w for w in words])
            for words in sentences
        ]
        written = [_with_plain_letters(*sentence) for sentence in written]
        if not self.tokenizer.is_fast:
            return [self._without_offsets(*sentence) for sentence in written]
        if not written:
            return []
        found = self._tokenized([text for text, _ in written], return_offsets_mapping=True)
        return list(map(self._aligned, found["input_ids"], found["offset_mapping"], (spans for _, spans in written)))

    def word(self, word: str) -> list[int]:
        """Its pieces after a space."""
        ids = self._tokenized([f" {word}"])["input_ids"][0] if word != UNKNOWN_TOKEN else []
        return ids or [self.tokenizer.unk_token_id or 0]

    def windows(self, sentence: Pieces, wanted: Sequence[int], *, only_once: bool = False) -> Iterator[Pieces]:
        """Inputs for these words, in rising order: one if the sentence fits the model, and else several."""
        ids, room = sentence.ids, self.room
        reach = room if len(ids) <= room else max(1, room // 2)
        spans = [(start, min(end, start + reach)) for start, end in (sentence.spans[at] for at in wanted)]
        first = 0
        while first < len(spans):
            stop = first + 1
            while stop < len(spans) and spans[stop][1] - spans[first][0] <= reach:
                stop += 1
            start = max(0, min((spans[first][0] + spans[stop - 1][1] - room) // 2, len(ids) - room))
            window = ids[start : start + room]
            first_copy = [*window, *self._between_copies] if self.reads_twice and not only_once else []
            shift = len(self._before) + len(first_copy) - start
            marked = [*self._before, *first_copy, *window, *self._after]
            yield Pieces(marked, [(a + shift, b + shift) for a, b in spans[first:stop]])
            first = stop

    def masked(self, sentence: Pieces, word: int) -> Pieces:
        """The input with one mask token in the word's place."""
        start, end = sentence.spans[word]
        before, after = sentence.ids[max(0, start - self.room) : start], sentence.ids[end : end + self.room]
        return next(self.windows(Pieces([*before, self.mask, *after], [(len(before), len(before) + 1)]), [0]))

    def _tokenized(self, texts: list[str], **options: bool) -> Any:
        texts = [text.encode(errors="replace").decode() for text in texts]
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **options)

    def _aligned(self, ids: list[int], offsets: list[Span], words: list[Span]) -> Pieces:
        """A word of which the tokeniser leaves nothing gets an unknown piece."""
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        spans, added = [], 0
        for start, end in words:
            first, stop = bisect_right(ends, start) + added, bisect_left(starts, end) + added
            if first >= stop or start == end:
                ids.insert(first, self.tokenizer.unk_token_id or 0)
                stop, added = first + 1, added + 1
            spans.append((first, stop))
        return Pieces(ids, spans)

    def _without_offsets(self, text: str, words: list[Span]) -> Pieces:
        """For the few tokenisers that give none, each word is cut alone, with the space before it."""
        texts = [
            text[max(before, start - 1) : end]
            for (_, before), (start, end) in zip([(0, 0), *words], words, strict=False)
        ]
        found = self._tokenized(texts)["input_ids"] if texts else []
        pieces = [ids or [self.tokenizer.unk_token_id or 0] for ids in found]
        return Pieces(list(chain(*pieces)), spans_of(pieces))


def _with_plain_letters(text: str, words: list[Span]) -> tuple[str, list[Span]]:
    """Respell what only looks different, such as the long s, ligatures and soft hyphens, and move the words' spans."""
    if text.isascii():
        return text, words
    pieces, ends, shifts, position = [], [0], [0], 0
    for variant in _LETTER_VARIANT.finditer(text):
        plain = unicodedata.normalize("NFKC", variant["letter"] or "")
        pieces += [text[position : variant.start()], plain]
        position = variant.end()
        ends.append(position)
        shifts.append(shifts[-1] + len(plain) - len(variant[0]))

    def moved(index: int) -> int:
        return index + shifts[bisect_right(ends, index) - 1]

    return "".join([*pieces, text[position:]]), [(moved(start), moved(end)) for start, end in words]
