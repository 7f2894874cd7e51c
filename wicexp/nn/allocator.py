"""Keep freed memory for the next batch."""

import ctypes
import platform

# The numbers of these options of mallopt, from malloc.h.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3

_LARGEST_HEAP_BLOCK_BYTES = 32 << 20
"""Smaller blocks come from the heap, and not from mmap. 32 MiB is the highest threshold that glibc allows."""
_KEPT_FREE_BYTES = 1 << 30


def keep_freed_memory() -> None:
    """Stop glibc from giving freed tensors back to the system, which would cost page faults in every batch."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK_BYTES)
        libc.mallopt(_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
