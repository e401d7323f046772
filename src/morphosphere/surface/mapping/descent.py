"""Preconditioned L-BFGS for points that stay on the unit sphere.

No sum goes through BLAS, whose rounding depends on its number of threads.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import direction, dot, minus, plus, row, set_row, times

Energy = Callable[[Floats], tuple[float, Floats]]

_MEMORY = 4
_MOST_HALVINGS = 20
_SUFFICIENT_DECREASE = 1e-4


class Descent(NamedTuple):
    """Where a descent ended, the share of the energy that it shed per step, and its steps."""

    points: Floats
    rate: float
    steps: int


class _Secant(NamedTuple):
    move: Floats
    gradient_change: Floats
    response_change: Floats
    curvature: float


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
    response = _tangential(precondition(_tangential(gradient, points)), points)
    history: deque[_Secant] = deque(maxlen=_MEMORY)
    taken = 0
    while taken < steps:
        found = _line_search(energy, points, value, gradient, _heading(gradient, response, history))
        if found is None:
            break
        moved, value, new_gradient = found
        new_response = _tangential(precondition(_tangential(new_gradient, moved)), moved)
        move, change = moved - points, new_gradient - gradient
        if (curvature := _inner(move, change)) > 0:
            history.append(_Secant(move, change, new_response - response, curvature))
        points, gradient, response = moved, new_gradient, new_response
        taken += 1
    return Descent(points, (initial - value) / initial / max(taken, 1), taken)


def _heading(gradient: Floats, response: Floats, history: Sequence[_Secant]) -> Floats:
    """The two-loop recursion. The preconditioner is linear, so its stored responses suffice."""
    if not history:
        return 0.25 * response
    remainder, heading, factors = gradient.copy(), response.copy(), []
    for secant in reversed(history):
        factors.append(_inner(secant.move, remainder) / secant.curvature)
        _add_multiple(remainder, -factors[-1], secant.gradient_change)
        _add_multiple(heading, -factors[-1], secant.response_change)
    latest = history[-1]
    heading *= latest.curvature / abs(_inner(latest.gradient_change, latest.response_change))
    for secant, factor in zip(history, reversed(factors), strict=True):
        excess = _inner(secant.gradient_change, heading) / secant.curvature
        _add_multiple(heading, factor - excess, secant.move)
    return heading


def _line_search(
    energy: Energy, points: Floats, value: float, gradient: Floats, uphill: Floats
) -> tuple[Floats, float, Floats] | None:
    slope, step = _inner(gradient, uphill), 1.0
    for _ in range(_MOST_HALVINGS if slope > 1e-14 * value else 0):
        moved = _moved(points, -step, uphill)
        new_value, new_gradient = energy(moved)
        if new_value <= value - _SUFFICIENT_DECREASE * step * slope:
            return moved, new_value, new_gradient
        step /= 2
    return None


def _inner(first: Floats, second: Floats) -> float:
    return float(np.einsum("i,i->", first.ravel(), second.ravel()))


@kernel
def _add_multiple(total: Floats, factor: float, vectors: Floats) -> None:
    for index in range(len(total)):
        set_row(total, index, plus(row(total, index), times(factor, row(vectors, index))))


@kernel
def _tangential(vectors: Floats, points: Floats) -> Floats:
    """Remove the radial parts, in place."""
    for index in range(len(points)):
        vector, point = row(vectors, index), row(points, index)
        set_row(vectors, index, minus(vector, times(dot(vector, point), point)))
    return vectors


@kernel
def _moved(points: Floats, step: float, heading: Floats) -> Floats:
    moved = np.empty(points.shape)
    for index in range(len(points)):
        set_row(moved, index, direction(plus(row(points, index), times(step, row(heading, index)))))
    return moved
