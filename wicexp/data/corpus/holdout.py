"""Choose the validation text. The split depends only on the text, so it is the same for every seed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.blocks import TokenBlock, read_document_table

_LARGEST_SHARE = 0.35
"""The largest share of a source that a single held-out document may make up."""
NO_DOCUMENTS = np.empty(0, np.uint32)


@dataclass(kw_only=True)
class Holdout:
    """The validation text of one source: whole documents or, if none can be spared, the end of the text."""

    document_keys: NDArray[np.uint32]
    tail_start: int
    """All tokens from this offset on are held out. It equals `source_tokens` if only whole documents are held out."""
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

    # Try small documents first, so that no single document dominates the validation loss.
    for largest_document in (wanted / 2, wanted, 2 * wanted, size_limit):
        keys, held_tokens = _first_documents(block_files, min(largest_document, size_limit), wanted)
        leaves_training_text = held_tokens < tokens
        if fewest_acceptable <= held_tokens <= most_acceptable and leaves_training_text:
            return Holdout(document_keys=keys, tail_start=tokens, source_documents=documents, source_tokens=tokens)
    tail_start = _tail_start(block_files, tokens, wanted)
    return Holdout(document_keys=NO_DOCUMENTS, tail_start=tail_start, source_documents=documents, source_tokens=tokens)


def _first_documents(block_files: list[Path], largest_document: float, wanted: int) -> tuple[NDArray[np.uint32], int]:
    """Select documents in the order of their keys until they have `wanted` tokens, skipping large documents.

    Returns the selected keys and the total number of tokens.
    """
    keys = NO_DOCUMENTS
    sizes = np.empty(0, np.int64)
    for path in block_files:
        new_keys, new_sizes = read_document_table(path)
        fits = new_sizes <= largest_document
        all_keys = np.concatenate([keys, new_keys[fits]])
        all_sizes = np.concatenate([sizes, new_sizes[fits]])
        # Copies of a document share a key, so their sizes are summed.
        keys, key_indices = np.unique(all_keys, return_inverse=True)
        sizes = np.bincount(key_indices, weights=all_sizes).astype(np.int64)
        documents_needed = np.searchsorted(np.cumsum(sizes), wanted) + 1
        keys = keys[:documents_needed]
        sizes = sizes[:documents_needed]
    return keys, int(sizes.sum())


def _tail_start(block_files: list[Path], tokens: int, wanted: int) -> int:
    """Return the offset of a sentence start that is about `wanted` tokens before the end of the source."""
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
    """Return the last sentence start at or before `ideal_start`, or else the first sentence start after it.

    Offset 0 is never returned, so that the first sentence of the source is always left for training.
    """
    allowed = sentence_starts[sentence_starts > 0]
    early_enough = allowed[allowed <= ideal_start]
    if early_enough.size:
        return int(early_enough[-1])
    return int(allowed[0]) if allowed.size else default
