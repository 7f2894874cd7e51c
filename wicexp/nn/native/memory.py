"""Working memory for the kernels. It is reused between steps, since page faults would cost more than the computing."""

import ctypes
import mmap
from contextlib import suppress

_HUGE_PAGE = 2 << 20
_free_pages: dict[str, list[mmap.mmap]] = {}


class WorkingMemory:
    """A buffer of at least `size` bytes. When the object is deleted, the buffer returns to the pool for `purpose`."""

    def __init__(self, purpose: str, size: int) -> None:
        self._pool = _free_pages.setdefault(purpose, [])
        self._pages = None
        with suppress(IndexError):
            self._pages = self._pool.pop()
        if self._pages is None or len(self._pages) < size:
            # Allocate twice the size, since untouched pages cost nothing and the next batch may be longer.
            page_count = 2 * size // _HUGE_PAGE + 1
            # The file number -1 gives anonymous memory.
            self._pages = mmap.mmap(-1, page_count * _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
            with suppress(OSError):
                self._pages.madvise(mmap.MADV_HUGEPAGE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        # ctypes passes this attribute when the object is an argument of a C function.
        self._as_parameter_ = ctypes.c_void_p(address)

    def __del__(self) -> None:
        if self._pages is not None:
            self._pool.append(self._pages)
