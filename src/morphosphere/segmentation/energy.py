"""The strictly convex energy of a segmentation in ILR coordinates, and its one minimum.

With eta = mean + modes alpha + r, the energy of Andrews, McIntosh and Hamarneh (2011) is

    sum |eta - evidence|^2  +  gradient sum (1 - b) |grad eta|^2  +  shape |alpha|^2

for modes of one standard deviation each, and r = 0. A free residual r adds residual sum |r|^2.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError

_MOST_STEPS = 500


class Weights(NamedTuple):
    """Relative to the intensity term's. An infinite ``residual`` allows none."""

    gradient: float
    shape: float
    residual: float = math.inf


class Minimum(NamedTuple):
    """``coordinates`` is eta (n, R - 1); ``mode_weights`` is alpha, in standard deviations."""

    coordinates: Floats
    mode_weights: Floats
    relative_gradient: float
    converged: bool


@dataclass(frozen=True, eq=False)
class Energy:
    """``evidence`` and ``mean`` are (n, R - 1), and ``laplacian`` is sparse (n, n).

    ``modes`` (k, m, R - 1) lie on a grid of their own; the sparse ``sampling`` (n, m) reads it.
    ``trust`` weighs the evidence, by one number or by one (n, 1) for each voxel.
    """

    evidence: Floats
    laplacian: Any
    mean: Floats
    modes: Floats
    sampling: Any
    trust: Floats | float = 1.0

    def minimise(
        self, weights: Weights, start: Minimum | None = None, tolerance: float = 1e-5
    ) -> Minimum:
        """Solve gradient = 0 by conjugate gradients, to ``tolerance`` times that at the mean."""
        if not (weights.gradient >= 0 and weights.shape > 0 and weights.residual >= 0):
            raise InputError(f"the energy is strictly convex only for positive weights: {weights}.")
        system = (_WithResidual if math.isfinite(weights.residual) else _ModesOnly)(self, weights)
        right, scales = system.right_side(), system.diagonal().astype(self.mean.dtype)
        found, failed = cg(
            _operator(system.times, right),
            right,
            None if start is None else system.unknowns(start).astype(right.dtype),
            rtol=tolerance,
            maxiter=_MOST_STEPS,
            M=_operator(lambda vector: vector / scales, right),
        )
        left = np.linalg.norm(system.times(found) - right) / (np.linalg.norm(right) or 1)
        coordinates = self.mean + system.deviation(found)
        return Minimum(coordinates, found[: len(self.modes)], float(left), not failed)

    def shape(self, mode_weights: Floats) -> Floats:
        """The modes' part of eta (n, R - 1)."""
        return np.asarray(self.sampling @ np.tensordot(mode_weights, self.modes, 1))

    def along_modes(self, field: Floats) -> Floats:
        """The inner products (k,) of a field (voxels, R - 1) with the prior's modes."""
        return np.tensordot(self.modes, self.sampling.T @ field, 2)


class _ModesOnly:
    """The normal equations in alpha."""

    def __init__(self, energy: Energy, weights: Weights) -> None:
        self.energy, self.weights, self.count = energy, weights, len(energy.modes)
        self.pull = energy.trust * energy.evidence - self.stiffened(energy.mean)
        modes, cover = energy.modes, energy.sampling.sum(axis=0)
        self.mode_sizes: Floats = np.array([np.vdot(mode, cover[:, None] * mode) for mode in modes])

    def stiffened(self, field: Floats) -> Floats:
        if not self.weights.gradient:
            return self.energy.trust * field
        bent: Floats = self.energy.laplacian @ field
        bent *= self.weights.gradient
        bent += self.energy.trust * field
        return bent

    def right_side(self) -> Floats:
        return self.energy.along_modes(self.pull)

    def diagonal(self) -> Floats:
        return self.mode_sizes + self.weights.shape

    def unknowns(self, start: Minimum) -> Floats:
        return start.mode_weights

    def deviation(self, unknowns: Floats) -> Floats:
        return self.energy.shape(unknowns)

    def times(self, unknowns: Floats) -> Floats:
        force = self.energy.along_modes(self.stiffened(self.deviation(unknowns)))
        return force + self.weights.shape * unknowns


class _WithResidual(_ModesOnly):
    """The normal equations in alpha and eta - mean, which are less entangled than alpha and r."""

    def right_side(self) -> Floats:
        return np.concatenate([np.zeros(self.count, self.pull.dtype), self.pull.ravel()])

    def diagonal(self) -> Floats:
        gradient, shape, residual = self.weights
        voxels = np.ravel(self.energy.trust) + residual
        voxels = voxels + gradient * self.energy.laplacian.diagonal()
        on_modes = residual * self.mode_sizes + shape
        return np.concatenate([on_modes, np.repeat(voxels, self.pull.shape[1])])

    def unknowns(self, start: Minimum) -> Floats:
        return np.concatenate([start.mode_weights, (start.coordinates - self.energy.mean).ravel()])

    def deviation(self, unknowns: Floats) -> Floats:
        return unknowns[self.count :].reshape(self.pull.shape)

    def times(self, unknowns: Floats) -> Floats:
        mode_weights, deviation = unknowns[: self.count], self.deviation(unknowns)
        force = deviation - self.energy.shape(mode_weights)
        force *= self.weights.residual
        on_modes = self.weights.shape * mode_weights - self.energy.along_modes(force)
        force += self.stiffened(deviation)
        return np.concatenate([on_modes, force.ravel()])


def neighbour_pairs(mask: Booleans) -> list[tuple[Integers, Integers]]:
    """For each axis, the adjacent voxels of a mask, numbered in the mask's order."""
    numbers = np.full(mask.shape, -1, np.int32)
    numbers[mask] = np.arange(mask.sum())
    pairs: list[tuple[Integers, Integers]] = []
    for axis in range(mask.ndim):
        along = np.moveaxis(numbers, axis, 0)
        both = (along[:-1] >= 0) & (along[1:] >= 0)
        pairs.append((along[:-1][both], along[1:][both]))
    return pairs


def graph_laplacian(count: int, first: Integers, second: Integers, strengths: Floats) -> Any:
    """The sparse L with x' L x = sum strength (x[first] - x[second])^2."""
    links = sparse.csr_array((strengths, (first, second)), shape=(count, count))
    links = links + links.T
    return (sparse.diags_array(links.sum(axis=1)) - links).tocsr()


def _operator(function: Any, like: Floats) -> Any:
    return LinearOperator((len(like), len(like)), function, dtype=like.dtype)
