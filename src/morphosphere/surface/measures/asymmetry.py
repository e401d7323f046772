"""How much a measure on the left exceeds that at the same place on the right."""

import numpy as np

from morphosphere.core.arrays import Floats


def asymmetry_index(left: Floats, right: Floats) -> Floats:
    """(L - R) / ((L + R) / 2), between -2 and 2, for values that are never negative.

    It is 0 where both are 0, and NaN where either is NaN.
    """
    mean = (np.abs(left) + np.abs(right)) / 2
    return np.asarray((left - right) / np.where(mean == 0, 1, mean))
