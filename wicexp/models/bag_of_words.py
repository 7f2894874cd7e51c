"""The bag of words: each word stands for the mean of its sentence's word vectors."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.models.encoder import Encoder, Vectors


class AveragedVectors(Encoder):
    def __init__(self, tokenizer: Tokenizer, word_vectors: Callable[[Sequence[str]], Vectors], width: int) -> None:
        self.tokenizer, self._word_vectors, self.state_widths = tokenizer, word_vectors, {"average": width}

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, sentence in enumerate(sentences):
            rows = self._word_vectors(sentence)
            yield index, {"average": np.tile(rows.sum(0) / max(1, len(rows)), (len(rows), 1))}
