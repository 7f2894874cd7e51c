"""Open a file as text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from wicexp.errors import WicexpError

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[BinaryIO], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_SAMPLE, _PIECE = 1 << 20, 1 << 16

log = logging.getLogger(__name__)


class NotText(WicexpError):
    """The file holds something else than text, such as a picture."""


@contextmanager
def open_bytes(path: Path, on_open: Callable[[BinaryIO], None] | None = None) -> Iterator[io.BufferedReader]:
    """Open and decompress. `on_open` gets the file on disk, whose position tells how far reading has come."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            if on_open:
                on_open(file)
            magic = file.peek(8)
            opener = next((opener for magics, opener in _DECOMPRESSORS.items() if magic.startswith(magics)), None)
            yield stack.enter_context(io.BufferedReader(opener(file), 1 << 20)) if opener else file
    except EOFError as error:
        raise WicexpError(f"{path} is cut short. Copy or download it again, or remove it.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
        raise WicexpError(f"Cannot read {path}: {cause}.") from error


def decoded(
    file: BinaryIO, path: object, errors: str = "strict", on_legacy: Callable[[str], None] | None = None
) -> Iterator[str]:
    """The text in pieces, with all line ends as \\n. `on_legacy` is told of an encoding that is not Unicode's.

    ASCII reads alike in any encoding, so chardet is asked about each megabyte until one has something else.
    """
    import chardet

    encoding, decoder, lines = "ascii", None, io.IncrementalNewlineDecoder(None, translate=True)
    try:
        while sample := file.read(_SAMPLE):
            if encoding == "ascii":
                telling = sample.replace(b"\x1b[", b" [")  # A terminal's codes would pass for binary.
                if telling[:_PIECE].isascii() and b"\0" not in telling and (other := _NOT_ASCII.search(telling)):
                    telling = telling[other.start() - 200 :]  # chardet weighs only the start of what it is given.
                encoding = chardet.detect(telling, max_bytes=_SAMPLE, prefer_superset=False)["encoding"] or ""
                if not encoding:
                    raise NotText(f"{path} is not text, or is damaged.")
                if not encoding.lower().startswith(("ascii", "utf")):
                    (on_legacy or (lambda name: log.info(f"{path} is read as {name}.")))(encoding)
                decoder = codecs.getincrementaldecoder(encoding)(errors)
            assert decoder
            text = lines.decode(decoder.decode(sample))
            yield from (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
        if rest := lines.decode(decoder.decode(b"", True) if decoder else "", True):
            yield rest
    except UnicodeError as error:
        raise WicexpError(
            f"{path} starts as {encoding} text, but is cut short or goes on in another encoding. Save it as UTF-8."
        ) from error
