"""The state `sense_and_neighbours`, which joins a word's sense vector with those of the words around it.

Close senses of a word are easier to tell apart if its neighbours are compared too. Unrelated senses gain nothing from
that. The constants were chosen on SemCor's held-out lemmas, and on the dev sets of WiC and MCL-WiC.
"""

import numpy as np

from wicexp.data.text.uses import Use
from wicexp.models.encoder import Vectors
from wicexp.similarity.fitted import unit_vectors

SENSE_AND_NEIGHBOURS = "sense_and_neighbours"

_NEIGHBOURS_ON_EACH_SIDE = 12
_DECAY_IN_WORDS = 3
_SHARE_OF_THE_NEIGHBOURS = 0.4


def join_neighbours(sense_vectors: Vectors) -> Vectors:
    """Turn a sentence's (words, width) sense vectors into (words, 2 * width) unit vectors.

    The second half of each is a mean of the other words' vectors, in which nearer words count more. So the cosine of
    two such vectors is a weighted mean of the cosine of the two words and the cosine of their neighbours.
    """
    neighbours = np.zeros_like(sense_vectors)
    for distance in range(1, _NEIGHBOURS_ON_EACH_SIDE + 1):
        weight = np.float32(np.exp(-distance / _DECAY_IN_WORDS))
        neighbours[distance:] += weight * sense_vectors[:-distance]
        neighbours[:-distance] += weight * sense_vectors[distance:]
    own_half = (1 - _SHARE_OF_THE_NEIGHBOURS) ** 0.5 * sense_vectors
    neighbours_half = _SHARE_OF_THE_NEIGHBOURS**0.5 * unit_vectors(neighbours)
    return unit_vectors(np.concatenate([own_half, neighbours_half], axis=1))


def window_of(use: Use) -> range:
    """Return the indices of the target word and of the neighbours that count for it."""
    first = max(0, use.focus - _NEIGHBOURS_ON_EACH_SIDE)
    stop = min(len(use.words), use.focus + _NEIGHBOURS_ON_EACH_SIDE + 1)
    return range(first, stop)
