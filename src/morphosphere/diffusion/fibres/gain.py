"""The scanner's gain and the coil's bias, from the rule that tissues fill every voxel."""

import itertools

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

_ORDER, _FEWEST_VOXELS = 3, 1000
_ROUNDS, _BALANCINGS = 15, 3
_FENCE = 1.5
_BALANCE_PRIOR, _LEAST_BALANCE = 1e-4, 0.1


def tissue_gain(densities: Floats, known: Floats, places: Floats) -> Floats:
    """The gain at ``places`` (m, 3), given the densities (n, tissues) at ``known`` places (n, 3).

    Its logarithm is the cubic that best fits that of the tissues' sum, outliers apart, as in
    Raffelt et al. (2017). In that sum each tissue has a factor, and their product is 1. With under
    1,000 voxels the gain is the same everywhere.
    """
    has_tissue = densities.sum(axis=1) > 0
    if not has_tissue.any():
        raise InputError("no voxel holds any tissue, so the intensities cannot be normalised.")
    densities, known = densities[has_tissue], known[has_tissue]
    order = _ORDER if len(known) >= _FEWEST_VOXELS else 0
    centre, size = known.mean(axis=0), max(float(np.ptp(known, axis=0).max()), 1e-9)
    powers = [p for p in itertools.product(range(order + 1), repeat=3) if sum(p) <= order]
    basis = (((known - centre) / size)[:, None] ** powers).prod(axis=2)
    logs, balance = np.zeros(len(known)), np.ones(densities.shape[1])
    for _ in range(_ROUNDS):
        even = densities / np.exp(logs)[:, None]
        for _ in range(_BALANCINGS):
            low, high = np.quantile(sums := np.log(even @ balance), [0.25, 0.75])
            kept = np.abs(sums - (low + high) / 2) <= (_FENCE + 0.5) * (high - low) + 1e-9
            balance = _balance(even[kept])
        terms = np.linalg.lstsq(basis[kept], np.log(densities[kept] @ balance), rcond=1e-6)[0]
        logs = basis @ terms
    cube = np.zeros((order + 1,) * 3)
    cube[tuple(np.transpose(powers))] = terms
    x, y, z = ((places - centre) / size).T
    return np.asarray(np.exp(np.polynomial.polynomial.polyval3d(x, y, z, cube)))


def _balance(densities: Floats) -> Floats:
    """Factors that make the sums most alike. A tissue that is absent gets the others' mean."""
    normal, count = densities.T @ densities, densities.shape[1]
    prior = _BALANCE_PRIOR * normal.trace() * (np.eye(count) - 1 / count)
    factors = np.linalg.solve(normal + prior, densities.sum(axis=0))
    factors = np.maximum(factors, _LEAST_BALANCE * factors.max())
    return np.asarray(factors / np.exp(np.log(factors).mean()))
