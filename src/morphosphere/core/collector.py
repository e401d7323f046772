"""Let Python's garbage collector and the system's allocator rest."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, in bytes.
_MALLOC_SETTINGS = {-1: 1 << 26, -3: 1 << 25}


def keep_freed_memory() -> None:
    """Or glibc would hand back the pages of each large array, and fetch them for the next."""
    with suppress(AttributeError):
        for setting, size in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)


@contextmanager
def without_collecting() -> Iterator[None]:
    """For work that makes millions of objects, among which there are next to no cycles."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
