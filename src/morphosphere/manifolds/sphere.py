"""Unit spheres of any dimension."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.manifolds.manifold import FRAME_SEAM, ROUNDING, Manifold, log_sinc, refuse

# Closer to 1 than this, a cosine has lost too many digits to give its angle.
_FLAT_COSINE = 1 - 1e-5


@dataclass(frozen=True)
class Sphere(Manifold):
    """Unit vectors of ``size`` numbers. ``Sphere(2)`` is the circle, coordinates anticlockwise."""

    size: int

    def __post_init__(self) -> None:
        if self.size < 2:
            raise InputError(f"points of a sphere have 2 or more numbers, not {self.size}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def dimension(self) -> int:
        return self.size - 1

    @property
    def convexity_radius(self) -> float:
        return math.pi / 2

    def chart(self, base: Floats, points: Floats) -> Floats:
        across = self.coordinates(base, points)
        sines = row_norm(across)
        angles = np.arctan2(sines, row_dot(base, points))
        across *= (angles / np.where(sines > 0, sines, 1))[..., None]
        across[..., 0] += np.where(sines > 0, 0, angles)
        return across

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        angles = row_norm(coordinates)[..., None]
        across = self.tangent(base, coordinates * np.sinc(angles / np.pi))
        return unit(np.cos(angles) * base + across)

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        sign, mirror = _mirror(base)
        across: Floats = row_dot(mirror, vectors)[..., None] * -mirror[..., 1:]
        across += vectors[..., 1:]
        across[..., 0] *= sign
        return across

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        sign, mirror = _mirror(base)
        vectors = np.zeros((*np.broadcast_shapes(sign.shape, coordinates.shape[:-1]), self.size))
        vectors[..., 1:] = coordinates
        vectors[..., 1] *= sign
        return vectors - row_dot(mirror, vectors)[..., None] * mirror

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        path = self.chart(base, target)
        angles, heading = row_norm(path)[..., None], self.tangent(base, unit(path))
        turn = (np.cos(angles) - 1) * heading - np.sin(angles) * base
        along = row_dot(unit(path), coordinates)[..., None]
        return self.coordinates(target, self.tangent(base, coordinates) + along * turn)

    def ricci(self, base: Floats) -> Floats:
        return (self.dimension - 1.0) * np.eye(self.dimension)

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        logs = log_sinc(row_norm(coordinates))
        return (self.dimension - 1) * logs if self.size > 2 else np.where(np.isinf(logs), logs, 0)

    def nearest(self, arrays: Floats) -> Floats:
        points = unit(arrays)
        points[..., 0] += ~arrays.any(axis=-1)
        return points

    def cleaned(self, points: Floats) -> Floats:
        lengths = row_norm(points)
        refuse(np.abs(lengths - 1) > ROUNDING, "does not have length 1. Scale it first")
        return points * (1 / lengths)[..., None]

    def pull(
        self, base: Floats, points: Floats, weigh: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Coordinates are linear in the point, so the points are summed before any are taken."""
        cosines = row_dot(points, base)
        delicate = np.abs(cosines) > _FLAT_COSINE
        angles = np.arccos(np.where(delicate, 0, cosines))
        sets = np.nonzero(delicate)[1]
        charted = self.chart(base[sets], points[delicate])
        angles[delicate] = row_norm(charted)
        weights = weigh(angles)
        factors = np.where(delicate, 0, weights / np.sinc(angles / np.pi))
        total = self.coordinates(base, np.einsum("ns,nsd->sd", factors, points))
        np.add.at(total, sets, weights[delicate][:, None] * charted)
        return total, angles


def _mirror(base: Floats) -> tuple[Floats, Floats]:
    """The normal, of length sqrt(2), of the reflection that takes ``base`` to the first axis.

    The sign picks the end of that axis that avoids cancellation.
    """
    sign = np.where(base[..., 0] < FRAME_SEAM, -1.0, 1.0)
    normal = np.array(base, float)
    normal[..., 0] += sign
    return sign, normal / np.sqrt(np.abs(normal[..., :1]))
