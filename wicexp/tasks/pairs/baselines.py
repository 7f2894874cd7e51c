"""Baselines that score pairs without a model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Pair, Use


def majority_class(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """Give all pairs the same score, so that a threshold can only choose the commoner label."""
    return np.zeros(len(pairs))


def word_overlap(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """Score each pair by the Jaccard similarity of the context words of its two sentences."""
    shares = []
    for pair in pairs:
        first = context_words(pair.uses[0])
        second = context_words(pair.uses[1])
        shares.append(len(first & second) / max(1, len(first | second)))
    return np.array(shares)


def context_words(use: Use) -> set[str]:
    """Return the words around the target word, in lower case and without punctuation."""
    other_words = [word for index, word in enumerate(use.words) if index != use.focus]
    return {word.casefold() for word in other_words if any(character.isalnum() for character in word)}


PAIR_BASELINES = {"majority class": majority_class, "word overlap": word_overlap}
"""The baselines of every task of labelled pairs, under their names in records."""
