"""The first pass over a corpus: a few megabytes of documents become one tokenised part."""

import json
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import Document
from wicexp.files import atomic_file
from wicexp.text import Tokenizer, chunk_role, sentence_ends

_LONGEST_CHUNK = 10_000
_MOST_CHUNKS = 1_200_000
_CHUNKS_AT_ONCE = 200_000


@dataclass
class Part:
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
    def load(cls, path: Path) -> "Part":
        with np.load(path) as saved:
            counts, files = json.loads(saved["notes"].item())
            arrays = {name: saved[name] for name in ("tokens", "sentence_ends", "document_ends", "document_keys")}
            return cls(saved["words"].tobytes().decode().split(), **arrays, notes=Notes(Counter(counts), files))


def read_document_table(path: Path) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The keys and sizes of a saved part's documents, without reading its text."""
    with np.load(path) as saved:
        return saved["document_keys"], np.diff(saved["document_ends"], prepend=0)


class _Words(dict[str, int]):
    def __missing__(self, word: str) -> int:
        index = self[word] = len(self)
        return index


class _Chunks(dict[str, int]):
    """Numbers each distinct chunk, and tokenises it the first time that it is looked up."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.words = _Words()
        self.word_ids, self.bounds, self.roles = array("I"), array("q", [0]), array("B")

    def __missing__(self, chunk: str) -> int:
        words = self.tokenizer.words(chunk)
        self.word_ids.extend(map(self.words.__getitem__, words))
        self.bounds.append(len(self.word_ids))
        self.roles.append(chunk_role(chunk, words))
        index = self[chunk] = len(self)
        return index


class PartMaker:
    """Makes parts. Keep one for many of them: it remembers the chunks that it has met, up to a limit."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._chunks = _Chunks(tokenizer)

    def make(self, documents: Iterable[Document], notes: Notes) -> Part:
        if len(self._chunks) > _MOST_CHUNKS:
            self._chunks = _Chunks(self._chunks.tokenizer)
        keys: list[int] = []
        tokens, sentences, ends = [np.empty(0, np.uint32)], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        offset = 0
        for chunk_ids, paragraph_ends, document_ends in self._runs(documents, keys, notes):
            run_tokens, token_ends, is_sentence_end = self._expand(np.fromiter(chunk_ids, np.int64), paragraph_ends)
            tokens.append(run_tokens)
            sentences.append(offset + token_ends[is_sentence_end])
            ends.append(offset + token_ends[np.array(document_ends) - 1])
            offset += len(run_tokens)
        ids, all_ends = np.concatenate(tokens), np.concatenate(ends)
        has_words = np.diff(all_ends, prepend=0) > 0
        notes.add("documents without prose skipped", int((~has_words).sum()))
        is_used = np.zeros(len(self._chunks.words), bool)
        is_used[ids] = True
        known = list(self._chunks.words)
        # Sorted, so that a part is the same whichever worker makes it.
        used = sorted(np.flatnonzero(is_used).tolist(), key=known.__getitem__)
        own_ids = np.zeros(len(known), np.uint32)
        own_ids[used] = np.arange(len(used))
        return Part(
            words=[known[index] for index in used],
            tokens=own_ids[ids],
            sentence_ends=np.setdiff1d(np.concatenate(sentences), [0]),
            document_ends=all_ends[has_words],
            document_keys=np.array(keys, np.uint32)[has_words],
            notes=notes,
        )

    def _runs(
        self, documents: Iterable[Document], keys: list[int], notes: Notes
    ) -> Iterator[tuple[list[int], list[int], list[int]]]:
        """Chunk ids with the ends of paragraphs and documents among them, in runs long enough to suit NumPy."""
        ids: list[int] = []
        paragraph_ends: list[int] = []
        document_ends: list[int] = []
        for document in documents:
            text, start = document.prose(notes), len(ids)
            for paragraph in text.split("\n"):
                chunks = paragraph.split()
                if len(paragraph) > _LONGEST_CHUNK and max(map(len, chunks), default=0) > _LONGEST_CHUNK:
                    kept = [chunk for chunk in chunks if len(chunk) <= _LONGEST_CHUNK]
                    notes.add(f"runs of over {_LONGEST_CHUNK:,} characters skipped", len(chunks) - len(kept))
                    chunks = kept
                if chunks:
                    ids += map(self._chunks.__getitem__, chunks)
                    paragraph_ends.append(len(ids))
            if len(ids) == start:
                notes.add("documents without prose skipped")
                continue
            document_ends.append(len(ids))
            keys.append(zlib.crc32(text.strip().encode(errors="replace")))
            if len(ids) >= _CHUNKS_AT_ONCE:
                yield ids, paragraph_ends, document_ends
                ids, paragraph_ends, document_ends = [], [], []
        if ids:
            yield ids, paragraph_ends, document_ends

    def _expand(
        self, chunk_ids: NDArray[np.int64], paragraph_ends: list[int]
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.bool_]]:
        """The chunks' tokens, where each chunk ends among them, and which chunks end a sentence."""
        bounds = np.frombuffer(self._chunks.bounds, np.int64)
        stops = bounds[chunk_ids + 1]
        sizes = stops - bounds[chunk_ids]
        token_ends = np.cumsum(sizes)
        places = np.repeat(stops - token_ends, sizes) + np.arange(token_ends[-1])
        ends_paragraph = np.zeros(len(chunk_ids), bool)
        ends_paragraph[np.array(paragraph_ends) - 1] = True
        is_sentence_end = sentence_ends(np.frombuffer(self._chunks.roles, np.uint8)[chunk_ids], ends_paragraph)
        return np.frombuffer(self._chunks.word_ids, np.uint32)[places], token_ends, is_sentence_end
