"""Tell that a file is untouched, without reading it."""

import os
import time
from pathlib import Path

from morphosphere.io.packs import find_packed

# File systems take their times from a coarse clock. Lustre and FAT keep whole seconds.
TICK_SECONDS, _COARSE_TICK_SECONDS = 0.03, 2.0


def file_stamp(path: Path | str) -> tuple[int, ...] | None:
    """Numbers that any later change to the file will change, even one that restores its time.

    None if the file is missing, or so new that a change could fall in the same tick of the clock.
    A packed file has the stamp of its pack.
    """
    now = time.time_ns()
    try:
        # NFS may answer a plain stat from its cache, but asks the server when a file is opened.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return file_stamp(packed.pack) if (packed := find_packed(Path(path))) else None
    try:
        seen = os.fstat(descriptor)
    finally:
        os.close(descriptor)
    tick = TICK_SECONDS if seen.st_ctime_ns % 10**9 else _COARSE_TICK_SECONDS
    if now - seen.st_ctime_ns < tick * 1e9:
        return None
    return seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns
