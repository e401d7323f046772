"""Intraclass correlations, their limits and the smallest detectable change.

The forms and limits are those of McGraw and Wong (1996), for single measurements.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

IccForm = Literal["agreement", "consistency", "one-way"]
LEAST_RESCANNED = 3
_UPPER = 0.975


class Repeatability(NamedTuple):
    """At each place; NaN where fewer than three people have every visit, or nothing varies.

    ``sem`` is the standard error of measurement, and ``sdc`` the change that error alone exceeds
    one time in twenty. ``shift`` is the mean of the last visit minus the first.
    """

    icc: Floats
    icc_low: Floats
    icc_high: Floats
    sem: Floats
    sdc: Floats
    shift: Floats
    people: Floats


def intraclass_correlation(values: Floats, form: IccForm = "agreement") -> Repeatability:
    """Of values (people, visits, places) or (people, visits, places, components), with 95% limits.

    ``agreement`` is ICC(2,1), in which a shift between visits counts as error; ``consistency`` is
    ICC(3,1), in which it does not; and ``one-way`` is ICC(1,1), for visits in no order. A vector's
    squares are summed over its components, which leaves its limits on the wide side.
    """
    if np.ndim(values) not in (3, 4) or np.shape(values)[1] < 2:
        raise InputError(f"values must be (people, 2 or more visits, places), not {values.shape}.")
    values, k = np.array(values, float).reshape(*values.shape[:3], -1), values.shape[1]
    whole = np.isfinite(values).all(axis=(1, 3), keepdims=True)
    counts = whole.sum(axis=(0, 1, 3))
    n = np.where(counts >= LEAST_RESCANNED, counts, np.nan)
    # Counting from one value leaves exact zeros where nothing varies.
    values -= np.where(whole, values, -np.inf).max(axis=(0, 1))
    values = np.where(whole, values, 0)
    visits = values.sum(axis=0) / np.maximum(counts, 1)[:, None]
    values = (values - visits) * whole
    people = values.mean(axis=1, keepdims=True)
    between = k * (people**2).sum(axis=(0, 1, 3)) / (n - 1)
    of_visits = n * visits.var(axis=0, ddof=1).sum(axis=-1)
    freedom = (n - 1) * (k - 1)
    error = ((values - people) ** 2).sum(axis=(0, 1, 3)) / freedom
    if form == "one-way":
        error, freedom = (freedom * error + (k - 1) * of_visits) / (n * (k - 1)), n * (k - 1)
    drift = (of_visits - error) / n if form == "agreement" else np.zeros_like(error)

    def correlation(between: Floats) -> Floats:
        return np.asarray((between - error) / (between + (k - 1) * error + k * drift))

    with np.errstate(divide="ignore", invalid="ignore"):
        icc = correlation(between)
        if form == "agreement":  # Satterthwaite's degrees of freedom.
            first, second = k * icc * of_visits, (n * (1 + (k - 1) * icc) - k * icc) * error
            mixed = (first + second) ** 2 / (first**2 / (k - 1) + second**2 / freedom)
            freedom = np.where(mixed > 0, mixed, freedom)
        low = correlation(between / special.fdtri(n - 1, freedom, _UPPER))
        high = correlation(between * special.fdtri(freedom, n - 1, _UPPER))
    sem, change = np.sqrt(error + np.maximum(drift, 0)), visits[-1] - visits[0]
    shift = change[:, 0] if change.shape[1] == 1 else np.linalg.norm(change, axis=1)
    sdc = special.ndtri(_UPPER) * np.sqrt(2) * sem
    return Repeatability(icc, low, high, sem, sdc, shift + 0 * n, counts.astype(float))
