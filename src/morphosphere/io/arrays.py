"""Plain arrays of numbers, in NumPy's files or as text."""

import re
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.io.files import reading

_MAX_TEXT_BYTES = 100_000_000


def read_array(path: Path | str) -> Floats:
    """A .npy file, mapped and not loaded; or rows of numbers split by spaces, tabs or commas."""
    path = Path(path)
    is_text = path.suffix.lower() != ".npy"
    with reading(path, "rows of numbers" if is_text else "a NumPy array", text=is_text):
        array = _parsed(path) if is_text else np.lib.format.open_memmap(path, "r")
        if array.dtype.kind not in "biuf" or not array.size:
            raise InputError(
                f"holds {array.size} {array.dtype} values, where real numbers are needed."
            )
        return np.asarray(array)


def write_array(path: Path, array: Floats) -> Path:
    np.save(path, np.asarray(array, order="C"), allow_pickle=False)
    return path


def _parsed(path: Path) -> Floats:
    if path.stat().st_size > _MAX_TEXT_BYTES:
        raise InputError(f"is above the limit of {_MAX_TEXT_BYTES // 10**6} MB for text. Use .npy.")
    lines = [line.partition("#")[0] for line in path.read_text("utf-8-sig").splitlines()]
    rows = [line for line in lines if line.strip(" \t,;")]
    if not rows:
        raise InputError("holds no numbers.")
    # Beside another separator, a comma between digits can only be a decimal mark.
    if any(re.search(r"[\d.][ \t]*[ \t;][ \t]*[-+.\d]", row) for row in rows):
        return np.loadtxt([row.replace(",", ".").replace(";", " ") for row in rows], ndmin=1)
    return np.loadtxt(rows, delimiter=",", ndmin=1)
