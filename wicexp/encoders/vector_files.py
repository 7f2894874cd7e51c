"""word2vec's files, as text or binary, and GloVe's."""

import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wicexp.encoders.base import Vectors
from wicexp.encoders.static import StaticEncoder
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.text.tokenizer import Tokenizer
from wicexp.text.vocabulary import SPECIALS, UNK, Vocabulary

_HEADER = re.compile(rb"\s*(\d+) +(\d+)\s*")
_LONGEST_LINE = 1 << 20


def read_vectors(path: Path) -> StaticEncoder:
    """An unknown word gets the file's <unk> vector, or else the mean. Text is lower-cased if all the words are."""
    words: dict[str, None] = {}
    values, unknown = bytearray(), None
    with streams.open_bytes(path) as file:
        for spelling, vector in tqdm(_entries(file, path), "Reading vectors", unit=" words", leave=False, disable=None):
            word = spelling.decode(errors="replace")
            if word.upper() == SPECIALS[UNK]:
                unknown = vector
            elif word.split() == [word] and word not in words and word not in SPECIALS:
                words[word] = None
                values += vector.tobytes() * (1 if values else 1 + len(SPECIALS))  # Room for the special tokens.
    if not words:
        raise WicexpError(f"{path} holds no word vectors.")
    vectors = np.frombuffer(values, np.float32).reshape(len(SPECIALS) + len(words), -1)
    if not np.isfinite(mean := vectors[len(SPECIALS) :].mean(0)).all():
        raise WicexpError(f"{path} is damaged: some of its numbers are NaN or infinite.")
    vectors[: len(SPECIALS)] = mean if unknown is None else unknown
    lowercase = sum(word != word.lower() for word in words) <= len(words) // 1000
    return StaticEncoder(vectors, Vocabulary(words), Tokenizer(lowercase))


def _entries(file: BufferedReader, path: Path) -> Iterator[tuple[bytes, Vectors]]:
    first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
    header, found = _HEADER.fullmatch(first), 0
    width = int(header[2]) if header else len(first.split()) - 1
    if header and re.search(rb"[^-+.\deE\s]", file.peek(4096).partition(b" ")[2][: 2 * width]):
        entries = _binary(file, width)
    else:
        entries = _text(file if header else chain([first], file), width, path, 2 if header else 1)
    for entry in entries:
        found += 1
        yield entry
    if header and found < int(header[1]):
        raise WicexpError(f"{path} is cut short: it has {found:,} of its {int(header[1]):,} vectors.")


def _text(lines: Iterator[bytes], width: int, path: Path, start: int) -> Iterator[tuple[bytes, Vectors]]:
    for number, line in enumerate(lines, start):
        if line.strip():
            word, *numbers = line.rsplit(None, max(width, 1))  # Some of GloVe's words have spaces in them.
            try:
                yield word, np.array(numbers, np.float32).reshape(max(width, 1))
            except ValueError as error:
                raise WicexpError(
                    f"{path}, line {number}: not a word and its vector. "
                    "Give a model folder, or a word2vec or GloVe file."
                ) from error


def _binary(file: BufferedReader, width: int) -> Iterator[tuple[bytes, Vectors]]:
    while word := b"".join(iter(lambda: file.read(1).strip(b" "), b"")):
        if len(vector := file.read(4 * width)) == 4 * width:
            yield word.lstrip(b"\n"), np.frombuffer(vector, "<f4")
