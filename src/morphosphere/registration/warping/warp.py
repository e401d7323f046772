"""A transform that bends space and never folds it."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.volume import Volume
from morphosphere.registration.warping.lattice import (
    blurred,
    cell,
    in_slabs,
    interpolated,
    pulled,
    sampled,
    still,
)

_LEAST_JACOBIAN = 0.02
_UNFOLDINGS = 25
_FADING_SLOPE = 0.4
_INVERSE_TOLERANCE, _INVERSE_TRIALS = 1e-3, 300


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes a RAS point p of the fixed image to ``matrix`` (p + u(p)) in the moving image.

    ``steps`` (3, i, j, k) are u in voxels of the ``lattice``, whose affine that is. They are
    linear between voxels, and zero on the lattice's faces and beyond.
    """

    matrix: Floats
    lattice: Floats
    steps: Floats

    def __call__(self, points: Floats) -> Floats:
        """Where points (..., 3) go."""
        indices = Volume(self.steps[0], self.lattice).indices_of(np.reshape(points, (-1, 3)))
        indices += sampled(self.steps, indices)
        reached = Volume(self.steps[0], self.matrix @ self.lattice).points_at(indices)
        return np.reshape(reached, np.shape(points))

    def inverse(self) -> "Warp":
        """From the moving image to the fixed one."""
        back = np.empty_like(self.steps)
        in_slabs(_invert, back.shape[1:], self.steps, back)
        return Warp(np.linalg.inv(self.matrix), self.matrix @ self.lattice, unfolded(back))

    def displacements(self) -> Volume:
        """u (i, j, k, 3) in RAS mm, which is without the matrix."""
        linear = self.lattice[:3, :3].astype(np.float32)
        return Volume(np.moveaxis(np.tensordot(linear, self.steps, 1), 0, -1), self.lattice)

    def jacobian(self, grid: tuple[int, ...], affine: Floats) -> Volume:
        """On a fixed grid: the moving image's volume for each unit of the fixed image's."""
        slopes = [
            [np.gradient(own, axis=axis) if own.shape[axis] > 1 else 0 * own for axis in range(3)]
            for own in self.steps
        ]
        for axis in range(3):
            slopes[axis][axis] += 1
        (a, b, c), (d, e, f), (g, h, i) = slopes
        volumes = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
        volumes *= abs(np.linalg.det(self.matrix))
        to_lattice = np.linalg.solve(self.lattice, affine)
        return Volume(pulled(volumes[None], to_lattice, still(grid))[0], affine)

    def least_jacobian(self) -> float:
        """A proven lower bound of the Jacobian determinant, between the voxels too."""
        return float(_cell_bounds(self.steps).min() * abs(np.linalg.det(self.matrix)))

    def resample(
        self, moving: Volume, grid: tuple[int, ...], affine: Floats, *, labels: bool = False
    ) -> Volume:
        """``moving`` on a fixed grid, and 0 outside it. ``labels`` are not interpolated."""
        if labels:
            return Volume(_nearest(moving, *self._onto(moving, grid, affine)), affine)
        values = self.known_values(moving.with_values(np.nan_to_num(moving.values)), grid, affine)
        values[np.isnan(values)] = 0
        return Volume(values, affine)

    def known_values(self, moving: Volume, grid: tuple[int, ...], affine: Floats) -> Floats:
        """As ``resample``, but NaN outside ``moving`` and beside any NaN in it."""
        source = np.ascontiguousarray(moving.values, np.float32)[None]
        return np.asarray(pulled(source, *self._onto(moving, grid, affine), bounded=True)[0])

    def _onto(self, moving: Volume, grid: tuple[int, ...], affine: Floats) -> tuple[Floats, Floats]:
        """The matrix between two images' indices, and the steps in voxels of the fixed one."""
        to_lattice = np.linalg.solve(self.lattice, affine)
        linear = np.linalg.inv(to_lattice)[:3, :3].astype(np.float32)
        steps = pulled(np.tensordot(linear, self.steps, 1), to_lattice, still(grid))
        return np.linalg.solve(moving.affine, self.matrix @ affine), steps


def closed_warp(matrix: Floats, lattice: Floats, steps: Floats) -> Warp:
    """Steps that stop short at their lattice's faces fade out beyond them, and any folds open."""
    widths, ramps = [], []
    for axis, size in enumerate(steps.shape[1:]):
        largest = float(np.abs(steps.take([0, -1], axis + 1)).max())
        widths.append(width := 1 + int(largest / _FADING_SLOPE) if size > 1 else 0)
        ramps.append(np.pad(np.ones(size, np.float32), width, "linear_ramp"))
    wider = np.pad(steps, [(0, 0), *((width, width) for width in widths)], "edge")
    wider *= reduce(np.multiply.outer, ramps)
    placed = lattice.copy()
    placed[:3, 3] -= lattice[:3, :3] @ widths
    return Warp(matrix, placed, unfolded(wider))


