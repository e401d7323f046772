"""Work that a long training run keeps on disk, under names made from all that it depends on."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.io.archives import open_archive
from morphosphere.io.digests import digest_of
from morphosphere.io.files import PARTIAL, meant_name, replacing

_FORMAT, _VERSION = "morphosphere-work", 1
_MOST_TIME_WRITING = 0.02
_KEPT = re.compile(r"[a-z]+-[0-9a-f]{24}\.npz")


class Kept:
    """Arrays in a folder. A file that is missing or damaged only means doing the work again."""

    def __init__(self, folder: Path, kind: str, depends_on: object) -> None:
        self.path = folder / f"{kind}-{digest_of(depends_on)[:24]}.npz"
        self._next_write = 0.0

    def read(self) -> dict[str, Any] | None:
        """The arrays by name, or None."""
        try:
            with open_archive(self.path, _FORMAT, _VERSION) as stored:
                return {name: stored[name] for name in stored if not name.startswith("format")}
        except InputError:
            return None

    def write(self, arrays: Mapping[str, Any]) -> None:
        """Replace the file in one step."""
        stored: dict[str, Any] = {"format": _FORMAT, "format_version": _VERSION, **arrays}
        with replacing(self.path) as temporary:
            np.savez(temporary, **stored)

    def write_if_due(self, arrays: Callable[[], Mapping[str, Any]]) -> None:
        """Only so often that writing takes a small share of the time."""
        if (start := time.monotonic()) >= self._next_write:
            self.write(arrays())
            self._next_write = start + (time.monotonic() - start) / _MOST_TIME_WRITING


def lasting_folder(out_dir: Path) -> Path:
    """``execute`` gives a node a folder inside the user's, and removes it after an interruption."""
    return (out_dir.parent if out_dir.name.startswith(PARTIAL) else out_dir) / ".resume"


def forget_work(folder: Path) -> None:
    """Remove what ``Kept`` wrote, and the folder if nothing else is in it."""
    for path in folder.glob("*.npz"):
        if _KEPT.fullmatch(meant_name(path.name) or path.name):
            path.unlink()
    with suppress(OSError):
        folder.rmdir()
