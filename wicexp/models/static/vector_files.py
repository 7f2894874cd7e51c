"""word2vec's files, as text or binary, and GloVe's."""

import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import SPECIALS, UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.archives import open_lone_member
from wicexp.io.cells import lines
from wicexp.io.streams import decoded
from wicexp.models.encoder import Vectors
from wicexp.models.static.encoder import StaticEncoder

WIDEST = 100_000
_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
_BINARY_HEADER = re.compile(rb"(\d{1,12}) +(\d{1,12}) *\r?\n")
_ADVICE = "Give a model folder, or a word2vec or GloVe file."


def read_vectors(path: Path) -> StaticEncoder:
    """An unknown word gets the file's <unk> vector, or else the mean. Text is lower-cased if all the words are."""
    words: dict[str, None] = {}
    values, unknown = bytearray(), None
    with open_lone_member(path) as file, np.errstate(over="ignore", invalid="ignore"):
        for spelling, vector in tqdm(_entries(file, path), "Reading vectors", unit=" words", leave=False, disable=None):
            word = "_".join(parts := spelling.split())
            is_phrase = bool(parts) and all(map(str.isalnum, parts)) and spelling == spelling.strip()
            if word.upper() == SPECIALS[UNK]:
                unknown = vector
            elif (parts == [spelling] or is_phrase) and word not in words and word not in SPECIALS:
                words[word] = None
                values += vector.tobytes() * (1 if values else 1 + len(SPECIALS))  # Room for the special tokens.
        if not words:
            raise WicexpError(f"{path} holds no word vectors.")
        vectors = np.frombuffer(values, np.float32).reshape(len(SPECIALS) + len(words), -1)
        mean = vectors[len(SPECIALS) :].mean(0)
    vectors[: len(SPECIALS)] = mean if unknown is None else unknown
    if not np.isfinite([mean, vectors[UNK]]).all():
        raise WicexpError(f"{path} is damaged: some of its numbers are NaN or infinite.")
    lowercase = sum(word != word.lower() for word in words) <= len(words) // 1000
    return StaticEncoder(vectors, Vocabulary(words), Tokenizer(lowercase))


def _entries(file: BufferedReader, path: Path) -> Iterator[tuple[str, Vectors]]:
    head = file.peek(4096)
    binary = _BINARY_HEADER.match(head)
    header: re.Match[str] | re.Match[bytes] | None
    if binary and _is_binary(head[binary.end() :], int(binary[2])):
        file.read(binary.end())
        header, entries = binary, _binary(file, _width(int(binary[2]), path))
    else:
        text = lines(decoded(file, path, "replace"), path)
        first = next(text, "")
        header = _HEADER.fullmatch(first)
        width = _width(int(header[2]) if header else max(1, len(first.encode(errors="replace").split()) - 1), path)
        entries = _text(text if header else chain([first], text), width, path, 2 if header else 1)
    found = 0
    for found, entry in enumerate(entries, 1):  # noqa: B007
        yield entry
    if header and found < int(header[1]):
        raise WicexpError(f"{path} is cut short: it has {found:,} of its {int(header[1]):,} vectors.")


def _is_binary(body: bytes, width: int) -> bool:
    """As text, the first word is followed by numbers, or by the other words of a phrase."""
    after_the_word = body.lstrip().partition(b" ")[2]
    line, is_whole = after_the_word.partition(b"\n")[::2]
    numbers = b" ".join(line.split()[-width:]) if is_whole and len(line.split()) >= width else after_the_word
    return bool(re.search(rb"[^-+.\deE\s]", numbers[: 2 * width]))


def _width(width: int, path: Path) -> int:
    if not 0 < width <= WIDEST:
        raise WicexpError(f"{path} would have {width:,} numbers a word, and the limit is {WIDEST:,}. {_ADVICE}")
    return width


def _text(text: Iterator[str], width: int, path: Path, start: int) -> Iterator[tuple[str, Vectors]]:
    for number, line in enumerate(text, start):
        if fields := line.encode(errors="replace").rsplit(None, width):  # Some of GloVe's words have spaces in them.
            word, *numbers = [b"", *fields] if len(fields) == width and line[0] in " \t" else fields
            try:
                yield word.decode().lstrip(" \t"), np.array(numbers, np.float32).reshape(width)
            except ValueError as error:
                raise WicexpError(f"{path}, line {number}: not a word and its vector. {_ADVICE}") from error


def _binary(file: BufferedReader, width: int) -> Iterator[tuple[str, Vectors]]:
    while file.peek(1):
        word = b"".join(iter(lambda: file.read(1).strip(b" "), b"")).lstrip(b"\n")
        if not word and file.peek(1).startswith(b" "):  # The word is a space.
            file.read(1)
        if len(vector := file.read(4 * width)) == 4 * width:
            yield word.decode(errors="replace"), np.frombuffer(vector, "<f4")
