"""Check the sentences that a user hands to a `Model`, and tokenize them for its encoder."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wicexp.data.text.marks import without_marks
from wicexp.data.text.uses import Span, Words
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import LanguageCheck
from wicexp.models.spans import spans_of

MAX_SENTENCE_TOKENS = 100_000
"""The most tokens that `embed` takes in a sentence, since the memory for reading one grows with its length."""


class SentenceTooLong(WicexpError):
    """The sentence at `index` in a list is over the limit. The message names it by `place`, or else by `index`."""

    def __init__(self, index: int, place: str | None = None) -> None:
        self.index = index
        place = place or f"sentences[{index}]"
        super().__init__(f"{place} has over {MAX_SENTENCE_TOKENS:,} words. Split it into sentences.")


class TokenizedSentence(NamedTuple):
    """The tokens that an encoder reads, and the span among them of each word that gets a vector."""

    tokens: Sequence[str]
    word_spans: list[Span]


def tokenize_sentence(encoder: Encoder, sentence: object, index: int) -> TokenizedSentence:
    """Tokenize a string or a list of words. A string gets a vector for each token. Messages name it by `index`."""
    tokens: Sequence[str]
    if isinstance(sentence, str):
        # Splitting at spaces stops just past the limit, and spares tokenizing a huge text.
        word_count = len(sentence.split(maxsplit=MAX_SENTENCE_TOKENS))
        if word_count > MAX_SENTENCE_TOKENS:
            raise SentenceTooLong(index)
        if encoder.reads_raw_text:  # Such an encoder reads the text itself, and the tokens only mark its words.
            tokens = Words.of(sentence, encoder.tokenizer.tokenize(sentence))
        else:
            tokens = encoder.tokenizer.words(sentence)
        word_spans = [(position, position + 1) for position in range(len(tokens))]
    else:
        words: list[Any] = list(sentence) if isinstance(sentence, Iterable) else [sentence]
        if not all(isinstance(word, str) for word in words):
            raise WicexpError(f"sentences[{index}] is {sentence!r:.60}: give a string or a list of strings.")
        tokens_by_word = encoder.tokenize_words(words)
        tokens = [token for word in tokens_by_word for token in word]
        word_spans = spans_of(tokens_by_word)
    if len(tokens) > MAX_SENTENCE_TOKENS:
        raise SentenceTooLong(index)
    return TokenizedSentence(tokens, word_spans)


def is_collection(value: object) -> bool:
    """Whether a value holds several items. A string does not count, although it can be iterated over."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def check_target_arguments(sentence: object, word: object, span: object, suffix: str = "") -> None:
    """Check the types of a sentence and of the word or span that names its target.

    In a pair, `suffix` is "1" or "2", and completes the arguments' names in the messages.
    """
    if not isinstance(sentence, str) or not isinstance(word, str | None):
        raise WicexpError(f"sentence{suffix} and word must be strings.")
    if span is not None and not _is_pair_of_integers(span):
        raise WicexpError(f"span{suffix} is {span!r:.40}: give two whole numbers, (start, end).")


def _is_pair_of_integers(value: object) -> bool:
    if not isinstance(value, Sequence) or len(value) != 2:
        return False
    return all(isinstance(item, int | np.integer) for item in value)


def checked_text(sentence: str, word: str | None, span: Span | None, check: LanguageCheck, suffix: str = "") -> str:
    """Return a sentence without its marks. Refuse arguments of the wrong type, and a language that fails the check."""
    check_target_arguments(sentence, word, span, suffix)
    name = f"sentence{suffix}" if suffix else "The sentence"
    text = without_marks(sentence, name).text
    check.require(text, name)
    return text


def raw_text(sentence: object) -> str:
    """Return a sentence's text, to tell its language from. A value of the wrong type is refused later, and has none."""
    if isinstance(sentence, str):
        return sentence
    words = sentence if isinstance(sentence, Collection) else ()
    return " ".join(word for word in words if isinstance(word, str))
