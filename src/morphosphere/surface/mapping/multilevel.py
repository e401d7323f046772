"""A cheap approximate inverse of a mesh's stiffness, summed over coarser copies of the mesh."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import dot, plus, row, set_row, times


@dataclass(frozen=True, eq=False)
class Coarser:
    """A coarser level, and the corners and weights (n, 3) that interpolate from it."""

    level: "Multilevel"
    corners: Integers
    weights: Floats


@dataclass(frozen=True, eq=False)
class Multilevel:
    """The additive preconditioner B = C + P B' P^T, with vertex compliances C (n, 3, 3)."""

    compliances: Floats
    coarser: Coarser | None = None

    def __call__(self, forces: Floats) -> Floats:
        """The displacements (n, 3) that forces (n, 3) cause."""
        moves = _each_alone(self.compliances, forces)
        if below := self.coarser:
            count = len(below.level.compliances)
            coarse_moves = below.level(_restricted(forces, below.corners, below.weights, count))
            _add_interpolated(moves, coarse_moves, below.corners, below.weights)
        return moves


@kernel
def _each_alone(compliances: Floats, forces: Floats) -> Floats:
    moves = np.empty(forces.shape)
    for index in range(len(forces)):
        force = row(forces, index)
        for axis in range(3):
            matrix_row = (
                compliances[index, axis, 0],
                compliances[index, axis, 1],
                compliances[index, axis, 2],
            )
            moves[index, axis] = dot(matrix_row, force)
    return moves


@kernel
def _restricted(forces: Floats, corners: Integers, weights: Floats, count: int) -> Floats:
    sums = np.zeros((count, 3))
    for index in range(len(forces)):
        for corner in range(3):
            vertex, force = corners[index, corner], row(forces, index)
            set_row(sums, vertex, plus(row(sums, vertex), times(weights[index, corner], force)))
    return sums


@kernel
def _add_interpolated(moves: Floats, coarse: Floats, corners: Integers, weights: Floats) -> None:
    for index in range(len(moves)):
        move = row(moves, index)
        for corner in range(3):
            move = plus(move, times(weights[index, corner], row(coarse, corners[index, corner])))
        set_row(moves, index, move)
