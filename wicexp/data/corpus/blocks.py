"""The first pass over a corpus: a few megabytes of documents become one tokenised part."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.chunks import LONGEST_CHUNK, Chunks, encoded
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import Document
from wicexp.data.text.tokenizer import Tokenizer, sentence_ends
from wicexp.io.drafts import atomic_file

_MOST_CHUNKS = 1_500_000
_CHARACTERS_AT_ONCE = 250_000


@dataclass
class Block:
    """Tokens as indices into the part's own `words`. All ends are offsets into `tokens`."""

    words: list[str]
    tokens: NDArray[np.uint32]
    sentence_ends: NDArray[np.int64]
    document_ends: NDArray[np.int64]
    document_keys: NDArray[np.uint32]
    notes: Notes

    @property
    def document_sizes(self) -> NDArray[np.int64]:
        return np.diff(self.document_ends, prepend=0)

    def save(self, path: Path) -> None:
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
    def load(cls, path: Path) -> "Block":
        with np.load(path) as saved:
            counts, files = json.loads(saved["notes"].item())
            arrays = {name: saved[name] for name in ("tokens", "sentence_ends", "document_ends", "document_keys")}
            return cls(saved["words"].tobytes().decode().split(), **arrays, notes=Notes(Counter(counts), files))


def read_document_table(path: Path) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The keys and sizes of a saved part's documents, without reading its text."""
    with np.load(path) as saved:
        return saved["document_keys"], np.diff(saved["document_ends"], prepend=0)


class PartMaker:
    """Makes parts. Keep one for many of them: it remembers the chunks that it has met, up to a limit."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._chunks = Chunks(tokenizer)

    def make(self, documents: Iterable[Document], notes: Notes) -> Block:
        if len(self._chunks) > _MOST_CHUNKS:
            self._chunks = Chunks(self._chunks.tokenizer)
        keys: list[int] = []
        tokens, sentences, ends = [np.empty(0, np.uint32)], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        offset = 0
        for texts in _runs(documents, notes):
            keys += (zlib.crc32(text.encode(errors="replace")) for text in texts)
            run_tokens, run_sentences, run_ends = self._tokenise(list(map(encoded, texts)), notes)
            tokens.append(run_tokens)
            sentences.append(offset + run_sentences)
            ends.append(offset + run_ends)
            offset += len(run_tokens)
        ids, all_ends, all_sentences = np.concatenate(tokens), np.concatenate(ends), np.concatenate(sentences)
        has_words = np.diff(all_ends, prepend=0) > 0
        notes.add("documents without prose skipped", int((~has_words).sum()))
        known = list(self._chunks.words)
        # In order of appearance, so that a part is the same whichever worker makes it.
        part_ids = np.zeros(len(known), np.uint32)
        np.maximum.at(part_ids, ids, np.arange(len(ids), 0, -1, dtype=np.uint32))
        used = np.flatnonzero(part_ids)
        used = used[np.argsort(part_ids[used])[::-1]]
        part_ids[used] = np.arange(len(used))
        return Block(
            words=[known[index] for index in used.tolist()],
            tokens=part_ids[ids],
            sentence_ends=all_sentences[np.diff(all_sentences, prepend=0) > 0],
            document_ends=all_ends[has_words],
            document_keys=np.array(keys, np.uint32)[has_words],
            notes=notes,
        )

    def _tokenise(
        self, texts: list[bytes], notes: Notes
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]:
        """The documents' tokens, and the ends of sentences and of documents among them."""
        joined = b"".join(texts)
        chunk_ids, starts, chunk_sizes = self._chunks.number(joined)
        notes.add(f"runs of over {LONGEST_CHUNK:,} bytes skipped", int((chunk_sizes > LONGEST_CHUNK).sum()))
        bounds = np.frombuffer(self._chunks.bounds, np.int64)
        stops = bounds[chunk_ids + 1]
        sizes = stops - bounds[chunk_ids]
        token_ends = np.cumsum(sizes)
        places = np.repeat(stops - token_ends, sizes) + np.arange(token_ends[-1])
        ends_paragraph = np.zeros(len(chunk_ids), bool)
        ends_paragraph[np.searchsorted(starts, np.flatnonzero(np.frombuffer(joined, np.uint8) == ord("\n"))) - 1] = True
        is_sentence_end = sentence_ends(np.frombuffer(self._chunks.roles, np.uint8)[chunk_ids], ends_paragraph)
        last_chunks = np.searchsorted(starts, np.cumsum(list(map(len, texts)))) - 1
        tokens = np.frombuffer(self._chunks.word_ids, np.uint32)[places]
        return tokens, token_ends[is_sentence_end], token_ends[last_chunks]


def _runs(documents: Iterable[Document], notes: Notes) -> Iterator[list[str]]:
    """The documents that have prose, in runs long enough to suit NumPy."""
    texts, size = [], 0
    for document in documents:
        if not (text := document.prose(notes).strip()):
            notes.add("documents without prose skipped")
            continue
        texts.append(text)
        size += len(text)
        if size >= _CHARACTERS_AT_ONCE:
            yield texts
            texts, size = [], 0
    if texts:
        yield texts
