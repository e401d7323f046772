"""Gradient tables: BIDS's bval and bvec, and MRtrix's four columns in world axes."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.gradients import Gradients
from morphosphere.core.limits import MAX_VOLUMES
from morphosphere.io.files import reading
from morphosphere.io.number_files import as_matrix, number_rows

# MRtrix's tolerance, on the logarithm of the squared length.
_UNIT_LENGTH = 0.01


def read_bids_gradients(bval: Path | str, bvec: Path | str, affine: Floats) -> Gradients:
    """Turn the vectors into world axes, given the affine of their image.

    They follow the image's axes, except that x is negated if the affine's determinant is positive.
    """
    b, vectors = _columns(Path(bval), 1, "b-values")[:, 0], _columns(Path(bvec), 3, "vectors")
    if len(b) != len(vectors):
        raise InputError(f"{bval} has {len(b)} b-values, but {bvec} has {len(vectors)} vectors.")
    in_world = unit(vectors @ _bids_axes(affine).T) * row_norm(vectors)[:, None]
    return _checked(Path(bval), b, in_world)


def read_mrtrix_gradients(path: Path | str) -> Gradients:
    """Rows of x, y, z and b, as in QSIPrep's ``.b`` files."""
    return mrtrix_gradients(_columns(Path(path), 4, "x, y, z and b"), Path(path))


def mrtrix_gradients(table: Floats, path: Path) -> Gradients:
    """Of such rows from the file at ``path``.

    As in MRtrix, if any vector is not of length 1, each b is multiplied by the squared length.
    """
    if table.shape[1] != 4 or len(table) > MAX_VOLUMES or np.isinf(table).any():
        raise InputError(f"{path}: its gradient table must have finite rows of x, y, z and b.")
    stored = _checked(path, table[:, 3], table[:, :3])
    squares = np.where(stored.vectors.any(axis=1), row_norm(stored.vectors) ** 2, 1)
    if np.abs(np.log(squares)).max() <= _UNIT_LENGTH:
        return stored
    return Gradients(stored.b * squares, unit(stored.vectors))


def stored_b_values(path: Path) -> Floats:
    """The last column of an MRtrix table, whatever the length of its vectors."""
    return _columns(path, 4, "x, y, z and b")[:, 3]


def _bids_axes(affine: Floats) -> Floats:
    axes = unit(affine[:3, :3].T).T
    return axes * [-1, 1, 1] if np.linalg.det(axes) > 0 else axes


def _columns(path: Path, width: int, content: str) -> Floats:
    """(volumes, width), whichever way the file lies."""
    with reading(path, f"a text file of {content}", text=True):
        rows = number_rows(path)
        if width == 1 and len(set(map(len, rows))) > 1:
            rows = [[value for row in rows for value in row]]
        table = as_matrix(rows)
        if width not in table.shape:
            raise InputError(
                f"has {len(rows)} row(s) of {len(rows[0])} numbers, where {content} need {width} "
                "row(s) or column(s)."
            )
        if table.size > width * MAX_VOLUMES or np.isinf(table).any():
            raise InputError(f"must hold finite numbers, for at most {MAX_VOLUMES:,} volumes.")
        return table if table.shape[1] == width else table.T


def _checked(path: Path, b: Floats, vectors: Floats) -> Gradients:
    if len(wrong := np.flatnonzero(~(b >= 0))):
        raise InputError(
            f"{path}: b-value {wrong[0] + 1} is {b[wrong[0]]:g}; it must be 0 or more."
        )
    return Gradients(b, np.where(np.isnan(vectors).any(axis=1, keepdims=True), 0, vectors))
