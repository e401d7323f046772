"""Kendall's space of the shapes of landmark sets."""

import math
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.manifolds.manifold import FRAME_SEAM, Manifold, log_sinc, refuse
from morphosphere.manifolds.rotations import Rotations

_TRANSPORT_STEP = 0.01
_DEGENERATE = 1e-12


@dataclass(frozen=True)
class KendallShapes(Manifold):
    """Landmarks (landmarks, size) in 2D or 3D, without their position, size and rotation.

    A point is a *preshape*: centred, and of norm 1, as ``checked`` makes it. Tangent vectors are
    horizontal at the preshape given as their base. Mirror images are different shapes.
    """

    landmarks: int
    size: int = 3

    def __post_init__(self) -> None:
        if self.size not in (2, 3) or self.landmarks <= self.size:
            raise InputError(
                "a shape needs 3 or more landmarks in 2D, or 4 or more in 3D, one in each row; "
                f"these are {self.landmarks} in {self.size}D."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.landmarks, self.size)

    @property
    def dimension(self) -> int:
        return (self.landmarks - 1) * self.size - 1 - self._rotations.dimension

    @property
    def convexity_radius(self) -> float:
        """In 3D, curvature has no bound near collinear shapes, so no ball is known to be safe."""
        return math.pi / 4 if self.size == 2 else 0.0

    @property
    def _rotations(self) -> Rotations:
        return Rotations(self.size)

    def aligned(self, base: Floats, points: Floats) -> Floats:
        """The points, each rotated to lie closest to ``base``."""
        return points @ self._rotations.nearest(points.mT @ base)

    def chart(self, base: Floats, points: Floats) -> Floats:
        near = self.aligned(base, points)
        across = self.coordinates(base, near)
        angles = np.arctan2(row_norm(across), row_dot(_flat(base), _flat(near)))
        return angles[..., None] * unit(across)

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        angles = row_norm(coordinates)[..., None, None]
        across = np.sinc(angles / np.pi) * self.tangent(base, coordinates)
        return self.nearest(np.cos(angles) * base + across)

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        mirrors = self._mirrors(base)
        return _reflected(_flat(vectors), mirrors)[..., len(mirrors) :]

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        mirrors = self._mirrors(base)
        padding = np.zeros((*coordinates.shape[:-1], len(mirrors)))
        flat = _reflected(np.concatenate([padding, coordinates], axis=-1), mirrors[::-1])
        return flat.reshape(*flat.shape[:-1], *self.shape)

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        """Runge-Kutta steps along the horizontal geodesic: in 3D there is no closed form."""
        path = self.chart(base, target)
        angles, heading = row_norm(path)[..., None, None], self.tangent(base, unit(path))

        def rate(time: float, vectors: Floats) -> Floats:
            cosine, sine = np.cos(time * angles), np.sin(time * angles)
            here, velocity = (
                cosine * base + sine * heading,
                angles * (cosine * heading - sine * base),
            )
            spins = self._unit_spins(here)
            twist = -np.einsum("...ij,...aij->...a", velocity.mT @ vectors, spins)
            radial = row_dot(_flat(velocity), _flat(vectors))[..., None, None]
            return np.asarray(here @ np.einsum("...a,...aij->...ij", twist, spins) - radial * here)

        vectors = self.tangent(base, coordinates)
        steps = max(1, math.ceil(angles.max(initial=0) / _TRANSPORT_STEP))
        for step in range(steps):
            first = rate(step / steps, vectors) / steps
            second = rate((step + 0.5) / steps, vectors + first / 2) / steps
            third = rate((step + 0.5) / steps, vectors + second / 2) / steps
            fourth = rate((step + 1) / steps, vectors + third) / steps
            vectors = vectors + (first + 2 * second + 2 * third + fourth) / 6
        arrival = self.unchart(base, path)
        return self.coordinates(target, vectors @ self._rotations.nearest(arrival.mT @ target))

    def ricci(self, base: Floats) -> Floats:
        """O'Neill's formula for a quotient of the sphere."""
        frame = self.tangent(base, np.eye(self.dimension))
        twisted = _flat(self.coordinates(base, frame[:, None] @ self._unit_spins(base)))
        return (self.dimension - 1) * np.eye(self.dimension) + 3 * twisted @ twisted.T

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        """The sphere's factor, times the cosine between the orbits of rotations at the two ends."""
        angles, ends = row_norm(coordinates), self.unchart(base, coordinates)
        orbits = [_flat(p[..., None, :, :] @ self._unit_spins(p)) for p in (base, ends)]
        logs = (self.dimension - 1) * log_sinc(angles) + np.linalg.slogdet(
            orbits[0] @ orbits[1].mT
        )[1]
        return np.where(self.distance(base, ends) > angles - 1e-9, logs, -np.inf)

    def nearest(self, arrays: Floats) -> Floats:
        centred = arrays - arrays.mean(axis=-2, keepdims=True)
        return unit(_flat(centred)).reshape(arrays.shape)

    def cleaned(self, points: Floats) -> Floats:
        refuse((points == points[..., :1, :]).all(axis=(-2, -1)), "has its landmarks in one place")
        preshapes = self.nearest(points)
        if self.size == 3:
            second_spread = np.linalg.eigvalsh(preshapes.mT @ preshapes)[..., 1]
            refuse(second_spread < _DEGENERATE, "has its landmarks on one line")
        return preshapes

    def rough_mean(self, points: Floats, weights: Floats) -> Floats:
        heaviest = points[weights.argmax(axis=0), np.arange(points.shape[1])]
        return super().rough_mean(self.aligned(heaviest, points), weights)

    def _unit_spins(self, base: Floats) -> Floats:
        """Skew matrices (..., a, size, size) whose products with ``base`` are orthonormal."""
        generators = self._rotations.generators
        gram = np.einsum("...ij,aik,bjk->...ab", base.mT @ base, generators, generators)
        return np.tensordot(np.linalg.inv(np.linalg.cholesky(gram)), generators, 1)

    def _mirrors(self, base: Floats) -> list[Floats]:
        """Reflections that turn shifts, scaling and rotations of ``base`` onto the first axes."""
        shifts = [np.broadcast_to(axis, base.shape) for axis in np.eye(self.size)]
        mirrors: list[Floats] = []
        for motion in (*shifts, base, *(base @ spin for spin in self._rotations.generators)):
            normal, axis = np.array(_reflected(_flat(motion), mirrors)), len(mirrors)
            normal[..., :axis] = 0
            length = row_norm(normal)
            normal[..., axis] += np.copysign(length, normal[..., axis] - FRAME_SEAM * length)
            mirrors.append(unit(normal))
        return mirrors


def _flat(arrays: Floats) -> Floats:
    return arrays.reshape(*arrays.shape[:-2], arrays.shape[-2] * arrays.shape[-1])


def _reflected(vectors: Floats, normals: list[Floats]) -> Floats:
    for normal in normals:
        vectors = vectors - 2 * row_dot(normal, vectors)[..., None] * normal
    return vectors
