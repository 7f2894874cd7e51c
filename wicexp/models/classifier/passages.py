"""Every layer's vectors for texts of any length."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from wicexp.data.corpus.packing import pack
from wicexp.data.text.tokenizer import SENTENCE_END
from wicexp.models.encoder import Encoder, Vectors

_ENDS = frozenset([".", "!", "?", SENTENCE_END])
_NUMBERS_AT_ONCE = 60_000_000


def text_tokens(encoder: Encoder, texts: Iterable[str]) -> Iterator[list[str]]:
    words = lru_cache(1 << 19)(encoder.tokenizer.words)
    return ([token for chunk in text.split() for token in words(chunk)] for text in texts)


def text_layers(encoder: Encoder, texts: Iterable[list[str]]) -> Iterator[Vectors]:
    """(layers, words, width) for each text in turn. It is read in passages of whole sentences, as in training."""
    some, size = [], 0
    for tokens in texts:
        some.append(tokens)
        size += (len(tokens) + 1) * len(encoder.stacked_states) * encoder.layer_width
        if size >= _NUMBERS_AT_ONCE:
            yield from _encoded(encoder, some)
            some, size = [], 0
    yield from _encoded(encoder, some)


def _encoded(encoder: Encoder, texts: list[list[str]]) -> list[Vectors]:
    places = [(at, *span) for at, tokens in enumerate(texts) for span in _passages(tokens, encoder.passage_length)]
    layers = [np.empty((len(encoder.stacked_states), len(tokens), encoder.layer_width), np.float32) for tokens in texts]
    for index, states in encoder.checked_states([texts[at][a:b] for at, a, b in places], encoder.stacked_states):
        at, start, end = places[index]
        for layer, name in enumerate(encoder.stacked_states):
            layers[at][layer, start:end] = states[name]
    return layers


def _passages(tokens: list[str], room: int) -> Iterable[tuple[int, int]]:
    if len(tokens) <= room:
        return [(0, len(tokens))] if tokens else []
    ends = np.array([*(at for at, token in enumerate(tokens[:-1], 1) if token in _ENDS), len(tokens)])
    return pairwise([0, *pack(ends, ends[-1:], room).tolist()])
