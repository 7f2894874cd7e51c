"""The last pass over a corpus: blocks of tokens are numbered by the vocabulary, and packed into shards of examples."""

import hashlib
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.blocks import TokenBlock
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.shards import RARE_WORDS, TOKEN_DTYPE, ShardWriter
from wicexp.data.text.vocabulary import UNK, Vocabulary

_NOT_IN_VOCABULARY = -1


class TokenCounts(NamedTuple):
    """A source's number of tokens in each split, and of out-of-vocabulary tokens in both splits together."""

    train: int
    valid: int
    unknown: int


class CorpusWriter:
    """Writes the shards of each source in turn.

    `counts` holds the frequency of each id in the training text. `digest` is a hash of the vocabulary and every
    example, by which stored runs identify their corpus.
    """

    def __init__(self, folder: Path, vocabulary: Vocabulary, words_per_example: int) -> None:
        self._folder = folder
        self._vocabulary = vocabulary
        self._words_per_example = words_per_example
        self._rare_words = ShardWriter(folder, RARE_WORDS)
        self.counts = np.zeros(len(vocabulary), np.int64)
        self.digest = hashlib.sha256("\n".join(vocabulary.tokens).encode())

    def write_source(self, name: str, blocks: Iterable[tuple[TokenBlock, NDArray[np.bool_]]]) -> TokenCounts:
        """Write a source's two shards from its blocks, each of which comes with a mask of its held-out tokens."""
        train = ShardWriter(self._folder, f"{name}.train")
        valid = ShardWriter(self._folder, f"{name}.valid")
        unknown = 0
        for block, is_held_token in blocks:
            if len(block.tokens) == 0:
                continue
            # An example lies within one document and within one split.
            split_changes = np.flatnonzero(is_held_token[1:] != is_held_token[:-1]) + 1
            breaks = np.union1d(block.document_ends, split_changes)
            example_ends = pack(block.sentence_ends, breaks, self._words_per_example)
            example_lengths = np.diff(example_ends, prepend=0)
            is_held_example = is_held_token[example_ends - 1]

            tokens = self._assign_ids(block.words)[block.tokens]
            train.append(tokens[~is_held_token], example_lengths[~is_held_example])
            valid.append(tokens[is_held_token], example_lengths[is_held_example])

            vocabulary_ids = np.where(tokens < len(self._vocabulary), tokens, UNK)
            unknown += int((vocabulary_ids == UNK).sum())
            self.counts += np.bincount(vocabulary_ids[~is_held_token], minlength=len(self._vocabulary))
            self.digest.update(vocabulary_ids.astype(TOKEN_DTYPE, copy=False).tobytes())
            self.digest.update(example_ends.astype("<i8", copy=False).tobytes())
            self.digest.update(is_held_example.tobytes())
        return TokenCounts(train=train.value_count, valid=valid.value_count, unknown=unknown)

    def _assign_ids(self, words: list[str]) -> NDArray[np.uint32]:
        """Return the words' ids. Each unknown word gets a new id past the vocabulary, and its spelling is written."""
        # This is `ids.get(word, _NOT_IN_VOCABULARY)` for each word, without the cost of a Python loop.
        looked_up = map(self._vocabulary.ids.get, words, repeat(_NOT_IN_VOCABULARY))
        ids = np.fromiter(looked_up, np.int64, count=len(words))
        unknown_indices = np.flatnonzero(ids == _NOT_IN_VOCABULARY)
        first_free_id = len(self._vocabulary) + self._rare_words.item_count
        ids[unknown_indices] = first_free_id + np.arange(len(unknown_indices))

        spellings = [words[index].encode() for index in unknown_indices.tolist()]
        lengths = np.array([len(spelling) for spelling in spellings], np.int64)
        self._rare_words.append(np.frombuffer(b"".join(spellings), np.uint8), lengths)
        return ids.astype(TOKEN_DTYPE)
