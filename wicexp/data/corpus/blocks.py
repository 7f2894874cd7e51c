"""The first pass over a corpus: a few megabytes of documents become one block of tokens."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.chunks import LONGEST_CHUNK, ChunkTable, encode_document
from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.text.tokenizer import Tokenizer, sentence_ends
from wicexp.io.drafts import atomic_file

_MOST_CHUNKS_CACHED = 1_500_000
_CHARACTERS_AT_ONCE = 250_000
_NO_PROSE = "documents without prose skipped"


@dataclass
class TokenBlock:
    """Some consecutive documents of a corpus, tokenized before the vocabulary is known."""

    words: list[str]
    """The block's distinct words, in order of appearance."""
    tokens: NDArray[np.uint32]
    """Indices into `words`."""
    sentence_ends: NDArray[np.int64]
    """The offset in `tokens` at which each sentence ends."""
    document_ends: NDArray[np.int64]
    """The offset in `tokens` at which each document ends."""
    document_keys: NDArray[np.uint32]
    """A hash of each document's text."""
    notes: Notes

    @property
    def document_sizes(self) -> NDArray[np.int64]:
        """The number of tokens in each document."""
        return np.diff(self.document_ends, prepend=0)

    def save(self, path: Path) -> None:
        """Write the block atomically as an .npz file."""
        with atomic_file(path) as file:
            np.savez(
                file,
                words=np.frombuffer("\n".join(self.words).encode(), np.uint8),
                tokens=self.tokens,
                sentence_ends=self.sentence_ends,
                document_ends=self.document_ends,
                document_keys=self.document_keys,
                notes=json.dumps([self.notes.counts, self.notes.files]),
            )

    @classmethod
    def load(cls, path: Path) -> "TokenBlock":
        """Read a block that `save` wrote."""
        with np.load(path) as saved:
            counts, files = json.loads(saved["notes"].item())
            return cls(
                words=saved["words"].tobytes().decode().split(),
                tokens=saved["tokens"],
                sentence_ends=saved["sentence_ends"],
                document_ends=saved["document_ends"],
                document_keys=saved["document_keys"],
                notes=Notes(Counter(counts), files),
            )


def read_document_table(path: Path) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Read the keys and sizes of a saved block's documents, without reading its text."""
    with np.load(path) as saved:
        return saved["document_keys"], np.diff(saved["document_ends"], prepend=0)


class _TokenizedTexts(NamedTuple):
    """Tokens as word ids of the `ChunkTable`, with the offsets at which sentences and documents end.

    A sentence or document without tokens repeats the previous offset.
    """

    tokens: NDArray[np.uint32]
    sentence_ends: NDArray[np.int64]
    document_ends: NDArray[np.int64]


