"""A cheap approximate inverse of a mesh's stiffness, summed over coarser copies of the mesh."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, dot, plus, row, set_row, times


@dataclass(frozen=True, eq=False)
class Multilevel:
    """The additive preconditioner B = C + P B' P^T, in single precision.

    It has a row for each vertex of every level, finest first: its compliance C (3, 3), and the
    three later rows and weights of P that interpolate it. The coarsest level has no weights.
    """

    compliances: Floats
    corners: Integers
    weights: Floats

    def __call__(self, forces: Floats) -> Floats:
        """The displacements (n, 3) that forces (n, 3) on the finest level cause."""
        rows = np.empty(self.weights.shape, np.float32)
        rows[: len(forces)], rows[len(forces) :] = forces, 0
        _respond(self.compliances, self.corners, self.weights, rows)
        return rows[: len(forces)]


@dataclass(frozen=True, eq=False)
class Coarser:
    """A coarser level, and the corners and weights (n, 3) that interpolate from it."""

    level: Multilevel
    corners: Integers
    weights: Floats


def stacked(compliances: Floats, coarser: Coarser | None) -> Multilevel:
    """A level with these vertex compliances (n, 3, 3), on top of any coarser ones."""
    count = len(compliances)
    if coarser is None:
        corners, weights = np.zeros((count, 3), np.int32), np.zeros((count, 3), np.float32)
        return Multilevel(compliances.astype(np.float32), corners, weights)
    below = coarser.level
    return Multilevel(
        np.concatenate([compliances, below.compliances], dtype=np.float32),
        np.concatenate([coarser.corners, below.corners]) + count,
        np.concatenate([coarser.weights, below.weights], dtype=np.float32),
    )


@inlined
def _matrix_row(matrices: Floats, index: int, axis: int) -> Vector:
    return matrices[index, axis, 0], matrices[index, axis, 1], matrices[index, axis, 2]


@kernel
def _respond(compliances: Floats, corners: Integers, weights: Floats, rows: Floats) -> None:
    """Hand the forces in ``rows`` down the levels, and replace them by moves on the way up."""
    for index in range(len(rows)):
        force = row(rows, index)
        for corner in range(3):
            below = natural(corners[index, corner])
            set_row(rows, below, plus(row(rows, below), times(weights[index, corner], force)))
    for done in range(len(rows)):
        index = natural(len(rows) - 1 - done)
        force = row(rows, index)
        move = (
            dot(_matrix_row(compliances, index, 0), force),
            dot(_matrix_row(compliances, index, 1), force),
            dot(_matrix_row(compliances, index, 2), force),
        )
        for corner in range(3):
            below = natural(corners[index, corner])
            move = plus(move, times(weights[index, corner], row(rows, below)))
        set_row(rows, index, move)
