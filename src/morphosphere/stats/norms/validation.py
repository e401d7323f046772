"""Score the reference people by norms that were fitted without them, and set a threshold."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.stats.norms.basis import NormRows
from morphosphere.stats.norms.norm import Norm, fit_norm

# The folds for fewer than so many people. Among many, a norm of two thirds is nearly as good.
_FOLDS = {500: 10, 1500: 5, math.inf: 3}
_THRESHOLD_STEP = 0.1


class FoldNorm(NamedTuple):
    """``sites`` has the norm's number for each site, or -1 if under two of its people were left."""

    fold: int
    norm: Norm
    sites: Integers


def assign_folds(unit: Integers, site: Integers, order: Floats | Integers) -> Integers:
    """Each row's fold. Those of a unit, such as a family, share one.

    Units are dealt out by site and then by ``order``, so every fold spans the sites and ages.
    """
    _, first, own = np.unique(unit, return_index=True, return_inverse=True)
    turns = np.argsort(np.lexsort((order[first], site[first])))
    return np.asarray(turns[own] % next(n for most, n in _FOLDS.items() if len(first) < most))


def fold_norms(
    values: Floats, rows: NormRows, site: Integers, folds: Integers, *, skewed: bool = True
) -> Iterator[FoldNorm]:
    """For each fold, the norm of the others."""
    for fold in np.unique(folds).tolist():
        is_known = np.bincount(site[folds != fold], minlength=site.max() + 1) > 1
        numbers = np.where(is_known, np.cumsum(is_known) - 1, -1)
        others = np.flatnonzero((folds != fold) & is_known[site])
        norm = fit_norm(values[others], rows.take(others), numbers[site[others]], skewed=skewed)
        yield FoldNorm(fold, norm, numbers)


def largest_scores(z: Floats, components: int) -> Floats:
    """Each row's most unusual z, without its sign; NaN if it has none."""
    return np.asarray(np.fmax.reduce(np.abs(z) if components == 1 else z, axis=1))


def corrected_threshold(largest: Floats, alpha: float) -> float:
    """What a new reference person's largest score exceeds with a chance of at most alpha.

    It is the conformal bound from others' held-out scores, rounded up so as to be nobody's own.
    """
    known = np.sort(largest[np.isfinite(largest)])
    if (rank := math.ceil((len(known) + 1) * (1 - alpha) - 1e-9)) > len(known):
        return math.inf
    return round((math.floor(float(known[rank - 1]) / _THRESHOLD_STEP) + 1) * _THRESHOLD_STEP, 6)