class BlockMaker:
    """Tokenizes documents into blocks.

    Reuse one instance for many blocks, since it caches the tokens of each chunk (a run of text between spaces).
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._table = ChunkTable(tokenizer)

    def make(self, documents: Iterable[Document], notes: Notes) -> TokenBlock:
        """Clean and tokenize the documents. What is skipped is counted in `notes`, which the block keeps."""
        if len(self._table) > _MOST_CHUNKS_CACHED:
            self._table = ChunkTable(self._table.tokenizer)
        keys: list[int] = []
        batches = []
        for texts in _prose_in_batches(documents, notes):
            keys += [zlib.crc32(text.encode(errors="replace")) for text in texts]
            batches.append(self._tokenize(texts, notes))
        tokenized = _concatenate(batches)

        sentence_has_words = np.diff(tokenized.sentence_ends, prepend=0) > 0
        document_has_words = np.diff(tokenized.document_ends, prepend=0) > 0
        notes.add(_NO_PROSE, int((~document_has_words).sum()))
        words, tokens = _renumber_by_appearance(list(self._table.word_ids), tokenized.tokens)
        return TokenBlock(
            words=words,
            tokens=tokens,
            sentence_ends=tokenized.sentence_ends[sentence_has_words],
            document_ends=tokenized.document_ends[document_has_words],
            document_keys=np.array(keys, np.uint32)[document_has_words],
            notes=notes,
        )

    def _tokenize(self, texts: list[str], notes: Notes) -> _TokenizedTexts:
        """Tokenize a batch of documents with array operations, looking up each chunk in the table."""
        documents = [encode_document(text) for text in texts]
        joined = b"".join(documents)
        chunks = self._table.number(joined)
        overlong_chunks = int((chunks.sizes > LONGEST_CHUNK).sum())
        notes.add(f"runs of over {LONGEST_CHUNK:,} bytes skipped", overlong_chunks)

        # Gather each chunk's tokens from the table. A token's index in the table is its index in the output plus a
        # shift, which is the same for all tokens of one chunk.
        table_offsets = np.frombuffer(self._table.token_offsets, np.int64)
        ends_in_table = table_offsets[chunks.ids + 1]
        token_counts = ends_in_table - table_offsets[chunks.ids]
        chunk_ends = np.cumsum(token_counts)
        indices_in_table = np.repeat(ends_in_table - chunk_ends, token_counts) + np.arange(chunk_ends[-1])
        tokens = np.frombuffer(self._table.tokens, np.uint32)[indices_in_table]

        # Each line is a paragraph, which ends with the last chunk that starts before the line's end.
        line_ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == ord("\n"))
        ends_paragraph = np.zeros(len(chunks.ids), bool)
        ends_paragraph[np.searchsorted(chunks.starts, line_ends) - 1] = True
        roles = np.frombuffer(self._table.roles, np.uint8)[chunks.ids]
        ends_sentence = sentence_ends(roles, ends_paragraph)

        document_ends_in_bytes = np.cumsum([len(document) for document in documents])
        last_chunks = np.searchsorted(chunks.starts, document_ends_in_bytes) - 1
        return _TokenizedTexts(tokens, chunk_ends[ends_sentence], chunk_ends[last_chunks])


def _prose_in_batches(documents: Iterable[Document], notes: Notes) -> Iterator[list[str]]:
    """Yield the prose of the non-empty documents, in batches that are large enough for NumPy to be efficient."""
    texts = []
    characters = 0
    for document in documents:
        text = document.prose(notes).strip()
        if not text:
            notes.add(_NO_PROSE)
            continue
        texts.append(text)
        characters += len(text)
        if characters >= _CHARACTERS_AT_ONCE:
            yield texts
            texts = []
            characters = 0
    if texts:
        yield texts


def _concatenate(batches: list[_TokenizedTexts]) -> _TokenizedTexts:
    """Join batches into one, shifting the end offsets of each batch past the tokens before it."""
    # The empty arrays give the result its dtypes if there is no batch.
    tokens = [np.empty(0, np.uint32)]
    sentences = [np.empty(0, np.int64)]
    documents = [np.empty(0, np.int64)]
    offset = 0
    for batch in batches:
        tokens.append(batch.tokens)
        sentences.append(offset + batch.sentence_ends)
        documents.append(offset + batch.document_ends)
        offset += len(batch.tokens)
    return _TokenizedTexts(np.concatenate(tokens), np.concatenate(sentences), np.concatenate(documents))


def _renumber_by_appearance(words: list[str], tokens: NDArray[np.uint32]) -> tuple[list[str], NDArray[np.uint32]]:
    """Renumber the words that occur in `tokens` by first appearance, and drop the other words.

    This makes a block the same whichever worker makes it.
    """
    # Positions count down to 1, so the maximum for a word marks its first occurrence. An unused word keeps 0.
    countdown = np.arange(len(tokens), 0, -1, dtype=np.uint32)
    earliness = np.zeros(len(words), np.uint32)
    np.maximum.at(earliness, tokens, countdown)
    used_ids = np.flatnonzero(earliness)
    used_ids = used_ids[np.argsort(earliness[used_ids])[::-1]]
    new_ids = np.zeros(len(words), np.uint32)
    new_ids[used_ids] = np.arange(len(used_ids))
    return [words[old_id] for old_id in used_ids.tolist()], new_ids[tokens]
