"""Symmetric positive definite matrices: diffusion tensors, covariances and connectomes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm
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

_GRADIENT_STEPS = 4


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

    def rough_mean(self, points: Floats, weights: Floats) -> Floats:
        """Halfway between the arithmetic and the harmonic mean, which bracket the true one."""
        arithmetic = super().rough_mean(points, weights)
        if self.size == 3:
            return arithmetic
        harmonic = np.linalg.inv(super().rough_mean(np.linalg.inv(points), weights))
        return self.unchart(arithmetic, self.chart(arithmetic, harmonic) / 2)

    def mean_step(self, base: Floats, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Newton's step. Beyond 3 x 3, eigenvectors cost more than products with the Hessian."""
        if self.size == 3:
            return super().mean_step(base, points, weights)
        values, axes = eigen(points, _power(base, -0.5))
        logs, inverse = np.log(values), np.ascontiguousarray(axes.mT)
        halves = np.abs(logs[..., :, None] - logs[..., None, :]) / 2 + 1e-30
        bends = weights[..., None, None] * halves / np.tanh(halves)
        gradient = ((axes * (weights[..., None] * logs)[..., None, :]) @ inverse).sum(axis=0)

        def hessian(steps: Floats) -> Floats:
            return packed((axes @ (inverse @ unpacked(steps) @ axes * bends) @ inverse).sum(axis=0))

        return _solved(hessian, packed(gradient)), row_norm(logs)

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

    unrolls = True

    def chart(self, base: Floats, points: Floats) -> Floats:
        return applied(np.log, points) - applied(np.log, base)

    def unchart(self, base: Floats, coordinates: Floats) -> Floats:
        return unpacked(applied(np.exp, unpacked(applied(np.log, base) + coordinates)))

    def coordinates(self, base: Floats, vectors: Floats) -> Floats:
        slopes, axes = _exp_derivative(base)
        return packed(axes @ (axes.mT @ vectors @ axes / slopes) @ axes.mT)

    def tangent(self, base: Floats, coordinates: Floats) -> Floats:
        slopes, axes = _exp_derivative(base)
        return symmetrised(axes @ (axes.mT @ unpacked(coordinates) @ axes * slopes) @ axes.mT)


def _power(matrices: Floats, exponent: float) -> Floats:
    values, vectors = eigen(matrices)
    return unpacked(composed(values**exponent, vectors))


def _solved(product: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """A few conjugate-gradient steps on each row's own system."""
    solutions, residuals, directions = np.zeros_like(targets), targets, targets
    for _ in range(_GRADIENT_STEPS):
        bent, before = product(directions), row_dot(residuals, residuals)[:, None] + 1e-300
        strides = before / (row_dot(directions, bent)[:, None] + 1e-300)
        solutions, residuals = solutions + strides * directions, residuals - strides * bent
        directions = residuals + row_dot(residuals, residuals)[:, None] / before * directions
    return solutions


def _exp_slope(steps: Floats) -> Floats:
    """(exp(x) - 1) / x."""
    return np.where(steps == 0, 1, np.expm1(steps) / np.where(steps == 0, 1, steps))


def _exp_derivative(base: Floats) -> tuple[Floats, Floats]:
    """At log(base), exp multiplies each entry by a slope, in the axes of the eigenvectors."""
    values, axes = eigen(base)
    logs = np.log(values)
    return values[..., None, :] * _exp_slope(logs[..., :, None] - logs[..., None, :]), axes
