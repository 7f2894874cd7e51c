"""Keep freed memory for the next batch."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc would give large tensors back to the system, and every batch would then fault the same pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # The most that it allows.
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
