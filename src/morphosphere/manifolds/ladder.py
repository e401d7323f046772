"""The pole ladder: parallel transport from geodesics alone."""

from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.manifolds.manifold import Manifold

_MOST_RUNGS = 1000


def pole_ladder(
    manifold: Manifold, base: Floats, target: Floats, vectors: Floats, rungs: int = 8
) -> Floats:
    """Transport tangent vectors by reflecting their tips through midpoints of the geodesic.

    It is exact on symmetric spaces. In 3D shape space its error falls as 1 / rungs^2 or faster.
    """
    if not 1 <= rungs <= _MOST_RUNGS:
        raise InputError(f"a ladder has 1 to {_MOST_RUNGS} rungs, not {rungs}.")
    path = manifold.chart(base, target)
    tips = manifold.exp(base, vectors / rungs)
    for rung in range(rungs):
        middle = manifold.unchart(base, (rung + 0.5) / rungs * path)
        tips = manifold.unchart(middle, -manifold.chart(middle, tips))
    return (-rungs if rungs % 2 else rungs) * manifold.log(target, tips)


def carry_change(
    manifold: Manifold, before: ArrayLike, after: ArrayLike, template: ArrayLike, rungs: int = 8
) -> Floats:
    """Each change from ``before`` to ``after``, as a tangent vector at the template."""
    start, end, target = (manifold.checked(points) for points in (before, after, template))
    return pole_ladder(manifold, start, target, manifold.log(start, end), rungs)
