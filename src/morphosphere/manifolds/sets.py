"""Many sets of points at once, such as one set for each voxel, taken a block at a time."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks
from morphosphere.manifolds.manifold import Manifold, OffManifoldError

Result = TypeVar("Result")
_BLOCK_VALUES = 250_000


class PointSets:
    """Points (n, *batch, *shape), with weights (n,) or (n, *batch).

    The array may be float32 or mapped from disk: only a block is ever held in float64. A point
    of weight 0 is absent, and may hold anything.
    """

    def __init__(self, manifold: Manifold, points: ArrayLike, weights: ArrayLike | None) -> None:
        self.manifold, self.points = manifold, np.asarray(points)
        leading = manifold.batch_shape(self.points)
        if not leading or not all(leading):
            raise InputError(
                f"the first axis must count the points, but the shape is {self.points.shape}."
            )
        self.count, self.batch = leading[0], leading[1:]
        self.weights = np.ones(self.count) if weights is None else np.asarray(weights)
        if self.weights.shape not in ((self.count,), leading):
            raise InputError(
                f"there are weights of shape {self.weights.shape} for {leading} points."
            )
        if not 0 <= self.weights.min() <= self.weights.max() < np.inf:
            raise InputError("weights must be finite, and not negative.")
        if not self.weights.any(axis=0).all():
            raise InputError("every set of points needs a weight above 0.")

    def map(self, function: Callable[[slice, Floats, Floats], Result]) -> list[Result]:
        """Call ``function(which, points (n, sets, ...), weights (n, sets))``; weights sum to 1."""
        return in_blocks(
            lambda start, stop: function(slice(start, stop), *self._block(start, stop)),
            math.prod(self.batch),
            block=max(1, _BLOCK_VALUES // (self.count * math.prod(self.manifold.shape))),
        )

    def _block(self, start: int, stop: int) -> tuple[Floats, Floats]:
        places = np.unravel_index(np.arange(start, stop), self.batch) if self.batch else ()
        # A slice copies faster than indices do, and None makes the axis of a single set.
        sets: Any = {0: (None,), 1: (slice(start, stop),)}.get(len(places), places)
        weights = self.weights[:, *sets] if self.weights.ndim > 1 else self.weights[:, None]
        weights = weights / weights.sum(axis=0, dtype=float) + np.zeros(stop - start)
        points = np.ascontiguousarray(self.points[:, *sets], float)
        rows = np.where(weights > 0, np.arange(self.count)[:, None], weights.argmax(axis=0))
        if not weights.all():
            points = points[rows, np.arange(stop - start)]
        try:
            return self.manifold.checked(points), weights
        except OffManifoldError as error:
            place = (rows[error.index], *(axis[error.index[1]] for axis in places))
            raise OffManifoldError.at(place, error.fault) from None


def normal_coordinates(
    manifold: Manifold, base: Floats, points: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """Log maps (n, *batch, dimension) in orthonormal coordinates, at one base for each set.

    This is ``manifold.chart`` with checks, threads and bounded memory. float32 points give
    float32 coordinates, and absent points give zeros.
    """
    sets = PointSets(manifold, points, weights)
    bases = np.broadcast_to(base, (*sets.batch, *manifold.shape)).reshape(-1, *manifold.shape)
    precision = np.float32 if sets.points.dtype == np.float32 else np.float64
    result = np.empty((sets.count, len(bases), manifold.dimension), precision)

    def fill(which: slice, block: Floats, shares: Floats) -> None:
        result[:, which] = manifold.chart(manifold.checked(bases[which]), block)
        result[:, which][shares == 0] = 0

    sets.map(fill)
    return result.reshape(sets.count, *sets.batch, manifold.dimension)


def one_set(manifold: Manifold, points: ArrayLike) -> Floats:
    """Checked points (n, ...), with no further leading axis."""
    points = manifold.checked(points)
    if len(batch := manifold.batch_shape(points)) != 1:
        raise InputError(
            f"one list of points is needed, but the leading axes are {batch}. "
            "For several parts to a point, take a Product."
        )
    return points
