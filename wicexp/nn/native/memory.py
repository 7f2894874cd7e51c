"""Working memory for the kernels, used again from step to step: fresh pages cost more than the work done in them."""

import ctypes
import mmap
from contextlib import suppress

_HUGE_PAGE = 2 << 20
_free_pages: dict[str, list[mmap.mmap]] = {}


class WorkingMemory:
    """At least `size` bytes that ctypes passes as a pointer. Once released, they serve the same `purpose` again."""

    def __init__(self, purpose: str, size: int) -> None:
        self._pool = _free_pages.setdefault(purpose, [])
        self._pages = None
        with suppress(IndexError):
            self._pages = self._pool.pop()
        if self._pages is None or len(self._pages) < size:
            # Twice the size is taken, since pages that are never touched cost nothing and the next batch may be longer.
            page_count = 2 * size // _HUGE_PAGE + 1
            self._pages = mmap.mmap(-1, page_count * _HUGE_PAGE, mmap.MAP_PRIVATE)
            with suppress(OSError):
                self._pages.madvise(mmap.MADV_HUGEPAGE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        self._as_parameter_ = ctypes.c_void_p(address)

    def __del__(self) -> None:
        if self._pages is not None:
            self._pool.append(self._pages)
