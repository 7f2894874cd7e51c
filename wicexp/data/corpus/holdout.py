"""Choose the validation text. The choice depends on the text alone, so every seed is validated on the same."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.blocks import Block, read_document_table

_LARGEST_SHARE = 0.35


@dataclass
class Holdout:
    """Whole documents by key or, where none can be spared, the source's tokens from `tail_start` on."""

    keys: NDArray[np.uint32]
    tail_start: int
    documents: int
    tokens: int

    def mask(self, part: Block, offset: int) -> NDArray[np.bool_]:
        """Which tokens are held out, of a part that starts `offset` tokens into its source."""
        held = np.repeat(np.isin(part.document_keys, self.keys), part.document_sizes)
        starts = np.concatenate([[0], part.sentence_ends])
        if (later := starts[starts >= self.tail_start - offset]).size:
            held[later[0] :] = True
        return held


def choose_holdout(parts: list[Path], fraction: float, most_tokens: int) -> Holdout:
    """Take documents in the order of their keys, which are hashes: copies of a document fall on the same side."""
    documents = tokens = 0
    for path in parts:
        sizes = read_document_table(path)[1]
        documents, tokens = documents + len(sizes), tokens + int(sizes.sum())
    wanted = max(1, min(most_tokens, round(fraction * tokens)))
    limit = _LARGEST_SHARE * tokens
    # Documents that are small beside the wanted amount come first, so that no single one decides the figure.
    for largest in (wanted / 2, wanted, 2 * wanted, limit):
        keys, held = _first_documents(parts, min(largest, limit), wanted)
        if wanted / 2 <= held <= max(limit, 2 * wanted) and held < tokens:
            return Holdout(keys, tokens, documents, tokens)
    return Holdout(np.empty(0, np.uint32), _tail_start(parts, tokens, wanted), documents, tokens)


def _first_documents(parts: list[Path], largest: float, wanted: int) -> tuple[NDArray[np.uint32], int]:
    keys, sizes = np.empty(0, np.uint32), np.empty(0, np.int64)
    for path in parts:
        new_keys, new_sizes = read_document_table(path)
        fits = new_sizes <= largest
        keys, copies = np.unique(np.concatenate([keys, new_keys[fits]]), return_inverse=True)
        sizes = np.bincount(copies, np.concatenate([sizes, new_sizes[fits]])).astype(np.int64)
        enough = np.searchsorted(np.cumsum(sizes), wanted) + 1
        keys, sizes = keys[:enough], sizes[:enough]
    return keys, int(sizes.sum())


def _tail_start(parts: list[Path], tokens: int, wanted: int) -> int:
    """The start of the sentence that holds the first of the last `wanted` tokens, leaving some text to train on."""
    end = tokens
    for path in reversed(parts):
        part = Block.load(path)
        offset = end - len(part.tokens)
        starts = offset + np.concatenate([[0], part.sentence_ends[:-1]])
        if offset <= tokens - wanted:
            starts = starts[starts > 0]
            earlier = starts[starts <= tokens - wanted]
            return int(earlier[-1]) if earlier.size else int(starts[0]) if starts.size else end
        end = offset
    return tokens
