"""Give each chunk (a run of text between white space) an id, so that each distinct chunk is tokenized only once."""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.tokenizer import Tokenizer, chunk_role

LONGEST_CHUNK = 10_000
"""The most bytes that a chunk may have. A longer chunk gives no tokens."""

_LAST_SPACE = 0x3000  # The ideographic space is the last white space in Unicode.
_OTHER_SPACES = [space for space in map(chr, range(_LAST_SPACE + 1)) if space.isspace() and space not in " \n"]

# A chunk's key is two 64-bit numbers: its first 15 bytes, padded with zeros, and then one byte for its length.
_KEY_BYTES = 16
_LONGEST_KEYED_CHUNK = _KEY_BYTES - 1
_LENGTH_SHIFT = np.uint64(56)
_KEY_MASKS = np.array(
    [np.frombuffer((b"\xff" * length).ljust(_KEY_BYTES, b"\0"), "<u8") for length in range(_KEY_BYTES)]
)
"""Row n keeps the first n bytes of a key."""
_SLOT_BITS = 21
# Two odd multipliers from SplitMix64, which spread the keys over the slots.
_INNER_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_OUTER_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def encode_document(text: str) -> bytes:
    """Encode text as UTF-8 for `ChunkTable.number`.

    All white space except line feeds becomes plain spaces, and a final line feed is added.
    """
    for space in _OTHER_SPACES:
        if space in text:
            text = text.replace(space, " ")
    return text.encode(errors="replace") + b"\n"


class NumberedChunks(NamedTuple):
    """The chunks of one text, in order. Each array has one item for each chunk."""

    ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Offsets in bytes."""
    sizes: NDArray[np.int64]


class _WordIds(dict[str, int]):
    """Gives each new word the next id."""

    def __missing__(self, word: str) -> int:
        word_id = len(self)
        self[word] = word_id
        return word_id


class ChunkTable(dict[bytes, int]):
    """Maps each chunk to an id, and tokenizes it when it is first looked up.

    Chunk i has the tokens `tokens[token_offsets[i] : token_offsets[i + 1]]`, which are ids from `word_ids`.
    `roles[i]` holds the chunk's flags for sentence splitting, from `chunk_role`.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.word_ids = _WordIds()
        self.tokens = array("I")
        self.token_offsets = array("q", [0])
        self.roles = array("B")
        # One dict lookup per chunk is slow, so short chunks are also cached in a hash table that NumPy can query in
        # bulk.
        # Each slot holds the two halves of a chunk's key and the chunk's id. A collision overwrites the slot.
        self._slots = np.zeros((1 << _SLOT_BITS, 3), np.uint64)

    def __missing__(self, chunk: bytes) -> int:
        text = chunk.decode()
        words = self.tokenizer.words(text) if len(chunk) <= LONGEST_CHUNK else []
        self.tokens.extend(map(self.word_ids.__getitem__, words))
        self.token_offsets.append(len(self.tokens))
        self.roles.append(chunk_role(text, words))
        chunk_id = len(self)
        self[chunk] = chunk_id
        return chunk_id

    def number(self, text: bytes) -> NumberedChunks:
        """Find the chunks of text from `encode_document`, and look up their ids."""
        starts, sizes = _find_chunks(text)
        low, high = _chunk_keys(text, starts, sizes)
        hashes = (low ^ (high * _INNER_MULTIPLIER)) * _OUTER_MULTIPLIER
        slots = (hashes >> np.uint64(64 - _SLOT_BITS)).astype(np.int64)
        cached_low, cached_high, cached_ids = self._slots.take(slots, axis=0).T
        ids = cached_ids.astype(np.int64)

        missed = np.flatnonzero((cached_low != low) | (cached_high != high))
        missed_starts = starts[missed].tolist()
        missed_ends = (starts[missed] + sizes[missed]).tolist()
        ids[missed] = [self[text[start:end]] for start, end in zip(missed_starts, missed_ends, strict=True)]

        # A long chunk is never cached, since its key holds only its first bytes.
        to_cache = missed[sizes[missed] <= _LONGEST_KEYED_CHUNK]
        new_slots = np.stack([low[to_cache], high[to_cache], ids[to_cache].astype(np.uint64)], axis=1)
        self._slots[slots[to_cache]] = new_slots
        return NumberedChunks(ids, starts, sizes)


def _find_chunks(text: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each chunk's start and size in bytes."""
    codes = np.frombuffer(text, np.uint8)
    is_space = (codes == ord(" ")) | (codes == ord("\n"))
    # The text alternates between spaces and chunks, so the changes alternate between starts and ends.
    changes = np.flatnonzero(np.diff(is_space, prepend=True, append=True))
    starts = changes[::2]
    ends = changes[1::2]
    return starts, ends - starts


def _chunk_keys(
    text: bytes, starts: NDArray[np.int64], sizes: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Return the low and high 64 bits of each chunk's key.

    A chunk that is too long to cache gets the length 16 in its key, so it never matches a cached chunk.
    """
    # Item i of this view is the 16 bytes from offset i on. The items overlap, so nothing is copied.
    windows = np.ndarray(len(text), f"V{_KEY_BYTES}", buffer=text + bytes(_KEY_BYTES), strides=(1,))
    first_bytes = windows[starts].view("<u8").reshape(-1, 2)
    keys = first_bytes & _KEY_MASKS.take(np.minimum(sizes, _LONGEST_KEYED_CHUNK), axis=0)
    lengths = np.minimum(sizes, _LONGEST_KEYED_CHUNK + 1).astype(np.uint64)
    return keys[:, 0], keys[:, 1] | (lengths << _LENGTH_SHIFT)
