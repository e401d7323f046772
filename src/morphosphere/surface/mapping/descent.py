"""Preconditioned L-BFGS for points that stay on the unit sphere."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, direction, dot, minus, plus, row, set_row, times
from morphosphere.surface.mapping.secants import Secants

Energy = Callable[[Floats], tuple[float, Floats]]

_MOST_HALVINGS = 20
_SUFFICIENT_DECREASE = 1e-4


class Descent(NamedTuple):
    """Where a descent ended, the share of the energy that it shed per step, and its steps."""

    points: Floats
    rate: float
    steps: int


def descend(
    energy: Energy, points: Floats, precondition: Callable[[Floats], Floats], steps: int
) -> Descent:
    """Lower a positive energy, which gives its value and gradient (n, 3), for a number of steps.

    A step is halved until the energy falls, so it never ends where the energy is infinite.
    """
    value, gradient = energy(points)
    if not np.isfinite(initial := value):
        raise ConvergenceError(
            "triangles on the sphere became too thin for double precision. Remove long spikes "
            "from the surface, or remesh it with more even triangles."
        )
    forces = _tangential(gradient, points)
    secants, taken = Secants(forces, precondition(forces)), 0
    while taken < steps and (found := _line_search(energy, points, value, *secants.heading())):
        start, (points, value, gradient) = points, found
        taken += 1
        if taken < steps:
            forces = _tangential(gradient, points)
            secants.add(start, points, forces, precondition(forces))
    return Descent(points, (initial - value) / initial / max(taken, 1), taken)


def _line_search(
    energy: Energy, points: Floats, value: float, uphill: Floats, slope: float
) -> tuple[Floats, float, Floats] | None:
    step, moved = 1.0, np.empty(points.shape)
    for _ in range(_MOST_HALVINGS if slope > 1e-14 * value else 0):
        _move(points, -step, uphill, moved)
        new_value, new_gradient = energy(moved)
        if new_value <= value - _SUFFICIENT_DECREASE * step * slope:
            return moved, new_value, new_gradient
        step /= 2
    return None


def _tangential(vectors: Floats, points: Floats) -> Floats:
    _fill_tangential(vectors, points, parts := np.empty(points.shape, np.float32))
    return parts


@inlined
def _along_sphere(vector: Vector, point: Vector) -> Vector:
    return minus(vector, times(dot(vector, point), point))


@kernel
def _fill_tangential(vectors: Floats, points: Floats, parts: Floats) -> None:
    for index in range(len(points)):
        set_row(parts, index, _along_sphere(row(vectors, index), row(points, index)))


@kernel
def _move(points: Floats, step: float, heading: Floats, moved: Floats) -> None:
    for index in range(len(points)):
        point = row(points, index)
        shift = _along_sphere(times(step, row(heading, index)), point)
        set_row(moved, index, direction(plus(point, shift)))
