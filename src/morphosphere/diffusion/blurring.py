"""Values between voxels, equally blurred wherever a point falls, and smoothing within a mask.

Linear interpolation blurs most halfway between voxels and not at all on them, so people who lay
differently in the scanner would differ in sharpness. A quadratic B-spline has the same variance at
every offset. Its weights are never negative, so no ODF becomes so. Undoing its blur beforehand
gives spline interpolation, which has no variance at all, but can overshoot.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

SPLINE_VARIANCE = 0.25
_MOST_FWHM = 50.0
_LEAST_SHARE, _NEGLIGIBLE = 0.2, 1e-9
# Gives the matrix that filters along an axis, from that axis and its length.
Filter = Callable[[int, int], Floats]


def variances_of(fwhm: float, voxel_size: Floats) -> Floats:
    """Of a Gaussian, in squared voxels along each axis; never less than the B-spline's."""
    if not 0 <= fwhm <= _MOST_FWHM:
        raise InputError(f"fwhm must be 0 to {_MOST_FWHM:g} mm, not {fwhm}.")
    return np.maximum((fwhm / voxel_size) ** 2 / (8 * math.log(2)), SPLINE_VARIANCE)


def blurred_samples(image: Volume, points: Floats, fwhm: float) -> tuple[Booleans, Floats]:
    """Which points (n, 3) lie in voxels that are not zero, and the values (inside, channels) there.

    Each is a mean over such voxels alone, with a width of ``fwhm`` mm, or 1.18 voxels if more.
    """
    rest = variances_of(fwhm, image.voxel_size) - SPLINE_VARIANCE
    return _samples(image, points, lambda axis, size: _gaussian(size, float(rest[axis])))


def sharp_samples(image: Volume, points: Floats) -> tuple[Booleans, Floats]:
    """As ``blurred_samples``, with no blur at all."""
    return _samples(image, points, lambda _, size: _unblurring(size))


def smoothed_within(mask: Volume, values: Floats, variances: Floats) -> Floats:
    """Gaussian means of the values (voxels, channels) in a mask, over its voxels alone."""
    if not (len(values) and variances.any()):
        return values
    own = mask.cropped(bounding_box(mask.values))
    voxels = tuple(np.argwhere(own.values.T).T[::-1] + 1)
    stack = np.zeros((*np.add(own.grid, 2), values.shape[1] + 1), np.float32)
    stack[*voxels, :-1], stack[*voxels, -1] = values, 1
    sums = _filtered(stack, lambda axis, size: _gaussian(size, float(variances[axis])))[voxels]
    return np.asarray(sums[:, :-1] / sums[:, -1:])


def _samples(image: Volume, points: Floats, prepare: Filter) -> tuple[Booleans, Floats]:
    filled = image.support()
    inside = filled.covers(points)
    if not inside.any():
        return inside, np.zeros((0, image.values.shape[3]), np.float32)
    box = bounding_box(filled.values)
    stack = np.zeros((*np.add(filled.values[box].shape, 2), image.values.shape[3] + 1), np.float32)
    stack[1:-1, 1:-1, 1:-1, :-1], stack[1:-1, 1:-1, 1:-1, -1] = (
        image.values[box],
        filled.values[box],
    )
    indices = image.indices_of(points[inside]) - [part.start for part in box] + 1
    weights, flat = _weights(indices, stack.shape[:3]), (-1, stack.shape[3])
    sums = weights @ _filtered(stack, prepare).reshape(flat)
    # Beside a ragged edge, negative weights could cancel the others.
    ragged = (sums[:, -1] < _LEAST_SHARE) & (prepare(0, 3).min() < 0)
    sums[ragged] = weights[ragged] @ stack.reshape(flat)
    return inside, sums[:, :-1] / sums[:, -1:]


def _filtered(stack: Floats, matrix: Filter) -> Floats:
    """(i, j, k, channels), along each of its first three axes."""
    for axis, size in enumerate(stack.shape[:3]):
        lines = stack.reshape(math.prod(stack.shape[:axis]), size, -1)
        stack = (matrix(axis, size) @ lines).reshape(stack.shape)
    return stack


@lru_cache(64)
def _gaussian(size: int, variance: float) -> Floats:
    """A sampled Gaussian, as wide as gives it exactly this variance on the grid."""
    if variance < _NEGLIGIBLE:
        return np.eye(size, dtype=np.float32)
    squares = np.arange(-(reach := 8 + 8 * math.ceil(variance**0.5)), reach + 1) ** 2
    width = brentq(
        lambda own: np.average(squares, weights=np.exp(-squares / own)) - variance,
        0.01,
        2 * variance + 1,
    )
    gaps = np.arange(size)[:, None] - np.arange(size)
    return _trimmed(np.exp(-(gaps**2) / width))


@lru_cache(64)
def _unblurring(size: int) -> Floats:
    beside = np.eye(size, k=1) + np.eye(size, k=-1)
    return _trimmed(np.linalg.inv(0.75 * np.eye(size) + 0.125 * beside))


def _trimmed(matrix: Floats) -> Floats:
    """Tiny weights would make the products subnormal, and so slow."""
    return np.where(np.abs(matrix) > _NEGLIGIBLE, matrix, 0).astype(np.float32)


def _weights(indices: Floats, grid: tuple[int, ...]) -> sparse.csr_array:
    """A row of the B-spline's 27 weights over the flattened grid for each point."""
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
