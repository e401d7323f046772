"""The nearest ODF that is non-negative in a finite set of directions, and may dip between them."""

import numpy as np
from scipy.optimize import nnls

from morphosphere.core.arrays import Floats
from morphosphere.diffusion.even_harmonics import degree_of, parity_basis


def nearest_on_grid(free: Floats, covariance: Floats, directions: Floats) -> Floats:
    """Minimise (c - free)' covariance^-1 (c - free) for each row of ``free`` (voxels, k).

    With c = free + root z this is a least-distance program, whose dual is non-negative least
    squares (Lawson and Hanson, chapter 23).
    """
    basis, root = parity_basis(directions, degree_of(free)), covariance_root(covariance)
    goal, nearest = np.eye(root.shape[1] + 1)[-1], free.copy()
    slopes = (basis @ root).T
    for row, values in zip(nearest, free @ basis.T, strict=True):
        if values.min() < 0:
            size = np.abs(values).max() / np.abs(slopes).max()
            system = np.vstack([size * slopes, -values])
            residual = system @ nnls(system, goal, maxiter=30 * len(values))[0] - goal
            row -= size * root @ residual[:-1] / residual[-1]
    return nearest


def covariance_root(covariance: Floats) -> Floats:
    """R (k, free coefficients) with R R' = covariance."""
    varying = np.diag(covariance) > 0
    return np.eye(len(varying))[:, varying] @ np.linalg.cholesky(covariance[varying][:, varying])
