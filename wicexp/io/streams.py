"""Open a file as text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, BinaryIO, cast

from wicexp.errors import WicexpError

ZIP_MAGIC = b"PK\x03\x04"
"""The first bytes of a zip file, and so of an xlsx workbook."""
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[BinaryIO], IO[bytes] | gzip.GzipFile]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}
"""The function that opens each compressed format, by the magic numbers that such a file may start with."""
BLOCK_BYTES = 1 << 20
CHUNK_CHARACTERS = 1 << 16

log = logging.getLogger(__name__)


class NotText(WicexpError):
    """The file holds something other than text, such as a picture."""


@contextmanager
def open_bytes(path: Path, on_open: Callable[[BinaryIO], None] | None = None) -> Iterator[io.BufferedReader]:
    """Open a file for reading, and decompress it if its first bytes identify gzip, bzip2 or xz.

    `on_open` is called with the raw file object, whose `tell()` gives the progress in bytes on disk.
    """
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            if on_open:
                on_open(file)
            first_bytes = file.peek(8)
            for magic_numbers, decompress in _DECOMPRESSORS.items():
                if first_bytes.startswith(magic_numbers):
                    file = stack.enter_context(buffered(decompress(file)))
            yield file
    except EOFError as error:
        raise WicexpError(f"{path} is cut short. Copy or download it again, or remove it.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
        raise WicexpError(f"Cannot read {path}: {cause}.") from error


def buffered(file: IO[bytes] | gzip.GzipFile) -> io.BufferedReader:
    """Wrap a stream in a large buffer, which also lets a reader `peek` at its first bytes."""
    return io.BufferedReader(cast(io.RawIOBase, file), BLOCK_BYTES)


def decoded(
    file: BinaryIO, path: object, errors: str = "strict", on_legacy: Callable[[str], None] | None = None
) -> Iterator[str]:
    """Yield a file's text in chunks, with every line end as a line feed.

    chardet detects the encoding from the first megabyte. The name of a non-Unicode encoding is passed to `on_legacy`,
    or is logged if there is no such callback.
    """
    import chardet

    block = file.read(BLOCK_BYTES)
    encoding = chardet.detect(block, max_bytes=BLOCK_BYTES, prefer_superset=False)["encoding"]
    if encoding is None:
        raise NotText(f"{path} is not text, or is damaged.")
    if encoding == "ascii":
        encoding = "utf-8"
    if not encoding.lower().startswith("utf"):
        if on_legacy:
            on_legacy(encoding)
        else:
            log.info(f"{path} is read as {encoding}.")

    decoder_class = codecs.getincrementaldecoder(encoding)
    decoder = io.IncrementalNewlineDecoder(decoder_class(errors), translate=True)
    try:
        while block:
            text = decoder.decode(block)
            for start in range(0, len(text), CHUNK_CHARACTERS):
                yield text[start : start + CHUNK_CHARACTERS]
            block = file.read(BLOCK_BYTES)
        rest = decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise WicexpError(
            f"{path} starts as {encoding} text, but is cut short or continues in another encoding. Save it as UTF-8."
        ) from error
    if rest:
        yield rest
