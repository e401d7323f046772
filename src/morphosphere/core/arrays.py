"""Array type names, and row-wise vector algebra."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]


def row_dot(first: Floats, second: Floats) -> Floats:
    """Dot products along the last axis."""
    products: Floats = np.einsum("...i,...i->...", first, second)
    return products


def row_norm(vectors: Floats) -> Floats:
    """Lengths along the last axis."""
    return np.sqrt(row_dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Scale along the last axis to length 1. Zero vectors stay zero."""
    lengths = row_norm(vectors)
    return vectors / np.where(lengths > 0, lengths, 1.0)[..., None]


def tangent_frames(normals: Floats) -> tuple[Floats, Floats]:
    """Unit vectors (first, second) with first x second = normal, for unit normals (n, 3)."""
    least_aligned_axis = np.eye(3)[np.abs(normals).argmin(axis=-1)]
    first = unit(np.cross(least_aligned_axis, normals))
    return first, np.cross(normals, first)


def nearest_rotations(matrices: Floats) -> Floats:
    """The proper rotation closest to each matrix (..., 3, 3); never a reflection."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)


def length_of(points: Floats) -> float:
    """The longest side of the box around points (n, 3)."""
    return float(np.max([np.ptp(axis) for axis in points.T]))  # Far quicker than along axis 0.
