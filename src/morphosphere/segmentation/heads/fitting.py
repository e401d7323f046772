"""Least-squares fits to a head: its pose, and the slow change of its white matter's brightness."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, nearest_rotations
from morphosphere.segmentation.rasters import Grid, Raster, affine_of

_STEP, _RIDGE, _ROUNDS, _OUTLYING, _OVERSHOOT = 8, 1e-3, 4, 0.08, 0.15


def similarity(points: Floats, targets: Floats, weights: Floats | None = None) -> Floats:
    """The turn, scale and shift (4, 4) that take points (n, 3) nearest to their targets."""
    weights = np.ones(len(points)) if weights is None else weights
    start, end = (np.average(one, 0, weights) for one in (points, targets))
    weighted = (points - start) * weights[:, None]
    products = (targets - end).T @ weighted
    turn = nearest_rotations(products)
    linear = turn * np.vdot(turn, products) / np.vdot(weighted, points - start)
    return affine_of(linear, end - linear @ start)


class SmoothField(NamedTuple):
    """The exponential of a quadratic, held near the range that it had where it was fitted."""

    centre: Floats
    reach: float
    coefficients: Floats
    bounds: tuple[float, float]

    def at(self, points: Floats) -> Floats:
        """Its values at points (n, 3)."""
        logarithm = _terms((points - self.centre) / self.reach) @ self.coefficients
        return np.asarray(np.exp(np.clip(logarithm, *self.bounds)))

    def on(self, grid: Grid) -> Floats:
        """Its values on a grid, interpolated from every eighth voxel."""
        shape = tuple(size // _STEP + 2 for size in grid.shape)
        sparse = Grid(shape, grid.affine @ np.diag([_STEP, _STEP, _STEP, 1]))
        values = self.at(sparse.positions(np.ones(shape, bool))).reshape(shape)
        return Raster(values.astype(np.float32), sparse.affine).on(grid, None)


def smooth_field(points: Floats, values: Floats) -> SmoothField:
    """Fit the positive values at points (n, 3), with little regard for outlying ones."""
    points, logarithm = points[values > 0], np.log(values[values > 0], dtype=float)
    centre, reach = points.mean(axis=0), float(points.std(axis=0).mean())
    terms, level = _terms((points - centre) / reach), np.median(logarithm)
    weights = np.ones(len(points))
    for _ in range(_ROUNDS):
        weighted = terms.T * weights / weights.sum()
        gram = weighted @ terms + _RIDGE * np.eye(len(weighted))
        coefficients = np.linalg.solve(gram, weighted @ (logarithm - level))
        coefficients[0] += level
        fitted = terms @ coefficients
        weights = 1 / (1 + ((logarithm - fitted) / _OUTLYING) ** 2)
    bounds = fitted.min() - _OVERSHOOT, fitted.max() + _OVERSHOOT
    return SmoothField(centre, reach, coefficients, bounds)


def _terms(points: Floats) -> Floats:
    padded = np.column_stack([np.ones(len(points)), points])
    first, second = np.triu_indices(4)
    return padded[:, first] * padded[:, second]
