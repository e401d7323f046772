"""What every manifold offers, and flat space."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Booleans, Floats, row_dot, row_norm
from morphosphere.core.errors import InputError

# How far from the manifold a point may lie and be taken for a rounded one.
ROUNDING = 2e-3
# Where a frame of reflections changes sides: away from 0, where symmetric points sit and rounding
# would decide.
FRAME_SEAM = -0.3183


class Manifold(ABC):
    """A Riemannian manifold whose points and tangent vectors are arrays of shape ``shape``.

    Every method broadcasts over leading axes. *Coordinates* (..., dimension) give a tangent
    vector in an orthonormal frame that depends only on its base point.
    """

    # Whether one chart keeps all distances, so that points need to be charted only once.
    unrolls: ClassVar[bool] = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of the array that holds one point or tangent vector."""

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of coordinates, which can be less than the size of a point's array."""

    @property
    def convexity_radius(self) -> float:
        """Points in a ball smaller than this have one mean: min(injectivity, pi / sqrt(K)) / 2."""
        return math.inf

    @abstractmethod
    def chart(self, base: Floats, points: Floats) -> Floats:
        """Normal coordinates: those of ``log(base, points)``."""

    @abstractmethod
    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        """The points that have these normal coordinates."""

    @abstractmethod
    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        """Orthonormal coordinates of tangent vectors."""

    @abstractmethod
    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        """The tangent vectors that have these coordinates."""

    @abstractmethod
    def nearest(self, arrays: Floats) -> Floats:
        """The points closest to arrays that lie near the manifold."""

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        """Parallel transport in coordinates. On a flat manifold they stay as they are."""
        batch = np.broadcast_shapes(self.batch_shape(base), self.batch_shape(target))
        return coordinates + np.zeros((*batch, 1))

    def ricci(self, base: Floats) -> Floats:
        """Ricci curvature (dimension, dimension) in the coordinates at one point."""
        return np.zeros((self.dimension, self.dimension))

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        """Log of the factor by which ``unchart`` scales volume; -inf past the cut locus."""
        return np.zeros(coordinates.shape[:-1])

    def exp(self, base: Floats, vectors: Floats) -> Floats:
        """Where the geodesics with these initial velocities are after unit time."""
        return self.unchart(base, self.coordinates(base, vectors))

    def log(self, base: Floats, points: Floats) -> Floats:
        """Initial velocities of shortest geodesics; on the cut locus, of one of them."""
        return self.tangent(base, self.chart(base, points))

    def distance(self, first: Floats, second: Floats) -> Floats:
        """The length (...) of the shortest geodesic between the points."""
        return row_norm(self.chart(first, second))

    def inner(self, base: Floats, first: Floats, second: Floats) -> Floats:
        """The metric: inner products (...) of tangent vectors at ``base``."""
        return row_dot(self.coordinates(base, first), self.coordinates(base, second))

    def transport(self, base: Floats, target: Floats, vectors: Floats) -> Floats:
        """Parallel transport along the shortest geodesic."""
        return self.tangent(target, self.carry(base, target, self.coordinates(base, vectors)))

    def batch_shape(self, points: Floats) -> tuple[int, ...]:
        """The leading axes of an array of points."""
        if points.shape[-len(self.shape) :] != self.shape:
            raise InputError(f"points of {self} have shape {self.shape}, but got {points.shape}.")
        return points.shape[: -len(self.shape)]

    def checked(self, points: ArrayLike) -> Floats:
        """float64 points with their rounding removed. Refuses what is not on the manifold."""
        points = np.asarray(points, float)
        batch = self.batch_shape(points)
        if not np.isfinite(points).all():
            refuse(~np.isfinite(points).reshape(*batch, -1).all(axis=-1), "holds NaN or infinity")
        return self.cleaned(points)

    def cleaned(self, points: Floats) -> Floats:
        """``checked``, for finite arrays of the right shape."""
        return self.nearest(points)

    def rough_mean(self, points: Floats, weights: Floats) -> Floats:
        """Where to start the search for means of points (n, sets, ...), with weights (n, sets)."""
        return self.nearest(np.einsum("ns,ns...->s...", weights, points))

    def pull(
        self, base: Floats, points: Floats, weigh: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """The sum of normal coordinates, weighted by ``weigh(distances)``, and those distances."""
        charted = self.chart(base, points)
        distances = row_norm(charted)
        return np.einsum("ns,nsd->sd", weigh(distances), charted), distances

    def mean_step(self, base: Floats, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A step towards the mean, and the distances. Gauss-Newton takes the Hessian to be 1."""
        return self.pull(base, points, lambda _: weights)

    def reach(self, base: Floats, points: Floats, distances: Floats) -> Floats:
        """The points' known distances from ``base``, as shares of the convexity radius."""
        radius = self.convexity_radius
        return distances / radius if radius else np.full_like(distances, np.inf)


class OffManifoldError(InputError):
    """A point, at ``index`` in its array, that does not belong to the manifold."""

    index: tuple[int, ...]
    fault: str

    @classmethod
    def at(cls, index: Iterable[int], fault: str) -> Self:
        """The error for the point at an index. ``fault`` completes "the point ..."."""
        place = tuple(map(int, index))
        where = f" at index {', '.join(map(str, place))}" if place else ""
        error = cls(f"the point{where} {fault}.")
        error.index, error.fault = place, fault
        return error


def refuse(wrong: Booleans, fault: str) -> None:
    """Raise OffManifoldError for the first point that is marked, if any is."""
    if wrong.any():
        raise OffManifoldError.at(np.argwhere(wrong)[0], fault)


def log_sinc(angles: Floats) -> Floats:
    """log(sin(x) / x), and -inf from pi on."""
    inside = angles < np.pi
    return np.where(inside, np.log(np.sinc(np.where(inside, angles, 0) / np.pi)), -np.inf)


@dataclass(frozen=True)
class Euclidean(Manifold):
    """Vectors of ``size`` numbers. Distances are counted in multiples of ``unit``."""

    size: int
    unit: float = 1.0

    def __post_init__(self) -> None:
        if not 1e-6 <= self.unit <= 1e6:
            raise InputError(f"the unit of length must be from 1e-6 to 1e6, not {self.unit}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def dimension(self) -> int:
        return self.size

    def chart(self, base: Floats, points: Floats) -> Floats:
        return (points - base) / self.unit

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return base + coordinates * self.unit

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        return vectors / self.unit + np.zeros_like(base)

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        return coordinates * self.unit + np.zeros_like(base)

    def nearest(self, arrays: Floats) -> Floats:
        return arrays
