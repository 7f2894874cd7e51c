"""Keep freed memory for the next batch."""

import ctypes
import platform

# The numbers of these options of mallopt, from malloc.h.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """Stop glibc from giving freed tensors back to the system, which would cost page faults in every batch."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # The most that it allows.
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
