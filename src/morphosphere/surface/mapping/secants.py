"""The memory of preconditioned L-BFGS.

The preconditioner B is linear and symmetric, so the two-loop recursion needs no gradient change y
itself: only each move s, each B y, and their products with the gradients. A step then reads
the vectors twice, in single precision. No sum goes through BLAS, whose rounding depends on its
number of threads.
"""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import inner

_MEMORY = 4
_FIRST_STEP = 0.25


class Secants:
    """Gives headings from the latest few moves, and from the gradients (n, 3) at their ends."""

    def __init__(self, gradient: Floats, response: Floats) -> None:
        # Row 0 is B g. Slot k has its s in row 2k + 1, and its B y in row 2k + 2.
        self._rows = np.empty((2 * _MEMORY + 1, *gradient.shape), np.float32)
        self._rows[0], self._gradient, self._count = response, gradient, 0
        self._by_gradient = _products(self._rows[:1], gradient)
        self._by_change = np.zeros((_MEMORY, len(self._rows)))

    def heading(self) -> tuple[Floats, float]:
        """The estimate (n, 3) of the inverse Hessian times the gradient, and the slope along it."""
        factors = np.zeros(len(self._by_gradient))
        slope = _two_loops(self._by_gradient, self._by_change, self._count, factors)
        return np.einsum("k,kni->ni", factors.astype(np.float32), self._rows[: len(factors)]), slope

    def add(self, start: Floats, end: Floats, gradient: Floats, response: Floats) -> None:
        """Note a move, and g and B g where it ended. One without positive curvature is left out."""
        slot = self._count % _MEMORY
        self._count += 1
        pair = self._rows[2 * slot + 1 : 2 * slot + 3]
        _fill_pair(
            start.ravel(),
            end.ravel(),
            response.ravel(),
            self._rows.reshape(len(self._rows), -1),
            slot,
        )
        before = np.zeros(2 * min(self._count, _MEMORY) + 1)
        before[: len(self._by_gradient)] = self._by_gradient
        before[2 * slot + 1 : 2 * slot + 3] = _products(pair, self._gradient)
        self._gradient, self._by_gradient = gradient, _products(self._rows[: len(before)], gradient)
        self._by_change[slot, : len(before)] = self._by_gradient - before
        # By the symmetry of B, y . B g = B y . g and y . B y' = B y . y'.
        self._by_change[: len(before) // 2, 0] = self._by_gradient[2::2]
        self._by_change[:, 2 * slot + 2] = self._by_change[slot, 2::2]


def _products(rows: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("kni,ni->k", rows, vectors), np.float64)


@kernel
def _fill_pair(start: Floats, end: Floats, response: Floats, rows: Floats, slot: int) -> None:
    latest, move, change = rows[0], rows[2 * slot + 1], rows[2 * slot + 2]
    for index in range(len(start)):
        move[index] = end[index] - start[index]
    for index in range(len(start)):
        change[index] = response[index] - latest[index]
        latest[index] = response[index]


@kernel
def _two_loops(by_gradient: Floats, by_change: Floats, count: int, factors: Floats) -> float:
    """Fill in the factor of each row, and give the slope.

    ``by_change[k]`` has the products of slot k's y with the rows, except with later moves.
    """
    size = min(count, _MEMORY)
    shares, scale = np.zeros(_MEMORY), 0.0
    for step in range(count - 1, count - size - 1, -1):
        slot = step % _MEMORY
        curvature, remainder = by_change[slot, 2 * slot + 1], by_gradient[2 * slot + 1]
        if curvature > 0:
            for other in range(size):
                remainder -= shares[other] * by_change[other, 2 * slot + 1]
            shares[slot] = remainder / curvature
            scale = scale or curvature / abs(by_change[slot, 2 * slot + 2])
    factors[0] = scale or _FIRST_STEP
    for slot in range(size):
        factors[2 * slot + 2] = -scale * shares[slot]
    for step in range(count - size, count):
        slot = step % _MEMORY
        curvature = by_change[slot, 2 * slot + 1]
        if curvature > 0:
            factors[2 * slot + 1] = shares[slot] - inner(factors, by_change[slot]) / curvature
    slope: float = inner(factors, by_gradient)
    return slope
