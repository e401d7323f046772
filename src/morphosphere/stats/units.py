"""Find the scans whose values are in another unit, such as ml among mm^3."""

from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError, some_of

# Units differ by 100 or more, and no brain is a fiftieth of another.
OTHER_UNIT = 50
_MOST_COMPARED, _LEAST_SCANS = 2000, 5
# Of the logarithms. Lesions and ventricles vary by more, and so may truly be far larger in a few.
_MOST_SPREAD = 0.3


def size_beside(values: Floats, usual: Floats) -> float:
    """The median ratio of two scans' values. It is NaN for a measure that has signs."""
    step = -(-usual.size // _MOST_COMPARED)
    values, usual = values.ravel()[::step], usual.ravel()[::step]
    shared = (usual > 0) & (np.abs(values) > 0)
    if not shared.any() or 20 * (usual < 0).sum() > shared.sum():
        return np.nan
    return float(np.median(values[shared] / usual[shared]))


def in_other_unit(sizes: Floats) -> Booleans:
    """Given ratios to what is usual."""
    return (sizes > OTHER_UNIT) | (sizes < 1 / OTHER_UNIT)


def require_alike_sizes(names: Sequence[object], sizes: Floats) -> None:
    """Refuse scans that are far larger or smaller throughout than others, which are alike."""
    known = np.flatnonzero(sizes > 0)
    if len(known) < _LEAST_SCANS:
        return
    ratios = sizes[known] / np.quantile(sizes[known], 0.5, method="lower")
    if (odd := in_other_unit(ratios)).any() and 0 < np.log(ratios[~odd]).std() < _MOST_SPREAD:
        factor = 10 ** np.log10(ratios[odd][0]).round()
        raise InputError(
            f"the scans are not in one unit: the values of {some_of(names[k] for k in known[odd])} "
            f"are about {factor:g} times those of the others. Scale them alike."
        )
