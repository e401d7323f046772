"""Test over a whole map whether a covariate's curve bends in a way that the model does not."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.functions import splines
from morphosphere.stats.stack import Stack, as_stack

_MOST_ELEMENTS, _FLIPS = 400, 1999
_LEAST_VALUES, _LEAST_FREEDOM = 5, 10
_SIGNS_AT_ONCE = 2**22


def sample_of(data: Floats | Stack) -> Floats:
    """(rows, some of the values that vary and that everyone has), spread over the map."""
    stack, low, high = as_stack(data), np.asarray(np.inf), np.asarray(-np.inf)
    for band in stack.bands():
        low, high = np.minimum(low, band.min(axis=0)), np.maximum(high, band.max(axis=0))
    usable = np.flatnonzero(high > low)
    elements, parts = np.divmod(usable[:: 1 + len(usable) // _MOST_ELEMENTS], stack.shape[2])
    distinct, index = np.unique(elements, return_inverse=True)
    return stack.columns(distinct)[:, index, parts].astype(float)


def lack_of_fit(
    values: Floats, design: Floats, covariate: Floats, df: int, unit: Integers
) -> tuple[float, float]:
    """p, and the mean share of the residual variance that a spline with ``df`` would explain.

    The statistics are the mean and the largest robust score over the columns of ``values``.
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
    # The lowest power that the model lacks comes first, since it is the likeliest.
    powers = np.vander((covariate - covariate.mean()) / covariate.std(), df, increasing=True)
    lacking = [_beyond(basis, power[:, None]) for power in powers.T]
    first = next((one for one in lacking if one.size), lacking[0])
    directions = np.c_[first, _beyond(np.c_[basis, first], curve)]
    if not directions.size:
        return 1.0, 0.0
    residuals = residuals[:, kept] / lengths[kept]
    shrinkage = np.sqrt(np.maximum(1 - (basis**2).sum(axis=1), 1e-12))
    squares = np.empty((directions.shape[1], 1 + _FLIPS, residuals.shape[1]), np.float32)
    for own, direction in zip(squares, directions.T, strict=True):
        scores = sparse.csr_array((direction / shrinkage, (unit, np.arange(len(unit))))) @ residuals
        own[:] = np.vstack([direction @ residuals, *_flipped_sums(scores)]) ** 2
        own /= (scores**2).sum(axis=0) + 1e-30
    total = squares.sum(axis=0)
    statistics = squares[0].mean(axis=1), total.mean(axis=1), total.max(axis=1)
    p = min(float((own >= own[0]).mean()) for own in statistics)
    share = ((directions.T @ residuals) ** 2).sum(axis=0).mean()
    return min(1.0, len(statistics) * p), float(share)


def _flipped_sums(scores: Floats) -> Iterator[Floats]:
    """Always under the same flips, of which a large study takes a few at a time."""
    generator, step = np.random.default_rng(0), max(1, _SIGNS_AT_ONCE // len(scores))
    for start in range(0, _FLIPS, step):
        yield generator.choice([-1.0, 1.0], (min(step, _FLIPS - start), len(scores))) @ scores


def _beyond(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis of what the columns add."""
    added, sizes, _ = np.linalg.svd(columns - basis @ (basis.T @ columns), full_matrices=False)
    return np.asarray(added[:, sizes > 1e-7 * np.linalg.norm(columns)])
