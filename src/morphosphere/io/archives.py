"""This package's ``.npz`` files, which carry a format name and version."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.io.files import reading


@contextmanager
def open_archive(path: Path, name: str, newest_version: int) -> Iterator[Any]:
    """Open an archive of the named format, refusing a version from a later release."""
    with _opened(path, f"a {name} file") as stored:
        if "format" not in stored or str(stored["format"]) != name:
            raise InputError(f"is not a {name} file.")
        if (version := int(stored["format_version"])) > newest_version:
            raise InputError(
                f"has format version {version}; this release reads up to {newest_version}. "
                "Upgrade morphosphere."
            )
        yield stored


def hemisphere(path: Path) -> str | None:
    with _opened(path, "an archive") as stored:
        return str(stored.get("hemisphere", "")) or None


@contextmanager
def _opened(path: Path, expected: str) -> Iterator[Any]:
    with reading(path, expected):
        if not zipfile.is_zipfile(path):
            raise InputError(f"is not {expected}, or is truncated.")
        with np.load(path, allow_pickle=False) as stored:
            yield stored
