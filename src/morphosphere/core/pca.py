"""Principal axes of centred rows. Each is a unit vector whose largest entry is positive."""

import numpy as np

from morphosphere.core.arrays import Floats, unit


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """All axes (k, d) of rows (n, d), strongest first, and the sum of squares along each."""
    _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
    return signed(axes), sizes**2


def leading_axes(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The first ``count`` of ``principal_axes``, for long rows or for stacks (..., n, d).

    It solves the smaller of the two Gram matrices, which is faster but loses the weakest axes.
    """
    strongest, few_rows = np.s_[..., : -count - 1 : -1], count < rows.shape[-2] < rows.shape[-1]
    squares, vectors = np.linalg.eigh(rows @ rows.mT if few_rows else rows.mT @ rows)
    axes = vectors[strongest].mT
    return signed(unit(axes @ rows) if few_rows else axes), squares[strongest]


def signed(axes: Floats) -> Floats:
    """Axes (..., d), reversed where their largest entry is negative."""
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=-1, keepdims=True), -1)
    return np.asarray(axes * np.sign(largest))
