"""Symmetric positive definite matrices: diffusion tensors, covariances and connectomes."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.manifolds.manifold import ROUNDING, Manifold, refuse
from morphosphere.manifolds.symmetric import (
    applied,
    composed,
    eigen,
    faults,
    packed,
    symmetrised,
    unpacked,
)


@dataclass(frozen=True)
class _PositiveDefinite(Manifold):
    size: int = 3

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size, self.size)

    @property
    def dimension(self) -> int:
        return self.size * (self.size + 1) // 2

    def nearest(self, arrays: Floats) -> Floats:
        return symmetrised(arrays)

    def cleaned(self, points: Floats) -> Floats:
        tidy, asymmetric, indefinite = faults(points, ROUNDING)
        refuse(asymmetric, "is not symmetric")
        refuse(indefinite, "is not positive definite. Mask it out, or raise its least eigenvalue")
        return tidy


class SPD(_PositiveDefinite):
    """The affine-invariant metric. Normal coordinates at B of X are log(B^-1/2 X B^-1/2).

    They list its upper triangle row by row, with a factor sqrt(2) off the diagonal.
    """

    def chart(self, base: Floats, points: Floats) -> Floats:
        return applied(np.log, points, _power(base, -0.5))

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return self.tangent(base, applied(np.exp, unpacked(coordinates)))

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        whitener = _power(base, -0.5)
        return packed(whitener @ vectors @ whitener)

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        root = _power(base, 0.5)
        return symmetrised(root @ unpacked(coordinates) @ root)

    def carry(self, base: Floats, target: Floats, coordinates: Floats) -> Floats:
        halfway = unpacked(applied(np.sqrt, target, _power(base, -0.5)))
        turn = _power(target, -0.5) @ _power(base, 0.5) @ halfway
        return packed(turn @ unpacked(coordinates) @ turn.mT)

    def ricci(self, base: Floats) -> Floats:
        trace = packed(np.eye(self.size))
        return (np.outer(trace, trace) - self.size * np.eye(self.dimension)) / 4

    def log_volume(self, base: Floats, coordinates: Floats) -> Floats:
        values, _ = eigen(unpacked(coordinates))
        first, second = np.triu_indices(self.size, 1)
        gaps = np.abs(values[..., first] - values[..., second])
        return np.asarray((gaps / 2 + np.log(_exp_slope(-gaps))).sum(axis=-1))


class LogEuclidean(_PositiveDefinite):
    """The flat metric of matrix logarithms. Normal coordinates at B of X are log X - log B.

    They are listed as ``SPD`` lists them.
    """

    def chart(self, base: Floats, points: Floats) -> Floats:
        return applied(np.log, points) - applied(np.log, base)

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return _exponential(applied(np.log, base) + coordinates)

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        slopes, axes = _exp_derivative(base)
        return packed(axes @ (axes.mT @ vectors @ axes / slopes) @ axes.mT)

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        slopes, axes = _exp_derivative(base)
        return symmetrised(axes @ (axes.mT @ unpacked(coordinates) @ axes * slopes) @ axes.mT)

    def rough_mean(self, points: Floats, weights: Floats) -> Floats:
        return _exponential(np.einsum("ns,nsd->sd", weights, applied(np.log, points)))


def _power(matrices: Floats, exponent: float) -> Floats:
    values, vectors = eigen(matrices)
    return unpacked(composed(values**exponent, vectors))


def _exponential(logarithms: Floats) -> Floats:
    return unpacked(applied(np.exp, unpacked(logarithms)))


def _exp_slope(steps: Floats) -> Floats:
    """(exp(x) - 1) / x."""
    return np.where(steps == 0, 1, np.expm1(steps) / np.where(steps == 0, 1, steps))


def _exp_derivative(base: Floats) -> tuple[Floats, Floats]:
    """At log(base), exp multiplies each entry by a slope, in the axes of the eigenvectors."""
    values, axes = eigen(base)
    logs = np.log(values)
    return values[..., None, :] * _exp_slope(logs[..., :, None] - logs[..., None, :]), axes
