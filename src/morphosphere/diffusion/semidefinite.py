"""The shortest vector that makes some matrices positive semidefinite, for one voxel at a time."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError

_MOST_ITERATIONS, _TOLERANCE = 80, 1e-7
_INSIDE = 0.95


def shortest_feasible(constants: Sequence[Floats], slopes: Sequence[Floats]) -> Floats:
    """Minimise |z| while each constant (n, n) + sum of z_k slope_k (k, n, n) is semidefinite.

    A primal-dual interior-point method, along the HKM direction with Mehrotra's corrector.
    """
    size = max(float(np.abs(constant).max()) for constant in constants)
    blocks = [_MatrixPair(c / size, a) for c, a in zip(constants, slopes, strict=True)]
    z, order, infeasible = np.zeros(len(slopes[0])), sum(map(len, constants)), 1.0
    for _ in range(_MOST_ITERATIONS):
        gap = sum(np.vdot(block.x, block.s) for block in blocks)
        if gap <= _TOLERANCE * (z @ z + _TOLERANCE) and infeasible <= _TOLERANCE:
            return size * z
        newton = np.eye(len(z)) + sum(block.linearise(z) for block in blocks)
        centres: list[Floats | float] = [0.0] * len(blocks)
        for is_final in (False, True):
            pull = sum(block.pull(c) for block, c in zip(blocks, centres, strict=True))
            change = np.linalg.solve(newton, pull - z)
            step = min(block.follow(change, c) for block, c in zip(blocks, centres, strict=True))
            if not is_final:
                after = sum(np.vdot(b.x + step * b.dx, b.s + step * b.ds) for b in blocks)
                aim = min(after / gap, 1) ** 2 * gap / order
                centres = [(aim * np.eye(len(b.x)) - b.dx @ b.ds) @ b.inverse for b in blocks]
        z, infeasible = z + step * change, infeasible * (1 - step)
        for block in blocks:
            block.x, block.s = block.x + step * block.dx, block.s + step * block.ds
    raise ConvergenceError(f"a semidefinite program did not settle in {_MOST_ITERATIONS} steps.")


class _MatrixPair:
    """One matrix ``s``, which approaches constant + z slopes, and its multiplier ``x``."""

    def __init__(self, constant: Floats, slopes: Floats) -> None:
        self.constant, self.slopes, self.flat = constant, slopes, slopes.reshape(len(slopes), -1)
        start: Floats = np.eye(len(constant))
        self.x = self.s = self.dx = self.ds = self.inverse = self.lack = start

    def linearise(self, z: Floats) -> Floats:
        """Returns its part of the Newton matrix."""
        self.inverse = np.linalg.inv(self.s)
        self.lack = self.constant + (z @ self.flat).reshape(self.s.shape) - self.s
        products = self.x @ self.slopes @ self.inverse
        return np.asarray(self.flat @ products.reshape(self.flat.shape).T)

    def pull(self, centre: Floats | float) -> Floats:
        """Its part of the Newton system's right side."""
        return np.asarray(self.flat @ (centre - self.x @ self.lack @ self.inverse).ravel())

    def follow(self, change: Floats, centre: Floats | float) -> float:
        """Set ``ds`` and ``dx`` for a change of z. Returns the step that keeps both definite."""
        self.ds = self.lack + (change @ self.flat).reshape(self.s.shape)
        dx = centre - self.x - self.x @ self.ds @ self.inverse
        self.dx = (dx + dx.T) / 2
        pairs = ((self.dx, self.x), (self.ds, self.s))
        least = min(eigh(d, m, eigvals_only=True, subset_by_index=(0, 0))[0] for d, m in pairs)
        return float(_INSIDE / max(-least, _INSIDE))
