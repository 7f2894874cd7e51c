"""Scores that need no model, which a model has to beat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Pair, Use


def majority(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """The same score for all, so the threshold can only choose the commoner label."""
    return np.zeros(len(pairs))


def word_overlap(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """The share of the two contexts' distinct words that occur in both."""
    contexts = [map(context_words, pair.uses) for pair in pairs]
    return np.array([len(first & second) / max(1, len(first | second)) for first, second in contexts])


def context_words(use: Use) -> set[str]:
    return {word.casefold() for at, word in enumerate(use.words) if at != use.focus and any(map(str.isalnum, word))}


FOR_PAIRS = {"majority class": majority, "word overlap": word_overlap}
