"""Plain arrays of numbers, in NumPy's files or as text."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES
from morphosphere.io.files import reading
from morphosphere.io.number_files import as_matrix, number_rows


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


def write_array(path: Path | str, array: Floats) -> Path:
    """As a ``.npy`` file in C order, which needs no pickle."""
    path = Path(path)
    np.save(path, np.asarray(array, order="C"), allow_pickle=False)
    return path


def _parsed(path: Path) -> Floats:
    matrix = as_matrix(number_rows(path, most_bytes=MAX_TEXT_BYTES, is_matrix=True))
    return np.atleast_1d(matrix.squeeze())
