"""Test over a whole map whether a covariate's curve bends in a way that the model does not."""

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.functions import splines

_MOST_ELEMENTS, _FLIPS = 400, 1999
_LEAST_VALUES, _LEAST_FREEDOM = 5, 10


def sample_of(data: Floats) -> Floats:
    """(rows, some of the values that vary and that everyone has), spread over the map."""
    flat = data.reshape(len(data), -1)
    usable = np.flatnonzero(np.ptp(flat, axis=0) > 0)
    return flat[:, usable[:: 1 + len(usable) // _MOST_ELEMENTS]].astype(float)


def lack_of_fit(
    values: Floats, design: Floats, covariate: Floats, df: int, unit: Integers
) -> tuple[float, float]:
    """p, and the mean share of the residual variance that a spline with ``df`` would explain.

    The statistics are the mean and the largest of those shares over the columns of ``values``.
    Their null comes from flipping each unit's residuals, so spreads may differ.
    """
    basis = np.linalg.qr(design)[0]
    residuals = values - basis @ (basis.T @ values)
    lengths = np.linalg.norm(residuals, axis=0)
    kept = lengths > 1e-6 * np.linalg.norm(values - values.mean(axis=0), axis=0)
    few = unit.max() + 1 - design.shape[1] < _LEAST_FREEDOM
    if few or not kept.any() or len(np.unique(covariate)) < _LEAST_VALUES:
        return 1.0, 0.0
    try:
        curve = splines(np.r_[covariate, covariate[0]], df)[:-1]
    except InputError:
        return 1.0, 0.0
    directions, sizes, _ = np.linalg.svd(curve - basis @ (basis.T @ curve), full_matrices=False)
    residuals = residuals[:, kept] / lengths[kept]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (1 + _FLIPS, unit.max() + 1))
    signs[0] = 1
    members = sparse.coo_array((np.ones(len(unit)), (unit, np.arange(len(unit)))))
    shares = np.zeros((len(signs), residuals.shape[1]))
    for direction in directions[:, sizes > 1e-8].T:
        flipped = (members * direction).tocsr()
        # A flipped direction leans into the design, where residuals have no variance.
        left = 1 - ((signs @ (flipped @ basis)) ** 2).sum(axis=1, keepdims=True)
        shares += (signs @ (flipped @ residuals)) ** 2 / np.maximum(left, 1e-12)
    p = min((own >= own[0] - 1e-12).mean() for own in (shares.mean(axis=1), shares.max(axis=1)))
    return min(1.0, 2 * float(p)), float(shares[0].mean())
