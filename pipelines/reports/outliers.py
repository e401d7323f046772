"""Find the values of one measurement that stand out from the study's."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.pipelines.analyses.quality import Column

LIMIT, LEAST_SCANS = 3.5, 5
_SD_PER_MAD = 1.4826
_LEAST_SPREAD = 0.01


class Outliers(NamedTuple):
    """``scores`` are in robust standard deviations, and 0 for all that are not outliers."""

    median: float
    scores: Floats


def find_outliers(values: Floats, column: Column) -> Outliers:
    """Values may be NaN, though not all of them.

    The spread counts as at least 1% of the median and one shown digit, so that a trifle among
    nearly equal values is no outlier.
    """
    known = values[np.isfinite(values)]
    median = float(np.median(known))
    if len(known) < LEAST_SCANS:
        return Outliers(median, np.zeros(len(values)))
    spread = _SD_PER_MAD * np.median(np.abs(known - median))
    scores = (values - median) / max(spread, _LEAST_SPREAD * abs(median), 10.0**-column.decimals)
    badness = {"low": -scores, "high": scores, "either": np.abs(scores)}[column.bad]
    return Outliers(median, np.where(badness > LIMIT, scores, 0))
