"""The least-squares problem Y'Y c = Y'f, without the matrix Y.

On series of degree L, Y'Y is multiplication by the density of the points, cut at degree 2L. So
the points are transformed once, and each step of conjugate gradients runs on a small grid.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import fft

from morphosphere.core.arrays import Complexes, Floats
from morphosphere.core.threads import threaded_map
from morphosphere.surface.spharm.grid import RingGrid, gauss_grid, product_grid
from morphosphere.surface.spharm.scattered import ring_spectra, shared_angles

_LEAST_DENSITY = 0.05
_EXACT_UP_TO = 47
# Steps in float32 let the remainder drift, so it is recomputed each time it has shrunk this much.
_REFRESH_AFTER = 1e-6


class Solution(NamedTuple):
    """Packed coefficients, and what remains of Y'f - Y'Y c."""

    packed: Floats
    remainder: Floats
    iterations: int
    converged: bool


class NormalEquations:
    """For values (n, channels) of about unit size, and every degree up to ``degree``."""

    def __init__(self, points: Floats, values: Floats, degree: int, accuracy: float) -> None:
        self.grid = grid = product_grid(degree)
        theta, phi = shared_angles(points)
        columns = np.vstack([np.ones(len(values)), values.T]).T

        def transform_pair(first: int) -> Complexes:
            band = degree if first else 2 * degree
            return ring_spectra(grid, theta, phi, columns[:, first : first + 2], band, accuracy)

        pairs = threaded_map(transform_pair, range(0, columns.shape[1], 2))
        sums = grid.from_spectra(np.concatenate([pair[: degree + 1] for pair in pairs], axis=2))
        self._density_series, self.right_side = sums[..., :1, :], sums[..., 1:, :].copy()
        density = fft.irfft(pairs[0][..., :1], grid.longitudes, axis=0)
        self._density = np.repeat(density, values.shape[1], axis=2)

    def apply(self, packed: Floats) -> Floats:
        """Y'Y times packed coefficients."""
        return _multiply(self.grid, self._density, packed)

    def apply_to_step(self, packed: Floats) -> Floats:
        """The same to about 1e-7, which is enough for a correction. Small grids stay exact."""
        if self.grid.degree <= _EXACT_UP_TO:
            return self.apply(packed)
        return _multiply(self.grid.single, self._single_density, packed)

    def start(self, packed: Floats | None = None) -> Solution:
        """A first guess, zero unless given, with its residual."""
        if packed is None:
            return Solution(np.zeros_like(self.right_side), self.right_side, 0, False)
        return Solution(packed, self.right_side - self.apply(packed), 0, False)

    def size(self, packed: Floats, degree: int) -> float:
        """The norm of the terms up to a degree."""
        kept = packed * (self.grid.degrees <= degree)
        return float(np.sqrt(inner(kept, kept)))

    def solve(
        self, degree: int, start: Solution, goal: float, most_iterations: int, lowest: int = 0
    ) -> Solution:
        """Fit degrees ``lowest`` to ``degree``, until their remainder's size is within the goal."""
        free = (lowest <= self.grid.degrees) & (self.grid.degrees <= degree)
        kept = np.broadcast_to(free, self.right_side.shape).astype(float)
        packed, remainder = start.packed.copy(), start.remainder.copy()
        direction, pushed, curvature = np.zeros_like(packed), np.zeros_like(packed), 1.0
        exact_at = math.sqrt(inner(remainder * kept, remainder))
        for iteration in range(most_iterations + 1):
            size = math.sqrt(inner(residual := remainder * kept, residual))
            if size < _REFRESH_AFTER * exact_at:
                remainder = self.right_side - self.apply(packed)
                size = exact_at = math.sqrt(inner(residual := remainder * kept, residual))
            if size <= goal or iteration == most_iterations:
                break
            # One degree alone is well conditioned. The scaling keeps float32 in range.
            descent = residual / size
            if lowest < degree:
                grid = gauss_grid(self.grid.degree)[0]
                descent = _multiply(grid, self._inverse_density, descent) * kept
            # This form of the conjugation tolerates rounding in the preconditioner.
            direction = descent - inner(descent, pushed) / curvature * direction
            pushed = self.apply_to_step(direction)
            curvature = inner(direction, pushed)
            if not curvature > 0:
                break
            step = inner(direction, residual) / curvature
            packed += step * direction
            remainder -= step * pushed
        return Solution(packed, remainder, iteration, size <= goal)

    @cached_property
    def _single_density(self) -> Floats:
        return self._density.astype(np.float32)

    @cached_property
    def _inverse_density(self) -> Floats:
        """Quadrature weights over the density, blurred to about the finest harmonic."""
        grid, ring_weights = gauss_grid(self.grid.degree)
        window = np.exp(-((grid.degrees / (grid.degree + 1)) ** 2))
        density = grid.synthesise(window * self._density_series)
        inverse = ring_weights[:, None] / np.maximum(density, _LEAST_DENSITY * density.mean())
        return np.repeat(inverse.astype(np.float32), self._density.shape[2], axis=2)


def _multiply(grid: RingGrid, weights: Floats, packed: Floats) -> Floats:
    values = grid.synthesise(packed)
    values *= weights
    return grid.adjoint(values)


def inner(first: Floats, second: Floats) -> float:
    """The sum of products over all entries, without BLAS."""
    # Not BLAS, whose sum depends on its thread count.
    return float(np.einsum("i,i", first.ravel(), second.ravel()))


def standardised(values: Floats) -> tuple[Floats, Floats, float]:
    """Centred columns of unit size, their means, and the one scale that they share."""
    columns = np.array(values.reshape(len(values), -1).T, order="C")
    mean = columns.mean(axis=1)
    columns -= mean[:, None]
    scale = float(np.sqrt(inner(columns, columns) / columns.size)) or 1.0
    columns /= scale
    return columns.T, mean, scale
