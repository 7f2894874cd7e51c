"""Read word vectors in word2vec's text or binary format, or in GloVe's format."""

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
_HEADER = re.compile(r"\s*(?P<count>\d{1,12})[ \t]+(?P<width>\d{1,12})\s*")
_BINARY_HEADER = re.compile(rb"(?P<count>\d{1,12}) +(?P<width>\d{1,12}) *\r?\n")
_NOT_IN_A_NUMBER = re.compile(rb"[^-+.\deE\s]")
_BYTES_TO_PEEK = 4096
_BYTES_IN_A_NUMBER = 4
_WORDS_PER_CASED_WORD = 1000
"""A file counts as lower-case if it has at most one word with a capital per this number of words."""
_ADVICE = "Give a model folder, or a word2vec or GloVe file."


def read_vectors(path: Path) -> StaticEncoder:
    """Open a file of word vectors as an encoder.

    An unknown word gets the file's <unk> vector, or else the mean vector. A lower-case file gives an encoder that
    lower-cases its input.
    """
    words: dict[str, None] = {}  # This serves as an ordered set.
    matrix_bytes = bytearray()
    unknown_vector = None
    with open_lone_member(path) as file, np.errstate(over="ignore", invalid="ignore"):
        entries = tqdm(_entries(file, path), desc="Reading vectors", unit=" words", leave=False, disable=None)
        for spelling, vector in entries:
            word = "_".join(spelling.split())
            if word.upper() == SPECIALS[UNK]:
                unknown_vector = vector
            elif _is_word_or_phrase(spelling) and word not in words and word not in SPECIALS:
                if not words:  # The special tokens have the first rows, which are filled below.
                    matrix_bytes += bytes(len(SPECIALS) * vector.nbytes)
                words[word] = None
                matrix_bytes += vector.tobytes()
        if not words:
            raise WicexpError(f"{path} holds no word vectors.")
        vectors = np.frombuffer(matrix_bytes, np.float32).reshape(len(SPECIALS) + len(words), -1)
        mean = vectors[len(SPECIALS) :].mean(0)
    vectors[: len(SPECIALS)] = mean if unknown_vector is None else unknown_vector
    # A NaN or an infinity in any vector makes the mean non-finite.
    if not np.isfinite([mean, vectors[UNK]]).all():
        raise WicexpError(f"{path} is damaged: some of its numbers are NaN or infinite.")
    cased_count = sum(word != word.lower() for word in words)
    lowercase = cased_count <= len(words) // _WORDS_PER_CASED_WORD
    return StaticEncoder(vectors, Vocabulary(words), Tokenizer(lowercase=lowercase))


def _is_word_or_phrase(spelling: str) -> bool:
    """Say whether an entry has no spaces at all, or has them only between words of letters and digits."""
    words = spelling.split()
    if not words or spelling != spelling.strip():
        return False
    return len(words) == 1 or all(word.isalnum() for word in words)


def _entries(file: BufferedReader, path: Path) -> Iterator[tuple[str, Vectors]]:
    """Yield each word as it is spelt, with its vector, whichever format the file has."""
    start = file.peek(_BYTES_TO_PEEK)
    binary_header = _BINARY_HEADER.match(start)
    if binary_header and _is_binary(start[binary_header.end() :], int(binary_header["width"])):
        file.read(binary_header.end())
        promised_count = int(binary_header["count"])
        entries = _binary_entries(file, _checked_width(int(binary_header["width"]), path))
    else:
        text_lines = lines(decoded(file, path, "replace"), path)
        first_line = next(text_lines, "")
        header = _HEADER.fullmatch(first_line)
        if header:
            promised_count = int(header["count"])
            entries = _text_entries(text_lines, _checked_width(int(header["width"]), path), path, first_line_number=2)
        else:  # GloVe's files have no header.
            promised_count = 0
            field_count = len(first_line.encode(errors="replace").split())
            width = _checked_width(max(1, field_count - 1), path)
            entries = _text_entries(chain([first_line], text_lines), width, path, first_line_number=1)
    count = 0
    for entry in entries:
        count += 1
        yield entry
    if count < promised_count:
        raise WicexpError(f"{path} is cut short: it has {count:,} of its {promised_count:,} vectors.")


def _is_binary(body: bytes, width: int) -> bool:
    """Say whether a word2vec file is binary, from the bytes after the header.

    In a text file, the first word is followed by decimal numbers, or by the rest of a phrase and then the numbers.
    """
    _, _, after_first_word = body.lstrip().partition(b" ")
    line, newline, _ = after_first_word.partition(b"\n")
    fields = line.split()
    is_whole_line = bool(newline) and len(fields) >= width
    numbers = b" ".join(fields[-width:]) if is_whole_line else after_first_word
    # Written as text, each number takes at least a digit and a space.
    return bool(_NOT_IN_A_NUMBER.search(numbers[: 2 * width]))


def _checked_width(width: int, path: Path) -> int:
    if not 0 < width <= WIDEST:
        raise WicexpError(f"{path} would have {width:,} numbers a word, and the limit is {WIDEST:,}. {_ADVICE}")
    return width


def _text_entries(
    text_lines: Iterator[str], width: int, path: Path, first_line_number: int
) -> Iterator[tuple[str, Vectors]]:
    """Yield the word and the vector on each line of a text file."""
    for line_number, line in enumerate(text_lines, first_line_number):
        # Some of GloVe's words contain spaces, so split the line from the right. Split bytes and not a string, so that
        # only ASCII whitespace separates fields.
        fields = line.encode(errors="replace").rsplit(maxsplit=width)
        if not fields:
            continue
        if len(fields) == width and line[0] in " \t":  # The word is a space.
            fields.insert(0, b"")
        word, *numbers = fields
        try:
            yield word.decode().lstrip(" \t"), np.array(numbers, np.float32).reshape(width)
        except ValueError as error:
            raise WicexpError(f"{path}, line {line_number}: not a word and its vector. {_ADVICE}") from error


def _binary_entries(file: BufferedReader, width: int) -> Iterator[tuple[str, Vectors]]:
    """Yield each word and its vector from the body of a binary word2vec file."""
    vector_size = _BYTES_IN_A_NUMBER * width
    while file.peek(1):
        word = _read_up_to_a_space(file).lstrip(b"\n")
        if not word and file.peek(1).startswith(b" "):  # The word is a space.
            file.read(1)
        vector = file.read(vector_size)
        if len(vector) == vector_size:
            yield word.decode(errors="replace"), np.frombuffer(vector, "<f4")


def _read_up_to_a_space(file: BufferedReader) -> bytes:
    """Read to the next space or to the end of the file, and return the bytes before the space."""
    word = bytearray()
    while (byte := file.read(1)) not in (b" ", b""):
        word += byte
    return bytes(word)
