"""Locks between runs that share a folder. The system releases those of a process that dies."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from morphosphere.interfaces.engine.staging import taking_turns


def lock_file(folder: Path, purpose: str = "") -> Path:
    """A folder has one lock for each purpose."""
    return folder / f".{purpose}lock"


@contextmanager
def locked(folder: Path, purpose: str = "") -> Iterator[None]:
    """Wait until no other run is working in a folder. The lock leaves no file behind."""
    folder.mkdir(parents=True, exist_ok=True)
    path = lock_file(folder, purpose)
    with taking_turns(path) if _has_locks(folder) else FileLock(path):
        yield


def _has_locks(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True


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
