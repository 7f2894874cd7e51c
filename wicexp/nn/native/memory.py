"""Working memory for the kernels, used again from step to step: fresh pages cost more than the work done in them."""

import ctypes
import mmap
from contextlib import suppress

_HUGE_PAGE = 2 << 20
_spare: dict[str, list[mmap.mmap]] = {}


class Block:
    """At least `size` bytes, which go back to the spares of their `purpose` once nothing refers to the block."""

    def __init__(self, purpose: str, size: int) -> None:
        self._spare = _spare.setdefault(purpose, [])
        self._pages = None
        with suppress(IndexError):
            self._pages = self._spare.pop()
        if self._pages is None or len(self._pages) < size:
            # Pages that are never touched cost nothing, and the next batch may be longer.
            self._pages = mmap.mmap(-1, (2 * size // _HUGE_PAGE + 1) * _HUGE_PAGE, mmap.MAP_PRIVATE)
            with suppress(OSError):
                self._pages.madvise(mmap.MADV_HUGEPAGE)
        self._as_parameter_ = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(self._pages)))

    def __del__(self) -> None:
        if self._pages is not None:
            self._spare.append(self._pages)
