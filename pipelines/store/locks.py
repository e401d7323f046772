"""Locks between runs that share a folder. The system releases those of a process that dies."""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def lock_file(folder: Path, purpose: str = "") -> Path:
    """A folder has one lock for each purpose."""
    return folder / f".{purpose}lock"


@contextmanager
def locked(folder: Path, purpose: str = "") -> Iterator[None]:
    """Wait until no other run is working in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(lock_file(folder, purpose)):
        yield


def is_held(lock: Path) -> bool:
    """Needs no right to write, and makes no file."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        # Where a file system has no locks, filelock keeps the file for as long as it holds one.
        return error.errno != errno.ENOENT
    return False


def is_busy(folder: Path) -> bool:
    """Whether a run is working there, for whatever purpose."""
    return any(map(is_held, folder.glob(lock_file(folder, "*").name)))
