"""The nearest ODF that is a sum of squares, and so non-negative in every direction."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm
from morphosphere.diffusion.even_harmonics import UNIT_MASS, degree_of, hemisphere, parity_basis
from morphosphere.diffusion.interior_point import nearest_squares

# Rounding an ODF of degree 12 and integral 1 to float32 moves no value by more than this.
FLOOR = 5e-7
_FIRST_GAP = 0.1
_NEGLIGIBLE = 1e-6


class _Nodes(NamedTuple):
    """Directions whose values fix an ODF: the basis there, its inverse, and the square roots'."""

    basis: Floats
    inverse: Floats
    roots: Floats


def nearest_sum_of_squares(free: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Minimise (c - free)' covariance^-1 (c - free) for each row of ``free`` (voxels, k).

    A coefficient without variance stays as it is. No value is below FLOOR times the integral. Also
    returns the duality gaps: the share of each distance by which, at most, another sum of squares
    could do better.
    """
    nodes, varying = _nodes(degree_of(free)), np.diag(covariance) > 0
    precision = np.linalg.inv(covariance[varying][:, varying])

    def distance(change: Floats) -> Floats:
        return row_dot(change[:, varying], change[:, varying] @ precision)

    to_uniform = distance(free * (np.arange(len(varying)) > 0))
    mass = np.maximum(free[:, 0], _NEGLIGIBLE * row_norm(free)) / UNIT_MASS
    # Equal multipliers in every direction give S = I, up to a factor.
    multipliers = np.outer(_FIRST_GAP * to_uniform / mass, nodes.inverse[0] / UNIT_MASS)
    values = nearest_squares(
        free @ nodes.basis.T,
        nodes.basis @ covariance @ nodes.basis.T,
        nodes.roots,
        mass / nodes.roots.shape[1],
        multipliers,
    )
    coefficients, dual = values @ nodes.inverse.T, multipliers @ nodes.basis
    reached, bound = distance(coefficients - free), -row_dot(dual, dual @ covariance + 2 * free)
    coefficients[:, 1:] *= 1 - 4 * math.pi * FLOOR
    return coefficients, (reached - bound) / (reached + _NEGLIGIBLE * to_uniform)


@cache
def _nodes(degree: int) -> _Nodes:
    """Each node is the direction that the earlier ones say least about."""
    directions = hemisphere(4).directions
    unexplained, chosen = parity_basis(directions, degree), []
    for _ in range(unexplained.shape[1]):
        # Rounding breaks the ties of the icosphere's symmetry alike on every machine.
        chosen.append(row_norm(unexplained).round(6).argmax())
        newest = unexplained[chosen[-1]] / row_norm(unexplained[chosen[-1]])
        unexplained -= np.outer(unexplained @ newest, newest)
    basis = parity_basis(directions[chosen], degree)
    return _Nodes(basis, np.linalg.inv(basis), parity_basis(directions[chosen], degree // 2))
