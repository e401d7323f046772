"""Effect sizes with confidence limits. The limits hold at each element, not over the map."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.hypothesis import Contrast, contrast_matrix
from morphosphere.stats.reference import Reference

_KNOTS = 400
# Beyond this root of a statistic, the limits grow in proportion to it.
_LARGEST_ROOT = 100.0


class Interval(NamedTuple):
    """An estimate at each element, and its confidence limits."""

    estimate: Floats
    low: Floats
    high: Floats


def coefficient_interval(effect: Floats, error: Floats, freedom: Floats, level: float) -> Interval:
    """The estimate with its limits, from Student's t."""
    distinct, index = np.unique(freedom, return_inverse=True)
    margin = (special.stdtrit(distinct, _tails(level)[0])[index] * error.T).T
    return Interval(effect, effect - margin, effect + margin)


def cohens_d(t: Floats, errors: Floats, freedom: float, level: float) -> Interval:
    """From t and the standard errors in residual deviations, by inverting the noncentral t."""
    near, far = (
        _tabulated(partial(special.nctdtrinc, freedom, tail), np.abs(t)) for tail in _tails(level)
    )
    return Interval(
        t * errors, np.where(t < 0, -far, near) * errors, np.where(t < 0, -near, far) * errors
    )


def is_slope(design: Floats, column: Contrast) -> bool:
    """Whether a step of 1 in the tested columns is anything but that between two groups."""
    columns = design[:, contrast_matrix(column, design.shape[1]).any(axis=0)]
    return not np.isin((columns - columns.min(axis=0)).round(9), (0, 1)).all()


def partial_r(d: Interval, spread: Floats) -> Interval:
    """From a slope in residual deviations, and the ``spread`` that other columns leave its own."""
    return Interval(*(slope * spread / np.hypot(1, slope * spread) for slope in d))


def partial_eta_squared(f: Floats, reference: Reference, spare: float, level: float) -> Interval:
    """The tested share of the variance that the other columns leave, by the noncentral F.

    The estimate is Kelley's, which takes off the share that chance alone would give. With many
    components or columns, the plain share can lie above its own upper limit.
    ``spare`` is F's denominator for a pooled variance. A robust one's may be far below the sample.
    """
    first, second = reference.numerator, reference.denominator

    def limit(tail: float) -> Floats:
        def root_of_shift(roots: Floats) -> Floats:
            reachable = special.fdtr(first, second, roots**2) > tail
            shifts = special.ncfdtrinc(first, second, tail, roots**2)
            return np.sqrt(np.where(reachable, shifts, 0))

        shift = _tabulated(root_of_shift, np.sqrt(f)) ** 2
        return shift / (shift + first + spare + 1)

    low, high = map(limit, _tails(level))
    return Interval(np.clip((f - 1) * first / (f * first + spare), low, high), low, high)


def share_among_rows(among_means: Interval, lost: Floats) -> Interval:
    """The tested share of the rows' variance, if their means ``lost`` a share of the residual."""
    return Interval(*(share * (1 - lost) / (1 - share * lost) for share in among_means))


def _tails(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise InputError(f"the confidence level must lie between 0 and 1, not {level}.")
    return (1 + level) / 2, (1 - level) / 2


def _tabulated(function: Callable[[Floats], Floats], roots: Floats) -> Floats:
    """A slow, smooth function of values from 0 up; interpolated if there are many."""
    capped = np.minimum(roots, _LARGEST_ROOT)
    knots = np.unique(capped)
    if len(knots) > _KNOTS:
        knots = np.expm1(np.linspace(0, np.log1p(knots[-1]), _KNOTS))
    return np.asarray(
        np.interp(capped, knots, function(knots)) * np.maximum(roots / _LARGEST_ROOT, 1)
    )
