"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from wicexp.text import UNKNOWN_TOKEN, Tokenizer

Vectors = NDArray[np.float32]


class Encoder(ABC):
    """Words in, named states out, one row a word, whatever else is in the batch."""

    tokenizer: Tokenizer
    state_widths: dict[str, int]

    @abstractmethod
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Take sentences of the tokeniser's own tokens. Yield each one's index and states, in any order."""

    @property
    def digest(self) -> str | None:
        """Equal for two encoders only if they give the same vectors. With None, no vectors are cached."""
        return None

    def computed_with(self, states: Sequence[str]) -> list[str]:
        """These states, and the others that cost little more once these are computed."""
        return list(self.state_widths)

    def knows(self, word: str) -> bool:
        """Whether the word is in the vocabulary."""
        return True

    def controls(self, seed: int) -> dict[str, "Encoder"]:
        """Weaker relatives to measure this one against, by name."""
        return {}

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """The tokens of each word, in a sentence that someone else split."""
        return [self.tokenizer.words(word) or [UNKNOWN_TOKEN] for word in words]

    def encode_words(
        self, pieces: Sequence[Sequence[Sequence[str]]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Like `encode_tokens`, for sentences whose words are lists of tokens. A word gets the mean of its tokens."""
        for index, vectors in self.encode_tokens([[t for word in words for t in word] for words in pieces], states):
            spans = list(pairwise(accumulate(map(len, pieces[index]), initial=0)))
            yield index, {state: _pooled(rows, spans) for state, rows in vectors.items()}


def _pooled(rows: Vectors, spans: list[tuple[int, int]]) -> Vectors:
    return rows if len(rows) == len(spans) else np.stack([rows[start:end].mean(0) for start, end in spans])
