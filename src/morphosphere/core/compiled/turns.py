"""Let one process compile a kernel, while the others that need it wait for its code."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# No kernel takes this long, so by then the other process is suspended or its lock is stale.
_PATIENCE_SECONDS = 30.0
_PAUSE_SECONDS = 0.05


@contextmanager
def turn_at(name: str, folders: list[Path]) -> Iterator[None]:
    """Lock a byte of one file, in the first folder that takes it. Without locks, nobody waits."""
    with ExitStack() as opened:
        for folder in folders:
            with suppress(OSError, AttributeError):
                folder.mkdir(parents=True, exist_ok=True)
                file = opened.enter_context((folder / "compiling.lock").open("ab", buffering=0))
                file.seek(zlib.crc32(name.encode()) >> 1)
                _wait_for_lock(file.fileno())
                break
        yield


def _wait_for_lock(descriptor: int) -> None:
    """This kind of lock ends with its process, and a forked process does not inherit it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError, PermissionError):
            os.lockf(descriptor, os.F_TLOCK, 1)
            return
        time.sleep(_PAUSE_SECONDS)
