"""Number the chunks of a text, which are its runs between white space, and tokenise each distinct one only once."""

from array import array

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.tokenizer import Tokenizer, chunk_role

LONGEST_CHUNK = 10_000
"""In bytes. A longer one gives no tokens."""

_OTHER_SPACES = [space for space in map(chr, range(0x3001)) if space.isspace() and space not in " \n"]
_SLOT_BITS = 21
_KEY_BYTES = 15
_MASKS = np.array([[(1 << 8 * min(max(n - at, 0), 8)) - 1 for at in (0, 8)] for n in range(_KEY_BYTES + 1)], np.uint64)


def encoded(text: str) -> bytes:
    """As `Chunks.number` takes it: UTF-8, with no white space but spaces and line ends, and closed by one."""
    for space in _OTHER_SPACES:
        if space in text:
            text = text.replace(space, " ")
    return text.encode(errors="replace") + b"\n"


class _Words(dict[str, int]):
    def __missing__(self, word: str) -> int:
        index = self[word] = len(self)
        return index


class Chunks(dict[bytes, int]):
    """Chunk i has the role `roles[i]`, and the tokens `word_ids[bounds[i] : bounds[i + 1]]`, numbered in `words`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer, self.words = tokenizer, _Words()
        self.word_ids, self.bounds, self.roles = array("I"), array("q", [0]), array("B")
        # A dict lookup for every chunk waits on memory most of the time. NumPy asks this table for many at once.
        # A slot has a short chunk's bytes and length in two numbers, then its index. A newcomer takes the slot over.
        self._slots = np.zeros((1 << _SLOT_BITS, 3), np.uint64)

    def __missing__(self, chunk: bytes) -> int:
        text = chunk.decode()
        words = self.tokenizer.words(text) if len(chunk) <= LONGEST_CHUNK else []
        self.word_ids.extend(map(self.words.__getitem__, words))
        self.bounds.append(len(self.word_ids))
        self.roles.append(chunk_role(text, words))
        index = self[chunk] = len(self)
        return index

    def number(self, text: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Each chunk's index, start and size."""
        codes = np.frombuffer(text, np.uint8)
        edges = np.flatnonzero(np.diff((codes == ord(" ")) | (codes == ord("\n")), prepend=True, append=True))
        starts, sizes = edges[::2], edges[1::2] - edges[::2]
        sixteens = np.ndarray(len(text), "V16", text + bytes(16), strides=(1,))
        keys = sixteens[starts].view("<u8").reshape(-1, 2) & _MASKS.take(np.minimum(sizes, _KEY_BYTES), axis=0)
        first, second = keys[:, 0], keys[:, 1] | (np.minimum(sizes, _KEY_BYTES + 1).astype(np.uint64) << np.uint64(56))
        mixed = (first ^ (second * np.uint64(0xBF58476D1CE4E5B9))) * np.uint64(0x9E3779B97F4A7C15)
        places = (mixed >> np.uint64(64 - _SLOT_BITS)).astype(np.int64)
        found = self._slots.take(places, axis=0)
        indices = found[:, 2].astype(np.int64)
        missed = np.flatnonzero((found[:, 0] != first) | (found[:, 1] != second))
        spans = zip(starts[missed].tolist(), (starts[missed] + sizes[missed]).tolist(), strict=True)
        indices[missed] = [self[text[start:end]] for start, end in spans]
        short = missed[sizes[missed] <= _KEY_BYTES]
        self._slots[places[short]] = np.stack([first[short], second[short], indices[short].astype(np.uint64)], axis=1)
        return indices, starts, sizes
