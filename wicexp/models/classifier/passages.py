"""Every layer's vectors for texts of any length, which are encoded in passages of whole sentences."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wicexp.data.corpus.packing import pack
from wicexp.data.text.tokenizer import SENTENCE_END
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.spans import checked_states

_SENTENCE_ENDS = frozenset([".", "!", "?", SENTENCE_END])
_NUMBERS_AT_ONCE = 60_000_000
_TOKENIZER_CACHE_SIZE = 1 << 19


class _Passage(NamedTuple):
    text_index: int
    start: int
    end: int


def text_tokens(encoder: Encoder, texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield each text's tokens. Tokenization is cached for each whitespace-separated chunk."""
    tokenize = lru_cache(maxsize=_TOKENIZER_CACHE_SIZE)(encoder.tokenizer.words)
    for text in texts:
        yield [token for chunk in text.split() for token in tokenize(chunk)]


def text_layers(encoder: Encoder, texts: Iterable[list[str]]) -> Iterator[Vectors]:
    """Yield each tokenized text's (layers, words, width) vectors. Many texts are encoded at a time."""
    numbers_per_token = len(encoder.stacked_states) * encoder.layer_width
    pending_texts = []
    pending_numbers = 0
    for tokens in texts:
        pending_texts.append(tokens)
        pending_numbers += (len(tokens) + 1) * numbers_per_token
        if pending_numbers >= _NUMBERS_AT_ONCE:
            yield from _encode_texts(encoder, pending_texts)
            pending_texts = []
            pending_numbers = 0
    yield from _encode_texts(encoder, pending_texts)


def _encode_texts(encoder: Encoder, texts: list[list[str]]) -> list[Vectors]:
    """Encode the texts passage by passage, and return each text's (layers, words, width) vectors."""
    states = encoder.stacked_states
    passages = []
    passage_tokens = []
    for text_index, tokens in enumerate(texts):
        for start, end in _passage_spans(tokens, encoder.passage_length):
            passages.append(_Passage(text_index, start, end))
            passage_tokens.append(tokens[start:end])
    layers = [np.empty((len(states), len(tokens), encoder.layer_width), np.float32) for tokens in texts]
    for index, encoded in checked_states(encoder, passage_tokens, states):
        text_index, start, end = passages[index]
        for layer, state in enumerate(states):
            layers[text_index][layer, start:end] = encoded[state]
    return layers


def _passage_spans(tokens: list[str], max_length: int) -> list[tuple[int, int]]:
    """Pack a text's sentences into passages of at most `max_length` tokens, as corpus preparation does."""
    if not tokens:
        return []
    if len(tokens) <= max_length:
        return [(0, len(tokens))]
    inner_ends = [index + 1 for index, token in enumerate(tokens[:-1]) if token in _SENTENCE_ENDS]
    sentence_ends = np.array([*inner_ends, len(tokens)])
    text_end = sentence_ends[-1:]
    passage_ends = pack(sentence_ends, text_end, max_length).tolist()
    return list(pairwise([0, *passage_ends]))
