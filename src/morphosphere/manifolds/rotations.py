"""Rotations of the plane and of space."""

import math
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, nearest_rotations, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import length, set_row, times
from morphosphere.manifolds.manifold import ROUNDING, Manifold, log_sinc, refuse

_GENERATORS = {
    1: np.array([[[0.0, -1], [1, 0]]]),
    3: np.cross(np.eye(3)[None], np.eye(3)[:, None]),
}


@dataclass(frozen=True)
class Rotations(Manifold):
    """SO(2) or SO(3), as matrices. Distance is the angle, in radians, of the relative rotation.

    Normal coordinates at R of Q are the rotation vector of R'Q.
    """

    size: int = 3

    def __post_init__(self) -> None:
        if self.size not in (2, 3):
            raise InputError(f"rotations are of 2 or 3 dimensions, not {self.size}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size, self.size)

    @property
    def dimension(self) -> int:
        return 3 if self.size == 3 else 1

    @property
    def convexity_radius(self) -> float:
        return math.pi / 2

    @property
    def generators(self) -> Floats:
        """The skew matrices (dimension, size, size) that turn about each axis."""
        return _GENERATORS[self.dimension]

    def chart(self, base: Floats, points: Floats) -> Floats:
        return rotation_vectors(np.ascontiguousarray(base.mT) @ points)

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return base @ rotation_matrices(coordinates)

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        return np.tensordot(base.mT @ vectors, self.generators / 2, ((-2, -1), (1, 2)))

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        return base @ np.tensordot(coordinates, self.generators, 1)

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        if self.size == 2:
            return super().carry(base, target, coordinates)
        half_back = rotation_matrices(-self.chart(base, target) / 2)
        return (half_back @ coordinates[..., None])[..., 0]

    def ricci(self, base: Floats) -> Floats:
        return (self.dimension - 1) / 4 * np.eye(self.dimension)

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        angles = row_norm(coordinates)
        logs = (self.dimension - 1) * log_sinc(np.minimum(angles, np.pi) / 2)
        return np.where(angles < np.pi, logs, -np.inf)

    def nearest(self, arrays: Floats) -> Floats:
        return nearest_rotations(arrays) if self.size == 3 else self._nearest_in_plane(arrays)

    def cleaned(self, points: Floats) -> Floats:
        for _ in range(3):
            excess = np.ascontiguousarray(points.mT) @ points - np.eye(self.size)
            if (largest := np.abs(excess).max(initial=0)) < 1e-14:
                break
            if largest > ROUNDING:
                refuse(np.abs(excess).max(axis=(-2, -1)) > ROUNDING, "scales or shears")
            points = points - points @ excess / 2
        refuse(np.linalg.det(points) < 0, "is a reflection, not a rotation")
        return points

    def _nearest_in_plane(self, arrays: Floats) -> Floats:
        sines, cosines = arrays[..., 1, 0] - arrays[..., 0, 1], np.trace(arrays, axis1=-2, axis2=-1)
        return rotation_matrices(np.arctan2(sines, cosines)[..., None])


def rotation_vectors(matrices: Floats) -> Floats:
    """Axis times angle (..., 3) of rotations of space; the angle (..., 1) of those of the plane."""
    if matrices.shape[-1] == 2:
        return np.arctan2(matrices[..., 1, :1], matrices[..., 0, :1])
    flat = np.ascontiguousarray(matrices, float).reshape(-1, 3, 3)
    return _logarithms(flat).reshape(*matrices.shape[:-2], 3)


def rotation_matrices(vectors: Floats) -> Floats:
    """The inverse of ``rotation_vectors``, by Rodrigues' formula."""
    skew = np.tensordot(vectors, _GENERATORS[vectors.shape[-1]], 1)
    turns = row_norm(vectors)[..., None, None] / np.pi
    second_order = np.sinc(turns / 2) ** 2 / 2 * (skew @ skew)
    return np.asarray(np.eye(skew.shape[-1]) + np.sinc(turns) * skew + second_order)


@kernel
def _logarithms(matrices: Floats) -> Floats:
    """Through the quaternion's largest component, which is accurate at every angle."""
    result = np.empty((len(matrices), 3))
    for index in range(len(matrices)):
        m = matrices[index]
        trace = m[0, 0] + m[1, 1] + m[2, 2]
        skew = m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]
        xy, xz, yz = m[0, 1] + m[1, 0], m[0, 2] + m[2, 0], m[1, 2] + m[2, 1]
        largest = max(trace, m[0, 0], m[1, 1], m[2, 2])
        own = 1 + 2 * largest - trace
        if largest == trace:
            scalar, axis = own, skew
        elif largest == m[0, 0]:
            scalar, axis = skew[0], (own, xy, xz)
        elif largest == m[1, 1]:
            scalar, axis = skew[1], (xy, own, yz)
        else:
            scalar, axis = skew[2], (xz, yz, own)
        sine = length(axis)
        factor = 2 * math.atan2(sine, abs(scalar)) / sine if sine > 0 else 0.0
        set_row(result, index, times(-factor if scalar < 0 else factor, axis))
    return result
