"""The eigenvalue method of Schwab, Afsari and Vidal.

T_l(f) holds the integrals of f Y_i Y_j over the harmonics up to degree l. Its least eigenvalue
never rises with l, and falls to the minimum of f from above. So T_l(f) >= 0 does not make f
non-negative, and the method asks for a margin, which it finds by extrapolation.
"""

from functools import lru_cache

import numpy as np
from scipy.integrate import lebedev_rule

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import degrees_and_orders, harmonic_basis
from morphosphere.diffusion.even_harmonics import (
    DEGREES,
    coefficient_count,
    degree_of,
    evaluate_odf,
    parity_basis,
)
from morphosphere.diffusion.on_grid import covariance_root
from morphosphere.diffusion.semidefinite import shortest_feasible

HIGHEST_LEVEL = 20
_MOST_ROUNDS = 30
_NEAR_ZERO = 1e-5


def multiplication_matrix(coefficients: Floats, level: int) -> Floats:
    """T_level (n, n) of one ODF, over all n = (level + 1)^2 harmonics."""
    directions, weights = _rule(level, degree_of(coefficients))
    basis = harmonic_basis(directions, level)
    return np.asarray(basis.T * (weights * evaluate_odf(coefficients, directions)) @ basis)


def least_eigenvalues(coefficients: Floats, highest: int = HIGHEST_LEVEL) -> Floats:
    """The least eigenvalue of T_l for l = 0 to ``highest``."""
    even, bases = _quadrature(highest, degree_of(coefficients))
    # An even function couples no harmonics of opposite parity.
    matrices = [basis.T * (even @ coefficients) @ basis for basis in bases]
    sizes = ((level % 2, coefficient_count(level)) for level in range(highest + 1))
    return np.minimum.accumulate([np.linalg.eigvalsh(matrices[p][:n, :n])[0] for p, n in sizes])


def extrapolated_minimum(eigenvalues: Floats, first: int) -> float:
    """The limit of minimum + a / (l + b)^2, fitted to the eigenvalues from l = ``first`` on.

    Harmonics up to l can concentrate within about 1/l of a point, and near its minimum f is
    quadratic; hence the power.
    """
    levels = np.arange(first, len(eigenvalues))
    fits = [
        np.polyfit((levels + shift) ** -2.0, eigenvalues[first:], 1, full=True)
        for shift in np.arange(0, 12, 0.5)
    ]
    return float(min(fits, key=lambda fit: fit[1].sum())[0][1])


def nearest_by_eigenvalues(free: Floats, covariance: Floats) -> Floats:
    """For each row of ``free``, raise the margin in T_L(f) >= margin until no dip is predicted."""
    degree, root = degree_of(free), covariance_root(covariance)
    root /= np.linalg.norm(root, 2)
    blocks, nearest = _parity_blocks(degree), free.copy()
    slopes = [np.moveaxis(block @ root, 2, 0).copy() for block in blocks]
    for row in nearest:
        scale = row[0]
        start = current = row / scale
        for _ in range(_MOST_ROUNDS):
            eigenvalues = least_eigenvalues(current)
            if (predicted := extrapolated_minimum(eigenvalues, degree)) >= -_NEAR_ZERO:
                break
            # A deep dip would ask for more than the mean, which is the most that T_L can give.
            least, mean = eigenvalues[degree], eigenvalues[0]
            margin = 0.0 if least < -_NEAR_ZERO else min(least - predicted, (least + mean) / 2)
            constants = [block @ start - margin * np.eye(len(block)) for block in blocks]
            current = start + root @ shortest_feasible(constants, slopes)
        row[:] = scale * current
    return nearest


@lru_cache(maxsize=1)
def _parity_blocks(degree: int) -> list[Floats]:
    """For each of T_L's two blocks, what (n, n, k) takes the coefficients to its entries."""
    directions, weights = _rule(degree, degree)
    weighted = weights[:, None] * parity_basis(directions, degree)
    bases = (parity_basis(directions, level) for level in (degree, degree - 1))
    return [np.tensordot(b[:, :, None] * b[:, None], weighted, (0, 0)) for b in bases]


@lru_cache(maxsize=2)
def _quadrature(level: int, degree: int) -> tuple[Floats, list[Floats]]:
    """The ODF's basis times the weights, and the even and the odd harmonics up to the level."""
    directions, weights = _rule(level, degree)
    basis, is_odd = harmonic_basis(directions, level), degrees_and_orders(level)[0] % 2 == 1
    return weights[:, None] * parity_basis(directions, degree), [
        basis[:, ~is_odd],
        basis[:, is_odd],
    ]


@lru_cache(maxsize=len(DEGREES))
def _rule(level: int, degree: int) -> tuple[Floats, Floats]:
    """Directions and weights that give T_level of an ODF of the degree exactly."""
    if not 0 <= level <= 59:
        raise InputError(f"level must be 0 to 59, not {level}.")
    points, weights = lebedev_rule(next(n for n in range(35, 132, 6) if n >= 2 * level + degree))
    return points.T, weights