def unfolded(steps: Floats, *, closed: bool = True) -> Floats:
    """Blur the steps in place, ever more widely, about each cell that is folded or nearly so.

    The faces of a ``closed`` lattice do not move.
    """
    inner = [slice(1, -1) if closed and size > 1 else slice(None) for size in steps.shape[1:]]
    for attempt in range(_UNFOLDINGS):
        if not (tight := _cell_bounds(steps) < _LEAST_JACOBIAN).any():
            return steps
        sigma = 0.7 * 1.15**attempt
        box = bounding_box(tight, margin=3 + int(5 * sigma))
        part, marks = steps[:, *box], tight[box][None].astype(np.float32)
        near = np.minimum(blurred(marks, 1.5 * sigma) * np.float32(80 * sigma**3), 1)
        part[:, *inner] += (near * (blurred(part.copy(), sigma) - part))[:, *inner]
    raise ConvergenceError("no warp without folds was found. Do the images show the same anatomy?")


def _nearest(labels: Volume, to_labels: Floats, steps: Floats) -> Floats:
    found = np.empty(steps.shape[1:], labels.values.dtype)
    plane = np.indices((1, *steps.shape[2:]))[:, 0]
    bordered = np.ascontiguousarray(np.pad(labels.values, 1))
    for index, own in enumerate(steps.swapaxes(0, 1)):
        plane[0] = index
        places = np.tensordot(to_labels[:3, :3], plane + own, 1) + to_labels[:3, 3:, None]
        voxels = tuple(np.floor(places + 1.5).astype(int))
        found[index] = bordered.ravel()[np.ravel_multi_index(voxels, bordered.shape, "clip")]
    return found


def _cell_bounds(steps: Floats) -> Floats:
    bounds = np.empty(steps.shape[1:], np.float32)
    in_slabs(_bound_cells, bounds.shape, np.ascontiguousarray(steps), bounds)
    return bounds


@inlined
def _lower(least: Floats, a: Floats, b: Floats, c: Floats) -> None:
    """To the determinants of three rows of edges (3, k), where those are less."""
    for k in range(len(least)):
        volume = (
            a[0, k] * (b[1, k] * c[2, k] - b[2, k] * c[1, k])
            + a[1, k] * (b[2, k] * c[0, k] - b[0, k] * c[2, k])
            + a[2, k] * (b[0, k] * c[1, k] - b[1, k] * c[0, k])
        )
        least[k] = volume if volume < least[k] else least[k]


@kernel
def _bound_cells(start: int, stop: int, steps: Floats, bounds: Floats) -> None:
    """Within a cell, each column of the Jacobian is a mean of four parallel edges.

    So the determinant is a mean of those of the 64 triples of edges, and no less than their least.
    """
    _, first, second, third = steps.shape
    corners, edges = np.empty((8, 3, third), np.float32), np.empty((3, 4, 3, third), np.float32)
    for i in range(start, stop):
        for j in range(second):
            for corner in range(8):
                x, y = min(i + (corner & 1), first - 1), min(j + (corner >> 1 & 1), second - 1)
                for part in range(3):
                    for k in range(third):
                        corners[corner, part, k] = steps[
                            part, x, y, min(k + corner // 4, third - 1)
                        ]
            for axis in range(3):
                for edge in range(4):
                    low = (edge >> axis << axis + 1) + edge % (1 << axis)
                    for part in range(3):
                        own, high = np.float32(part == axis), low + (1 << axis)
                        for k in range(third):
                            edges[axis, edge, part, k] = (
                                own + corners[high, part, k] - corners[low, part, k]
                            )
            least = bounds[i, j]
            least[:] = np.inf
            for n in range(64):
                _lower(least, edges[0, n & 3], edges[1, n >> 2 & 3], edges[2, n >> 4])


@kernel
def _invert(start: int, stop: int, steps: Floats, back: Floats) -> None:
    """Solve v + u(x + v) = 0 from the neighbour's answer, by steps against what is left over."""
    flat, (_, first, second, third) = steps.ravel(), steps.shape
    size, zero = first * second * third, np.float32(0)
    for i in range(start, stop):
        for j in range(second):
            a = b = c = zero
            for k in range(third):
                rate, before = np.float32(1), np.float32(np.inf)
                for _ in range(_INVERSE_TRIALS):
                    x = cell(np.float32(i) + a, first, second * third)
                    y, z = cell(np.float32(j) + b, second, third), cell(np.float32(k) + c, third, 1)
                    u = a + interpolated(flat, 0, x, y, z)
                    v = b + interpolated(flat, size, x, y, z)
                    w = c + interpolated(flat, 2 * size, x, y, z)
                    left = u * u + v * v + w * w
                    if left < _INVERSE_TOLERANCE**2:
                        break
                    if left > np.float32(0.8) * before:
                        rate = max(rate * np.float32(0.7), np.float32(0.15))
                    a, b, c, before = a - rate * u, b - rate * v, c - rate * w, left
                is_face = (first > 1 and i % (first - 1) == 0) or (
                    (second > 1 and j % (second - 1) == 0) or (third > 1 and k % (third - 1) == 0)
                )
                if is_face:
                    a = b = c = zero
                back[0, i, j, k], back[1, i, j, k], back[2, i, j, k] = a, b, c
