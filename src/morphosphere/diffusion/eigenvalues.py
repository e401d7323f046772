"""The eigenvalue method of Schwab, Afsari and Vidal.

T_l(f) holds the integrals of f Y_i Y_j over the harmonics up to degree l. Its least eigenvalue
never rises with l, and falls to the minimum of f from above. So T_l(f) >= 0 does not make f
non-negative, and the method asks for a margin, which it finds by extrapolation.
"""

from functools import lru_cache

import numpy as np
from scipy.integrate import lebedev_rule

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.harmonics import degrees_and_orders, harmonic_basis
from morphosphere.diffusion.even_harmonics import DEGREES, degree_of, evaluate_odf, parity_basis
from morphosphere.diffusion.on_grid import covariance_root

HIGHEST_LEVEL = 20
_MOST_ROUNDS = 30
_NEAR_ZERO = 1e-5


def multiplication_matrix(coefficients: Floats, level: int) -> Floats:
    """T_level (n, n) of one ODF, over all n = (level + 1)^2 harmonics."""
    if not 0 <= level <= 59:
        raise InputError(f"level must be 0 to 59, not {level}.")
    directions, weights = _rule(2 * level + degree_of(coefficients))
    basis = harmonic_basis(directions, level)
    return np.asarray(basis.T * (weights * evaluate_odf(coefficients, directions)) @ basis)


def least_eigenvalues(coefficients: Floats, highest: int = HIGHEST_LEVEL) -> Floats:
    """The least eigenvalue of T_l for l = 0 to ``highest``."""
    matrix, degrees = multiplication_matrix(coefficients, highest), degrees_and_orders(highest)[0]
    # An even function couples no harmonics of opposite parity.
    blocks = ((degrees <= level) & (degrees % 2 == level % 2) for level in range(highest + 1))
    return np.minimum.accumulate([np.linalg.eigvalsh(matrix[b][:, b])[0] for b in blocks])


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
    import cvxpy

    degree, root = degree_of(free), covariance_root(covariance)
    root /= np.linalg.norm(root, 2)
    start, margin = cvxpy.Parameter(len(root)), cvxpy.Parameter()
    change = cvxpy.Variable(root.shape[1])
    constraints = [
        cvxpy.reshape(products @ start + (products @ root) @ change, (size, size), order="C")
        >> margin * np.eye(size)
        for size, products in _parity_blocks(degree)
    ]
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(change)), constraints)
    nearest = free.copy()
    for row in nearest:
        scale = row[0]
        start.value = current = row / scale
        for _ in range(_MOST_ROUNDS):
            eigenvalues = least_eigenvalues(current)
            if (predicted := extrapolated_minimum(eigenvalues, degree)) >= -_NEAR_ZERO:
                break
            # A deep dip would ask for more than the mean, which is the most that T_L can give.
            least, mean = eigenvalues[degree], eigenvalues[0]
            raised = min(least - predicted, (least + mean) / 2)
            margin.value = 0.0 if least < -_NEAR_ZERO else raised
            problem.solve(cvxpy.SCS, eps=1e-6, warm_start=False)
            if change.value is None:
                raise ConvergenceError(f"the semidefinite program ended as {problem.status}.")
            current = start.value + root @ change.value
        row[:] = scale * current
    return nearest


def _parity_blocks(degree: int) -> list[tuple[int, Floats]]:
    """The size of each of T_L's two blocks, and the matrix from coefficients to its entries."""
    directions, weights = _rule(3 * degree)
    weighted = weights[:, None] * parity_basis(directions, degree)
    bases = (parity_basis(directions, level) for level in (degree, degree - 1))
    blocks = [np.einsum("pi,pj,pk->ijk", b, b, weighted, optimize=True) for b in bases]
    return [(len(b), np.where(np.abs(b) > 1e-12, b, 0).reshape(len(b) ** 2, -1)) for b in blocks]


@lru_cache(maxsize=len(DEGREES))
def _rule(degree: int) -> tuple[Floats, Floats]:
    """Directions and weights that integrate polynomials of a degree exactly."""
    points, weights = lebedev_rule(next(n for n in range(35, 132, 6) if n >= degree))
    return points.T, weights
