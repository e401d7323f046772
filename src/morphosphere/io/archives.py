"""This package's ``.npz`` files, which carry a format name and version."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_UNPACKED_BYTES, require_size
from morphosphere.io.files import reading
from morphosphere.io.packs import open_file
from morphosphere.io.parser_lock import PARSING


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
    """L or R, if the archive says."""
    with _opened(path, "an archive") as stored:
        return str(stored.get("hemisphere", "")) or None


@contextmanager
def _opened(path: Path, expected: str) -> Iterator[Any]:
    with reading(path, expected), open_file(path) as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"it is not {expected}")
        file.seek(0)
        with PARSING, np.load(file, allow_pickle=False) as stored:
            _check_sizes(stored.zip)
            yield stored


def _check_sizes(archive: zipfile.ZipFile) -> None:
    """NumPy sets aside as much memory as an array's header asks for."""
    members = archive.infolist()
    require_size(MAX_UNPACKED_BYTES, sum(m.file_size - m.compress_size for m in members))
    for member in members:
        with archive.open(member) as file:
            is_first = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0
                if is_first
                else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read(file)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise InputError(f"is damaged: {member.filename} is too short for its shape {shape}.")
