"""The square root of an ODF is a point on a unit sphere, where distance is Fisher-Rao's, halved."""

from functools import cache

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.even_harmonics import degree_of, hemisphere, parity_basis
from morphosphere.diffusion.minimum import certified_minimum
from morphosphere.diffusion.squares import nearest_sum_of_squares

_BLOCK = 1024


def square_roots(coefficients: Floats) -> Floats:
    """Unit vectors (n, k): each ODF's root as a series of the same degree. Dips count as zero."""
    to_values, to_series = _transforms(degree_of(coefficients))
    roots = np.empty(coefficients.shape, np.float32)
    for start in range(0, len(roots), _BLOCK):
        values = coefficients[start : start + _BLOCK].astype(np.float32) @ to_values
        roots[start : start + _BLOCK] = unit(np.sqrt(np.maximum(values, 0)) @ to_series)
    return roots


def squared(roots: Floats) -> Floats:
    """The non-negative ODFs (n, k) of the roots' degree that are nearest to their squares."""
    to_values, to_series = _transforms(degree_of(roots))
    covariance = np.diag(np.arange(roots.shape[1]) > 0).astype(float)

    def square(start: int, stop: int) -> Floats:
        odfs = ((roots[start:stop] @ to_values) ** 2 @ to_series).astype(float)
        odfs /= odfs[:, :1] * np.sqrt(4 * np.pi)
        dipping = certified_minimum(odfs.astype(np.float32), sign_only=True) < 0
        odfs[dipping] = nearest_sum_of_squares(odfs[dipping], covariance)[0]
        return odfs.astype(np.float32)

    return np.concatenate(in_blocks(square, len(roots), block=_BLOCK))


@cache
def _transforms(degree: int) -> tuple[Floats, Floats]:
    grid = hemisphere(3)
    basis = parity_basis(grid.directions, degree)
    weighted = basis.T * grid.weights
    return basis.T.astype(np.float32), np.linalg.solve(weighted @ basis, weighted).T.astype("f4")
