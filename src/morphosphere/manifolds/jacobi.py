"""How the misfit at the end of a geodesic changes with its start and its velocity."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm, unit
from morphosphere.manifolds.manifold import Manifold

_STEP = 1e-5
# The share of a geodesic that is short enough to be a shortest path, even after several turns.
_LAST_PART = 1 / 32


class Misfit(NamedTuple):
    """Squared distances, and the gradients of their halves, in coordinates at the base."""

    squared: Floats
    by_velocity: Floats
    by_base: Floats | None


def misfit(
    manifold: Manifold, base: Floats, velocities: Floats, points: Floats, *, by_base: bool = False
) -> Misfit:
    """Compare ``unchart(base, velocities)`` with points.

    The adjoint of the derivative of exp is a Jacobi field along the reversed geodesic, so two
    geodesics shot back from the end give the whole gradient, in any dimension.
    """
    ends, backwards = _shoot(manifold, base, velocities)
    residuals = manifold.chart(ends, points)
    scale = -row_norm(residuals)[..., None] / (2 * _STEP)
    returns = [backwards + sign * _STEP * unit(residuals) for sign in (1, -1)]
    if not by_base:
        left, right = (manifold.chart(base, manifold.unchart(ends, each)) for each in returns)
        return Misfit(row_dot(residuals, residuals), scale * (left - right), None)
    arrivals = [_shoot(manifold, ends, each) for each in returns]
    left, right = (manifold.chart(base, place) for place, _ in arrivals)
    first, second = (manifold.carry(place, base, onwards) for place, onwards in arrivals)
    return Misfit(row_dot(residuals, residuals), scale * (left - right), scale * (second - first))


def _shoot(manifold: Manifold, base: Floats, velocities: Floats) -> tuple[Floats, Floats]:
    """The ends of geodesics, and the velocities there that lead back along them."""
    ends = manifold.unchart(base, velocities)
    before = manifold.unchart(base, (1 - _LAST_PART) * velocities)
    return ends, np.asarray(manifold.chart(ends, before) / _LAST_PART)
