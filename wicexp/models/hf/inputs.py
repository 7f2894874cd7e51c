"""Turn sentences into a Hugging Face model's subwords, and find each word's span among them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import regex

from wicexp.data.text.tokenizer import UNKNOWN_TOKEN
from wicexp.data.text.uses import Span, Words, as_written
from wicexp.models.hf.marking import CLOSING_MARK, OPENING_MARK, Marking
from wicexp.models.spans import spans_of

if TYPE_CHECKING:
    from transformers import BatchEncoding, PreTrainedTokenizerBase

MOST_SUBWORDS = 512
"""The maximum length of an input, even if the model accepts longer ones."""
_RESERVED_POSITIONS = 2
"""Some models, such as RoBERTa, start their position ids at 2, and so accept two subwords fewer."""
# The first alternative matches another spelling of a Latin letter: one with combining marks, the long s, a ligature, or
# a full-width or mathematical letter. The second matches invisible characters, such as soft hyphens, inside a word.
_LETTER_VARIANT = regex.compile(
    r"(?P<letter>\p{Latin}\p{M}+|[ſĲĳﬀ-ﬆＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3])"
    r"|(?<=\p{Latin})[\xad\u200b\u2060\ufeff]+(?=\p{Latin})"
)


class _WrittenSentence(NamedTuple):
    text: str
    word_spans: list[Span]
    """The span of each word in the characters of `text`."""


class Subwords(NamedTuple):
    """A sentence, or one input for the network, as the ids of its subwords."""

    ids: list[int]
    spans: list[Span]
    """The span of each word in `ids`. Two words may share a subword."""
    written: _WrittenSentence | None = None
    """The text that a sentence was tokenized from."""


class SubwordTokenizer:
    """Wraps a Hugging Face tokeniser. It aligns subwords with words, and cuts long sentences to the model's length."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase", positions: int) -> None:
        """`positions` is the number of position embeddings that the model has."""
        self.tokenizer = tokenizer
        self.mask_id: int | None = tokenizer.mask_token_id
        # Find the markers, such as [CLS] and [SEP], by tokenizing one word with and without them.
        with_markers = tokenizer("a")["input_ids"]
        without_markers = tokenizer("a", add_special_tokens=False)["input_ids"]
        start = with_markers.index(without_markers[0])
        self._start_markers: list[int] = with_markers[:start]
        self._end_markers: list[int] = with_markers[start + len(without_markers) :]
        longest_input = min(tokenizer.model_max_length, positions - _RESERVED_POSITIONS, MOST_SUBWORDS)
        self.window_length: int = longest_input - len(self._start_markers) - len(self._end_markers)
        """The maximum number of a sentence's subwords in one input."""
        self.reads_twice = False
        self._between_copies: list[int] = []

    @property
    def pad_id(self) -> int:
        """The id that pads a batch."""
        return self.tokenizer.pad_token_id or 0

    @property
    def _unknown_id(self) -> int:
        return self.tokenizer.unk_token_id or 0

    def read_twice(self) -> None:
        """Repeat each sentence in the input from now on, so that a left-to-right model sees the right context too.

        Such a model uses the first position as an attention sink, and the vector there says nothing about the word. So
        the input always begins with a start token, even if the tokeniser adds none.
        """
        if not self._start_markers:
            candidates = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
            available_ids = [token_id for token_id in candidates if token_id is not None]
            self._start_markers = available_ids[:1]
            self.window_length -= len(self._start_markers)
        self._between_copies = self._call_tokenizer(["\n"])["input_ids"][0]
        self.window_length = (self.window_length - len(self._between_copies)) // 2
        self.reads_twice = True

    def tokenize(self, sentences: Sequence[Sequence[str]]) -> list[Subwords]:
        """Tokenize each sentence as it was written, without markers. A word gets the subwords that overlap it."""
        written = [_with_plain_letters(_as_written(words)) for words in sentences]
        if not self.tokenizer.is_fast:
            return [self._tokenize_word_by_word(sentence) for sentence in written]
        if not written:
            return []
        encoded = self._call_tokenizer([sentence.text for sentence in written], return_offsets_mapping=True)
        return [
            self._align(ids, offsets, sentence)
            for ids, offsets, sentence in zip(encoded["input_ids"], encoded["offset_mapping"], written, strict=True)
        ]

    def word_ids(self, word: str) -> list[int]:
        """Return the ids of a word's subwords, as it is tokenized after a space."""
        if word == UNKNOWN_TOKEN:
            return [self._unknown_id]
        return self._call_tokenizer([f" {word}"])["input_ids"][0] or [self._unknown_id]

    def windows(self, sentence: Subwords, wanted: Sequence[int], *, only_once: bool = False) -> Iterator[Subwords]:
        """Yield the network's inputs for the `wanted` words, whose indices must be in increasing order.

        A sentence that fits the model is one input. A longer sentence gives a window around each group of wanted words.
        With `only_once`, a left-to-right model gets a single copy.
        """
        fits = len(sentence.ids) <= self.window_length
        # The wanted words of one input lie within this many subwords, which leaves the rest for their context.
        reach = self.window_length if fits else max(1, self.window_length // 2)
        group: list[Span] = []
        for word_index in wanted:
            start, end = sentence.spans[word_index]
            end = min(end, start + reach)
            if group:
                group_start, _ = group[0]
                if end - group_start > reach:
                    yield self._window_around(sentence.ids, group, only_once=only_once)
                    group = []
            group.append((start, end))
        if group:
            yield self._window_around(sentence.ids, group, only_once=only_once)

    def masked(self, sentence: Subwords, word_index: int) -> Subwords:
        """Return an input in which one mask token replaces a word. The input's only span marks the mask token."""
        assert self.mask_id is not None
        start, end = sentence.spans[word_index]
        before = sentence.ids[max(0, start - self.window_length) : start]
        after = sentence.ids[end : end + self.window_length]
        mask_span = (len(before), len(before) + 1)
        return self._window_around([*before, self.mask_id, *after], [mask_span], only_once=False)

    def marked(self, sentence: Subwords, word_index: int, marking: Marking) -> Subwords:
        """Return an input with marks around a word. The input's only span is what the model pools.

        As in XL-LEXEME's own code, the word and the text on each side of it are tokenized apart. If the input is too
        long, each side keeps at most half of the room that the word leaves.
        """
        assert sentence.written is not None
        text, word_spans = sentence.written
        start, end = word_spans[word_index]
        before, word, after = self._call_tokenizer([text[:start], text[start:end], text[end:]])["input_ids"]
        opening, closing = self.tokenizer([OPENING_MARK, CLOSING_MARK], add_special_tokens=False)["input_ids"]

        marker_count = len(self._start_markers) + len(self._end_markers)
        room = min(marking.max_length - marker_count, self.window_length)
        target = [*opening, *word[: room - len(opening) - len(closing)], *closing]
        if len(before) + len(target) + len(after) > room:
            room_on_each_side = (room - len(target)) // 2
            before = before[max(0, len(before) - room_on_each_side) :]
            after = after[:room_on_each_side]
        ids = [*self._start_markers, *before, *target, *after, *self._end_markers]
        pooled_span = (0, len(ids)) if marking.pooling == "mean" else (0, 1)
        return Subwords(ids, [pooled_span])

    def _window_around(self, ids: list[int], spans: list[Span], *, only_once: bool) -> Subwords:
        """Cut a window centred on `spans` out of `ids`, add the markers, and shift the spans to match."""
        first_start, _ = spans[0]
        _, last_end = spans[-1]
        centred_start = (first_start + last_end - self.window_length) // 2
        window_start = max(0, min(centred_start, len(ids) - self.window_length))
        window = ids[window_start : window_start + self.window_length]
        prefix = list(self._start_markers)
        if self.reads_twice and not only_once:
            prefix += [*window, *self._between_copies]
        shift = len(prefix) - window_start
        shifted_spans = [(start + shift, end + shift) for start, end in spans]
        return Subwords([*prefix, *window, *self._end_markers], shifted_spans)

    def _call_tokenizer(self, texts: list[str], **options: bool) -> "BatchEncoding":
        """Tokenize without markers. Text that spells a special token, such as [MASK], stays ordinary text."""
        without_surrogates = [text.encode(errors="replace").decode() for text in texts]
        return self.tokenizer(
            without_surrogates, add_special_tokens=False, split_special_tokens=True, verbose=False, **options
        )

    def _align(self, ids: list[int], offsets: list[Span], sentence: _WrittenSentence) -> Subwords:
        """Find each word's span of subwords. If the tokeniser dropped a word, insert the unknown token into `ids`."""
        subword_starts = [start for start, _ in offsets]
        subword_ends = [end for _, end in offsets]
        spans = []
        inserted_count = 0
        for word_start, word_end in sentence.word_spans:
            first = bisect_right(subword_ends, word_start) + inserted_count
            stop = bisect_left(subword_starts, word_end) + inserted_count
            has_no_subword = first >= stop or word_start == word_end
            if has_no_subword:
                ids.insert(first, self._unknown_id)
                inserted_count += 1
                stop = first + 1
            spans.append((first, stop))
        return Subwords(ids, spans, sentence)

    def _tokenize_word_by_word(self, sentence: _WrittenSentence) -> Subwords:
        """Tokenize each word alone, with the space before it, for the few tokenisers that give no offsets."""
        texts = []
        previous_end = 0
        for start, end in sentence.word_spans:
            texts.append(sentence.text[max(previous_end, start - 1) : end])
            previous_end = end
        if not texts:
            return Subwords([], [])
        ids_by_word = [ids or [self._unknown_id] for ids in self._call_tokenizer(texts)["input_ids"]]
        sentence_ids = [subword for ids in ids_by_word for subword in ids]
        return Subwords(sentence_ids, spans_of(ids_by_word), sentence)


def _as_written(words: Sequence[str]) -> _WrittenSentence:
    """Recover the original text of `Words`. Join a plain list of words, leaving out the unknown token."""
    if not isinstance(words, Words):
        words = ["" if word == UNKNOWN_TOKEN else word for word in words]
    text, word_spans = as_written(words)
    return _WrittenSentence(text, word_spans)


def _with_plain_letters(sentence: _WrittenSentence) -> _WrittenSentence:
    """Normalise typographic variants, such as the long s, ligatures and soft hyphens, and adjust the words' spans."""
    text = sentence.text
    if text.isascii():
        return sentence
    segments = []
    variant_ends = [0]
    shifts = [0]  # shifts[i] is how far the text after variant_ends[i] has moved.
    for variant in _LETTER_VARIANT.finditer(text):
        respelled = unicodedata.normalize("NFKC", variant["letter"] or "")
        segments += [text[variant_ends[-1] : variant.start()], respelled]
        variant_ends.append(variant.end())
        shifts.append(shifts[-1] + len(respelled) - len(variant[0]))
    segments.append(text[variant_ends[-1] :])

    def new_offset(offset: int) -> int:
        return offset + shifts[bisect_right(variant_ends, offset) - 1]

    word_spans = [(new_offset(start), new_offset(end)) for start, end in sentence.word_spans]
    return _WrittenSentence("".join(segments), word_spans)
