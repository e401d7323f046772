"""Agreement between a prediction and the truth, vertex by vertex."""

import numpy as np

from morphosphere.core.arrays import Floats


def errors(found: Floats, truth: Floats) -> tuple[float, float]:
    """The mean absolute error where both are known, and the mean relative error where not 0."""
    gaps = np.ma.masked_invalid(np.abs(found - truth, dtype=float))
    return float(gaps.mean()), float((gaps / np.ma.masked_equal(np.abs(truth), 0)).mean())
