"""Open a file as text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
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
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0x100)}
_CONTROL_BYTES = bytes([*range(9), *range(14, 26), *range(28, 32)])
_BINARY_SIGNATURES = (b"%PDF", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"\x28\xb5\x2f\xfd")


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
    except UnicodeError as error:
        raise WicexpError(f"{path} starts as UTF-16 or UTF-32 text, but is damaged or cut short.") from error


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts with these bytes, or None if it is not text."""
    for marks, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(marks):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.4 * len(head) and min(even, odd) < 0.01 * len(head):
        return "utf-16-be" if even > odd else "utf-16-le"
    controls = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return None if head.startswith(_BINARY_SIGNATURES) or controls > 0.01 * len(head) else "utf-8-sig"


def as_text(file: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Decode, with all line ends as \\n. Bytes that are not UTF-8 are kept for `decode_stray_bytes`."""
    return io.TextIOWrapper(file, encoding, errors="surrogateescape" if encoding == "utf-8-sig" else "strict")


def decode_stray_bytes(text: str) -> str:
    """Read the bytes that were not UTF-8 as Windows-1252. Returns the same object if there were none."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.translate(_WINDOWS_1252)
    return text
