"""Validate an encoder's token vectors, and pool them into word vectors. A word is a span of one or more tokens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeVar

import numpy as np

from wicexp.components.arrays import checked_array
from wicexp.data.text.uses import Span, Use, as_written
from wicexp.errors import WicexpError

if TYPE_CHECKING:
    from tqdm import tqdm

    from wicexp.models.encoder import Encoder, Vectors

Rows = TypeVar("Rows")

DEFAULT_STATE = "hidden"
"""The name of the state when an encoder returns a single array instead of a dictionary of states."""
_CHUNK_CACHE_SIZE = 1 << 17


class TargetTokens(NamedTuple):
    """A tokenized use: the sentence's tokens, and the target word's span among them."""

    tokens: tuple[str, ...]
    span: Span


def by_state(encoded: Rows | Mapping[str, Rows]) -> dict[str, Rows]:
    """Return what an encoder gave as a dictionary of states. A single array is the state `hidden`."""
    if isinstance(encoded, Mapping):
        return dict(encoded)
    return {DEFAULT_STATE: encoded}


def spans_of(words: Sequence[Sized]) -> list[Span]:
    """Return each item's span in the concatenation of all items: [["a"], ["b", "c"]] gives [(0, 1), (1, 3)]."""
    boundaries = accumulate(map(len, words), initial=0)
    return list(pairwise(boundaries))


def checked_states(
    encoder: Encoder, sentences: Sequence[Sequence[str]], states: Sequence[str]
) -> Iterator[tuple[int, dict[str, Vectors]]]:
    """Call `encode_tokens`, and check that it gives each sentence once, with a finite vector for each token."""
    subject = f"The encoder {encoder.name}"
    widths = {state: encoder.width(state) for state in states}
    pending_indices = set(range(len(sentences)))
    for item in encoder.encode_tokens(sentences, states):
        is_pair = isinstance(item, tuple) and len(item) == 2
        if not is_pair or item[0] not in pending_indices:
            raise WicexpError(f"{subject} must yield (index, states) from encode_tokens, once for each sentence.")
        index = item[0]
        encoded: dict[str, object] = by_state(item[1])
        pending_indices.remove(index)
        missing = widths.keys() - encoded.keys()
        if missing:
            raise WicexpError(f"{subject} did not return the state {min(missing)}.")
        vectors = {}
        for state in states:
            shape = (len(sentences[index]), widths[state])
            vectors[state] = checked_array(encoded[state], shape, subject, "a vector for each word", np.float32)
        yield index, vectors
    if pending_indices:
        raise WicexpError(f"{subject} gave no vectors for {len(pending_indices):,} of {len(sentences):,} sentences.")


def mean_of_spans(token_vectors: Vectors, spans: Sequence[Span]) -> Vectors:
    """Pool (tokens, width) vectors into (spans, width), each row the mean of its span's tokens."""
    # Most spans have one token, so copy all first tokens at once and then average only the longer spans.
    pooled = token_vectors[[start for start, _ in spans]]
    for row, (start, end) in enumerate(spans):
        if end - start > 1:
            pooled[row] = token_vectors[start:end].mean(0)
    return pooled


def target_tokens(encoder: Encoder, uses: Iterable[Use]) -> Iterator[TargetTokens]:
    """Tokenize each use as the encoder does, and find the target word among the tokens."""
    if getattr(encoder.tokenizer, "retokenizes", False):
        # A chunk is the text between two spaces.
        tokenize_chunk = lru_cache(_CHUNK_CACHE_SIZE)(encoder.tokenizer.words)
        for use in uses:
            yield _tokenized_from_text(encoder, use, tokenize_chunk)
        return
    for words, uses_of_sentence in groupby(uses, key=lambda use: use.words):
        tokens_by_word = encoder.tokenize_words(words)
        tokens = tuple(token for word in tokens_by_word for token in word)
        spans = spans_of(tokens_by_word)
        for use in uses_of_sentence:
            yield TargetTokens(tokens, spans[use.focus])


def _tokenized_from_text(encoder: Encoder, use: Use, tokenize_chunk: Callable[[str], list[str]]) -> TargetTokens:
    """Tokenize a use from its original text, for a tokeniser whose word boundaries differ from the dataset's.

    The target word and the text on each side are tokenized separately, so that no token crosses the target's edges.
    """
    text, character_spans = as_written(use.words)
    start, end = character_spans[use.focus]
    before = [token for chunk in text[:start].split() for token in tokenize_chunk(chunk)]
    after = [token for chunk in text[end:].split() for token in tokenize_chunk(chunk)]
    (target,) = encoder.tokenize_words([text[start:end]])
    target_span = (len(before), len(before) + len(target))
    return TargetTokens(tokens=(*before, *target, *after), span=target_span)


def target_vectors(encoder: Encoder, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
    """Return the target words' (uses, width) vectors in each state. A sentence that recurs is encoded once."""
    rows_by_sentence: dict[tuple[str, ...], list[int]] = defaultdict(list)
    target_spans = []
    for row, (tokens, span) in enumerate(target_tokens(encoder, uses)):
        rows_by_sentence[tokens].append(row)
        target_spans.append(span)
    sentences = [list(tokens) for tokens in rows_by_sentence]
    sentence_rows = list(rows_by_sentence.values())
    sentence_spans = []
    for rows in sentence_rows:
        sentence_spans.append([target_spans[row] for row in rows])

    vectors = {state: np.empty((len(uses), encoder.width(state)), np.float32) for state in states}
    with encoding_progress(len(sentences)) as bar:
        for index, encoded in encoder.encode_spans(sentences, sentence_spans, states):
            for state in states:
                vectors[state][sentence_rows[index]] = encoded[state]
            bar.update()
    return vectors


def encoding_progress(sentence_count: int) -> tqdm[NoReturn]:
    """Return a progress bar that shows itself only if encoding takes over two seconds."""
    from tqdm import tqdm

    # disable=None hides the bar if stderr is not a terminal.
    return tqdm(total=sentence_count, desc="Encoding", unit="sentence", leave=False, disable=None, delay=2)
