"""Check the sentences that a user hands to a `Model`, and tokenize them for its encoder."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wicexp.data.text.uses import Span, Words
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.spans import spans_of

LONGEST_SENTENCE = 100_000
"""The most words that `embed` takes in a sentence, since the memory for reading one grows with its length."""


class SentenceTooLong(WicexpError):
    """The sentence at `index` in a list is over the limit. `place` can name it otherwise, such as by its line."""

    def __init__(self, index: int, place: str | None = None) -> None:
        self.index = index
        place = place or f"sentences[{index}]"
        super().__init__(f"{place} has over {LONGEST_SENTENCE:,} words. Split it into sentences.")


class TokenizedSentence(NamedTuple):
    """The tokens that an encoder reads, and the span among them of each word that gets a vector."""

    tokens: Sequence[str]
    word_spans: list[Span]


def tokenize_sentence(encoder: Encoder, sentence: object, index: int) -> TokenizedSentence:
    """Tokenize a string, in which each token counts as a word, or a list of words. Messages name it by `index`."""
    tokens: Sequence[str]
    if isinstance(sentence, str):
        # Counting the spaces is cheap, and spares tokenizing a huge text.
        if len(sentence.split(maxsplit=LONGEST_SENTENCE)) > LONGEST_SENTENCE:
            raise SentenceTooLong(index)
        if encoder.reads_raw_text:
            tokens = Words.of(sentence, encoder.tokenizer.tokenize(sentence))
        else:
            tokens = encoder.tokenizer.words(sentence)
        word_spans = [(position, position + 1) for position in range(len(tokens))]
    else:
        words = list(sentence) if isinstance(sentence, Iterable) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise WicexpError(f"sentences[{index}] is {sentence!r:.60}: give a string or a list of strings.")
        tokens_by_word = encoder.tokenize_words(words)
        tokens = [token for word in tokens_by_word for token in word]
        word_spans = spans_of(tokens_by_word)
    if len(tokens) > LONGEST_SENTENCE:
        raise SentenceTooLong(index)
    return TokenizedSentence(tokens, word_spans)


def is_collection(value: object) -> bool:
    """Whether a value holds several items. A string does not count, although it can be iterated over."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def check_target_arguments(sentence: object, word: object, span: object, suffix: str = "") -> None:
    """Check the types of a sentence and of the word or span that names its target. `suffix` is 1 or 2 in a pair."""
    if not isinstance(sentence, str) or not isinstance(word, str | None):
        raise WicexpError(f"sentence{suffix} and word must be strings.")
    if span is None:
        return
    if not isinstance(span, Sequence) or len(span) != 2 or not all(isinstance(end, int | np.integer) for end in span):
        raise WicexpError(f"span{suffix} is {span!r:.40}: give two whole numbers, (start, end).")
