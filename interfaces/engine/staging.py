"""The hidden folder in which a node writes until all its outputs are complete."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from morphosphere.io.files import PARTIAL

_MOST_TRIES = 100


@contextmanager
def staging_folder(out_dir: Path, command: str) -> Iterator[Path]:
    """Its name is fixed, so that the next run of a command removes what a killed one left."""
    folder = out_dir / f"{PARTIAL}{command}"
    with taking_turns(out_dir / f"{folder.name}.lock"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """A lock that leaves no file behind, so that its folder can be removed while others wait."""
    while True:
        with _opened(path) as file:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            if _is_in_place(file.fileno(), path):
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_in_place(descriptor: int, path: Path) -> bool:
    """Whoever held the lock before us has removed the file that we opened."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return False


def _opened(path: Path) -> TextIO:
    for _ in range(_MOST_TRIES):
        with suppress(FileNotFoundError, FileExistsError):  # Its folder was removed just now.
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("a")
    return path.open("a")
