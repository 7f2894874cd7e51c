"""Pack whole sentences into examples."""

import math

import numpy as np
from numpy.typing import NDArray


def pack(sentence_ends: NDArray[np.int64], breaks: NDArray[np.int64], max_tokens: int) -> NDArray[np.int64]:
    """Return the end offsets of examples that each hold as many whole sentences as fit in `max_tokens`.

    No example crosses an offset in `breaks`. Each break must be a sentence end, and the last sentence end must be a
    break. A sentence longer than `max_tokens` is split into segments of equal length.
    """
    boundaries = _allowed_boundaries(sentence_ends, max_tokens)
    # For an example that starts at each boundary, find the furthest boundary at which it may end.
    starts = boundaries[:-1]
    next_breaks = breaks[np.searchsorted(breaks, starts, side="right")]
    latest_ends = np.minimum(starts + max_tokens, next_breaks)
    furthest_boundary = (np.searchsorted(boundaries, latest_ends, side="right") - 1).tolist()

    # Each example starts where the previous example ends.
    chosen = []
    boundary = 0
    while boundary < len(furthest_boundary):
        boundary = furthest_boundary[boundary]
        chosen.append(boundary)
    return boundaries[chosen]


def _allowed_boundaries(sentence_ends: NDArray[np.int64], max_tokens: int) -> NDArray[np.int64]:
    """Return the start of the text, the ends of its sentences, and the places where long sentences are split."""
    lengths = np.diff(sentence_ends, prepend=0)
    is_long = lengths > max_tokens
    boundaries = [np.zeros(1, np.int64), sentence_ends]
    for end, length in zip(sentence_ends[is_long].tolist(), lengths[is_long].tolist(), strict=True):
        segment_count = math.ceil(length / max_tokens)
        start = end - length
        boundaries.append(start + np.arange(1, segment_count) * length // segment_count)
    return np.sort(np.concatenate(boundaries))
