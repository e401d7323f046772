"""Values between voxels, equally blurred wherever a point falls.

Linear interpolation blurs most halfway between voxels and not at all on them, so people who lay
differently in the scanner would differ in sharpness. A quadratic B-spline has the same variance at
every offset, and a Gaussian adds the rest. No weight is negative, so no ODF becomes so.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import ive

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

_SPLINE_VARIANCE = 0.25
_MOST_FWHM = 50.0


def blurred_samples(image: Volume, points: Floats, fwhm: float) -> tuple[Booleans, Floats]:
    """Which points (n, 3) lie in voxels that are not zero, and the values (inside, channels) there.

    Each is a mean over such voxels alone, with a width of ``fwhm`` mm, or 1.18 voxels if more.
    """
    if not 0 <= fwhm <= _MOST_FWHM:
        raise InputError(f"fwhm must be 0 to {_MOST_FWHM:g} mm, not {fwhm}.")
    filled = image.support()
    inside = filled.covers(points)
    if not inside.any():
        return inside, np.zeros((0, image.values.shape[3]), np.float32)
    box = bounding_box(filled.values)
    values = np.empty((*filled.values[box].shape, image.values.shape[3] + 1), np.float32)
    values[..., :-1], values[..., -1] = image.values[box], filled.values[box]
    variances = (fwhm / image.voxel_size) ** 2 / (8 * math.log(2)) - _SPLINE_VARIANCE
    for axis, variance in enumerate(variances):
        size = values.shape[axis]
        stack = values.reshape(math.prod(values.shape[:axis]), size, -1)
        shape = (*values.shape[:axis], size + 2, *values.shape[axis + 1 :])
        values = (_gaussian(size, max(variance, 0)) @ stack).reshape(shape)
    first = [part.start for part in box]
    weights = _spline(image.indices_of(points[inside]) - first + 1, values.shape[:3])
    sums = weights @ values.reshape(-1, values.shape[3])
    return inside, sums[:, :-1] / sums[:, -1:]


def _gaussian(size: int, variance: float) -> Floats:
    """(size + 2, size), adding a voxel at each end. This discrete kernel has the exact variance."""
    kernel = ive(np.abs(np.arange(-1, size + 1)[:, None] - np.arange(size)), variance)
    return np.where(kernel > 1e-9, kernel, 0).astype(np.float32)


def _spline(indices: Floats, grid: tuple[int, ...]) -> sparse.csr_array:
    """A row of 27 weights over the flattened grid for each point."""
    nearest = np.clip(np.rint(indices), 1, np.array(grid) - 2)
    offset = (indices - nearest).astype(np.float32)
    x, y, z = np.stack([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2]).T
    weights = x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]
    strides = np.array([grid[1] * grid[2], grid[2], 1])
    around = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ strides
    columns = (nearest.astype(int) @ strides)[:, None] + around
    rows = np.arange(0, columns.size + 1, 27)
    return sparse.csr_array(
        (weights.ravel(), columns.ravel(), rows), (len(indices), math.prod(grid))
    )
