"""Pack whole sentences into examples."""

import numpy as np
from numpy.typing import NDArray


def pack(sentence_ends: NDArray[np.int64], breaks: NDArray[np.int64], room: int) -> NDArray[np.int64]:
    """Give the end offsets of examples that each hold as many whole sentences as fit in `room` tokens.

    No example crosses one of `breaks`, which are among the sentence ends and include the last. A sentence longer than
    `room` is cut into pieces of equal length.
    """
    sizes = np.diff(sentence_ends, prepend=0)
    cuts = [np.zeros(1, np.int64), sentence_ends]
    for end, size in zip(sentence_ends[sizes > room].tolist(), sizes[sizes > room].tolist(), strict=True):
        pieces = -(-size // room)
        cuts.append(end - size + np.arange(1, pieces) * size // pieces)
    bounds = np.sort(np.concatenate(cuts))
    starts = bounds[:-1]
    reach = np.minimum(starts + room, breaks[np.searchsorted(breaks, starts, side="right")])
    following = (np.searchsorted(bounds, reach, side="right") - 1).tolist()
    chosen, at = [], 0
    while at < len(following):
        at = following[at]
        chosen.append(at)
    return bounds[chosen]
