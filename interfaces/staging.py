"""The hidden folder in which a node writes until all its outputs are complete."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morphosphere.io.files import PARTIAL


@contextmanager
def staging_folder(out_dir: Path, command: str) -> Iterator[Path]:
    """Its name is fixed, so that the next run of a command removes what a killed one left."""
    folder = out_dir / f"{PARTIAL}{command}"
    with _taking_turns(out_dir / f"{folder.name}.lock"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _taking_turns(path: Path) -> Iterator[None]:
    """Unlike filelock's, this lock leaves no file among the outputs, and costs no start-up time."""
    while True:
        with path.open("a") as file:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held it before us has removed the file that we opened.
            if path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return
