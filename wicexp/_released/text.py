"""The release told a file's encoding itself."""

import io
from typing import BinaryIO

import chardet


def encoding_of(head: bytes) -> str | None:
    encoding = chardet.detect(head, prefer_superset=False)["encoding"]
    return encoding and (encoding.lower() if encoding.lower().startswith(("utf-16", "utf-32")) else "utf-8-sig")


def as_text(file: BinaryIO, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(file, encoding, errors="surrogateescape" if encoding == "utf-8-sig" else "strict")


def mend(text: str) -> str:
    stray = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0x100)}
    return text if (mended := text.translate(stray)) == text else mended
