"""Locate points on an icosphere again and again, while most of them stay in their faces."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.indices import natural
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import cross, dot, row, set_row, times
from morphosphere.surface.registration.grid import grid, locator


class Tracker:
    """It gives what ``SphereLocator.locate`` does, in arrays that the next call overwrites."""

    def __init__(self, level: int, points: Floats) -> None:
        self._level = level
        self._corners, self._weights = locator(level).locate(points)

    def locate(self, points: Floats) -> tuple[Integers, Floats]:
        """The corners (n, 3) around the same points in their new places, and their weights."""
        corners, weights, left = self._corners, self._weights, np.empty(len(points), np.int64)
        left = left[: _reweigh(grid(self._level).vertices, points, corners, weights, left)]
        if len(left):
            corners[left], weights[left] = locator(self._level).locate(points.take(left, 0))
        return corners, weights


@kernel
def _reweigh(
    vertices: Floats, points: Floats, corners: Integers, weights: Floats, left: Integers
) -> int:
    """Renew the weights. List the points that have left their faces, and count them."""
    count = 0
    for index in range(len(points)):
        point, a = row(points, index), row(vertices, natural(corners[index, 0]))
        b, c = row(vertices, natural(corners[index, 1])), row(vertices, natural(corners[index, 2]))
        beside = cross(point, a)
        at_a, at_b, at_c = dot(point, cross(b, c)), -dot(beside, c), dot(beside, b)
        set_row(weights, index, times(1 / (at_a + at_b + at_c), (at_a, at_b, at_c)))
        left[natural(count)] = index
        count += (at_a < 0) | (at_b < 0) | (at_c < 0)
    return count
