"""From the vectors of some sentences' tokens to those of their focus words, with gradients."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wicexp.data.text.uses import Span


class FocusRows:
    def __init__(self, uses: Iterable[tuple[tuple[str, ...], Span]]) -> None:
        """Each use as its tokens and the focus word's span. A sentence that recurs is kept once."""
        starts: dict[tuple[str, ...], int] = {}
        rows, offsets, total = list[int](), [], 0
        for tokens, (start, end) in uses:
            if tokens not in starts:
                starts[tokens], total = total, total + len(tokens)
            offsets.append(len(rows))
            rows += range(starts[tokens] + start, starts[tokens] + end)
        self.sentences, self.sizes = list(starts), np.array(list(map(len, starts)))
        self._rows, self._offsets = torch.tensor(rows), torch.tensor(offsets)

    def pooled(self, vectors: Tensor) -> Tensor:
        """`vectors` has a row for each token of `sentences`, end to end."""
        return functional.embedding_bag(self._rows.to(vectors.device), vectors, self._offsets.to(vectors.device))
