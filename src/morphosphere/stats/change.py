"""One value of change for each person, from two or more visits."""

from typing import Literal

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

Change = Literal["difference", "rate", "relative-rate", "dilatation-rate"]


def change_weights(times: Floats, kind: Change) -> Floats:
    """What each visit's value is multiplied by. Values at one time count as their mean."""
    times = np.asarray(times, float)
    if not np.ptp(times) > 0:
        raise InputError("change needs visits at two different times.")
    if kind == "difference":
        first, last = times == times.min(), times == times.max()
        return np.asarray(last / last.sum() - first / first.sum())
    centred = times - times.mean()
    return np.asarray(centred / (centred @ centred))


def change_of(values: Floats, times: Floats, kind: Change = "rate") -> Floats:
    """From one person's values (visits, ...): the last minus the first, or a least-squares slope.

    A relative rate is the slope of the logarithm, (dA/dt) / A; unlike a ratio to the first visit,
    noise does not bias it. A dilatation rate is that of 1 + the values, for dilatations from a
    template. Both are NaN where that is not positive.
    """
    values = np.asarray(values, float) + (kind == "dilatation-rate")
    if kind in ("relative-rate", "dilatation-rate"):
        values = np.log(np.where(values > 0, values, np.nan))
    elif kind not in ("difference", "rate"):
        raise InputError(
            f"change must be difference, rate, relative-rate or dilatation-rate, not {kind!r}."
        )
    weights = change_weights(times, kind)
    return np.tensordot(weights[weights != 0], values[weights != 0] - values[np.argmin(times)], 1)
