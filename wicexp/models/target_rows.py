"""Pool token vectors into target word vectors, keeping the gradients."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wicexp.models.spans import TargetTokens


class TargetRows:
    """The distinct sentences of some uses, and where each use's target word lies among their tokens.

    Attributes:
        sentences: The tokens of each sentence. A sentence that recurs is kept once.
        sizes: The number of tokens in each sentence.
    """

    def __init__(self, uses: Iterable[TargetTokens]) -> None:
        """`uses` is the output of `spans.target_tokens`."""
        self.sentences: list[tuple[str, ...]] = []
        first_row_of_sentence: dict[tuple[str, ...], int] = {}
        token_count = 0
        target_rows: list[int] = []  # The rows of every use's target tokens, end to end.
        offsets = []  # The index in `target_rows` at which each use begins.
        for tokens, (start, end) in uses:
            if tokens not in first_row_of_sentence:
                self.sentences.append(tokens)
                first_row_of_sentence[tokens] = token_count
                token_count += len(tokens)
            first_row = first_row_of_sentence[tokens]
            offsets.append(len(target_rows))
            target_rows += range(first_row + start, first_row + end)
        self.sizes = np.array([len(tokens) for tokens in self.sentences])
        self._target_rows = torch.tensor(target_rows)
        self._offsets = torch.tensor(offsets)

    def pool(self, vectors: Tensor) -> Tensor:
        """Average the tokens of each target word, and return (uses, width).

        `vectors` is (tokens, width), with the tokens of all `sentences` concatenated.
        """
        rows = self._target_rows.to(vectors.device)
        return functional.embedding_bag(rows, vectors, self._offsets.to(vectors.device), mode="mean")
