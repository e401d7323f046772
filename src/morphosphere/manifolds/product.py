"""Products of manifolds, and rigid motions, which are one."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy  # Its parts load when they are first used.

from morphosphere.core.arrays import Floats
from morphosphere.manifolds.manifold import ROUNDING, Euclidean, Manifold, refuse
from morphosphere.manifolds.rotations import Rotations


class Product(Manifold):
    """One point from each factor, flattened and laid end to end. Squared distances add."""

    def __init__(self, factors: Sequence[Manifold]) -> None:
        self.factors = tuple(factors)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.factors)})"

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(math.prod(factor.shape) for factor in self.factors),)

    @property
    def dimension(self) -> int:
        return sum(factor.dimension for factor in self.factors)

    @property
    def convexity_radius(self) -> float:
        return min(factor.convexity_radius for factor in self.factors)

    def split(self, arrays: Floats) -> list[Floats]:
        """Each factor's part of points or of tangent vectors."""
        ends = np.cumsum([math.prod(factor.shape) for factor in self.factors])
        parts = zip(self.factors, np.split(arrays, ends[:-1], axis=-1), strict=True)
        return [part.reshape(*arrays.shape[:-1], *factor.shape) for factor, part in parts]

    def join(self, parts: Sequence[Floats]) -> Floats:
        """Points from each factor's part."""
        pairs = zip(self.factors, parts, strict=True)
        flat = [part.reshape(*f.batch_shape(part), math.prod(f.shape)) for f, part in pairs]
        return np.concatenate(flat, axis=-1)

    def split_coordinates(self, coordinates: Floats) -> list[Floats]:
        """Each factor's own part of coordinates (..., dimension)."""
        ends = np.cumsum([factor.dimension for factor in self.factors])
        return np.split(coordinates, ends[:-1], axis=-1)

    def chart(self, base: Floats, points: Floats) -> Floats:
        return np.concatenate([f.chart(*parts) for f, *parts in self._each(base, points)], -1)

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return self.join([f.unchart(*parts) for f, *parts in self._each(base, at=coordinates)])

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        each = self._each(base, vectors)
        return np.concatenate([f.coordinates(*parts) for f, *parts in each], -1)

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        return self.join([f.tangent(*parts) for f, *parts in self._each(base, at=coordinates)])

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        each = self._each(base, target, at=coordinates)
        return np.concatenate([f.carry(*parts) for f, *parts in each], -1)

    def ricci(self, base: Floats) -> Floats:
        return np.asarray(scipy.linalg.block_diag(*(f.ricci(part) for f, part in self._each(base))))

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        each = self._each(base, at=coordinates)
        return np.asarray(sum(f.log_volume(*parts) for f, *parts in each))

    def nearest(self, arrays: Floats) -> Floats:
        return self.join([f.nearest(part) for f, part in self._each(arrays)])

    def cleaned(self, points: Floats) -> Floats:
        return self.join([f.cleaned(part) for f, part in self._each(points)])

    def rough_mean(self, points: Floats, weights: Floats) -> Floats:
        return self.join([f.rough_mean(part, weights) for f, part in self._each(points)])

    def reach(self, base: Floats, points: Floats, distances: Floats) -> Floats:
        """Each factor is judged alone, so that spread in a flat one does not count."""
        each = self._each(base, points)
        return np.asarray(np.max([f.reach(*p, f.distance(*p)) for f, *p in each], axis=0))

    def _each(self, *arrays: Floats, at: Floats | None = None) -> Iterator[tuple[Any, ...]]:
        coordinates = [] if at is None else [self.split_coordinates(at)]
        return zip(self.factors, *map(self.split, arrays), *coordinates, strict=True)


class RigidMotions(Product):
    """SE(2) or SE(3), as homogeneous matrices, with the left-invariant metric.

    The squared distance is angle^2 + (shift / length)^2, so a shift of ``length`` counts as one
    radian. Coordinates list the rotation first. Means do not depend on ``length``; modes do.
    """

    def __init__(self, size: int = 3, length: float = 1.0) -> None:
        super().__init__([Rotations(size), Euclidean(size, length)])
        self.size, self.length = size, length

    def __repr__(self) -> str:
        return f"RigidMotions(size={self.size}, length={self.length})"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size + 1, self.size + 1)

    def split(self, arrays: Floats) -> list[Floats]:
        return [arrays[..., :-1, :-1], arrays[..., :-1, -1]]

    def join(self, parts: Sequence[Floats]) -> Floats:
        rotations, shifts = parts
        matrices = np.zeros((*shifts.shape[:-1], *self.shape))
        matrices[..., :-1, :-1], matrices[..., :-1, -1], matrices[..., -1, -1] = (
            rotations,
            shifts,
            1,
        )
        return matrices

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        vectors = super().tangent(base, coordinates)
        vectors[..., -1, -1] = 0
        return vectors

    def cleaned(self, points: Floats) -> Floats:
        wrong = np.abs(points[..., -1, :] - np.eye(self.size + 1)[-1]).max(axis=-1) > ROUNDING
        refuse(wrong, "has a last row other than zeros and a 1; it may be transposed")
        return super().cleaned(points)
