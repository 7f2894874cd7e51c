"""Choose the validation text. The choice depends on the text alone, so every seed is validated on the same."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.blocks import TokenBlock, read_document_table

_LARGEST_SHARE = 0.35
"""The share of a source that one held-out document may be."""
NO_DOCUMENTS = np.empty(0, np.uint32)


@dataclass(kw_only=True)
class Holdout:
    """The validation text of one source: whole documents or, where none can be spared, the end of the text."""

    document_keys: NDArray[np.uint32]
    tail_start: int
    """The offset from which all tokens are held out. It is the source's length if only documents are."""
    source_documents: int
    source_tokens: int

    def mask(self, block: TokenBlock, offset: int) -> NDArray[np.bool_]:
        """Mark the held-out tokens of a block that starts `offset` tokens into its source."""
        is_held_document = np.isin(block.document_keys, self.document_keys)
        is_held = np.repeat(is_held_document, block.document_sizes)
        sentence_starts = np.concatenate([[0], block.sentence_ends])
        starts_in_tail = sentence_starts[offset + sentence_starts >= self.tail_start]
        if starts_in_tail.size:
            is_held[starts_in_tail[0] :] = True
        return is_held


def choose_holdout(block_files: list[Path], fraction: float, most_tokens: int) -> Holdout:
    """Hold out about `fraction` of a source, up to `most_tokens`.

    Documents are taken in the order of their keys, which are hashes, so copies of a document fall on the same side.
    """
    documents = 0
    tokens = 0
    for path in block_files:
        _, sizes = read_document_table(path)
        documents += len(sizes)
        tokens += int(sizes.sum())
    wanted = max(1, min(most_tokens, round(fraction * tokens)))
    size_limit = _LARGEST_SHARE * tokens
    fewest_acceptable = wanted / 2
    most_acceptable = max(size_limit, 2 * wanted)

    # Documents that are small beside the wanted amount come first, so that no single one decides the figure.
    for largest_document in (wanted / 2, wanted, 2 * wanted, size_limit):
        keys, held = _first_documents(block_files, min(largest_document, size_limit), wanted)
        if fewest_acceptable <= held <= most_acceptable and held < tokens:
            return Holdout(document_keys=keys, tail_start=tokens, source_documents=documents, source_tokens=tokens)
    tail_start = _tail_start(block_files, tokens, wanted)
    return Holdout(document_keys=NO_DOCUMENTS, tail_start=tail_start, source_documents=documents, source_tokens=tokens)


def _first_documents(block_files: list[Path], largest_document: float, wanted: int) -> tuple[NDArray[np.uint32], int]:
    """Return the lowest keys whose documents add up to `wanted` tokens, and how many tokens those have."""
    keys = NO_DOCUMENTS
    sizes = np.empty(0, np.int64)
    for path in block_files:
        new_keys, new_sizes = read_document_table(path)
        fits = new_sizes <= largest_document
        all_keys = np.concatenate([keys, new_keys[fits]])
        all_sizes = np.concatenate([sizes, new_sizes[fits]])
        # Copies of a document share a key, whose size is the sum of theirs.
        keys, key_indices = np.unique(all_keys, return_inverse=True)
        sizes = np.bincount(key_indices, weights=all_sizes).astype(np.int64)
        enough = np.searchsorted(np.cumsum(sizes), wanted) + 1
        keys = keys[:enough]
        sizes = sizes[:enough]
    return keys, int(sizes.sum())


def _tail_start(block_files: list[Path], tokens: int, wanted: int) -> int:
    """Return the start of the sentence that holds the first of the last `wanted` tokens, leaving text to train on."""
    ideal_start = tokens - wanted
    block_end = tokens
    for path in reversed(block_files):
        block = TokenBlock.load(path)
        block_start = block_end - len(block.tokens)
        if block_start <= ideal_start:
            sentence_starts = block_start + np.concatenate([[0], block.sentence_ends[:-1]])
            return _nearest_start(sentence_starts, ideal_start, default=block_end)
        block_end = block_start
    return tokens


def _nearest_start(sentence_starts: NDArray[np.int64], ideal_start: int, default: int) -> int:
    """Return the last start up to the ideal one, or else the next. The source's first sentence is always trained on."""
    allowed = sentence_starts[sentence_starts > 0]
    early_enough = allowed[allowed <= ideal_start]
    if early_enough.size:
        return int(early_enough[-1])
    return int(allowed[0]) if allowed.size else default
