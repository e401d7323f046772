"""DIPY's four bases of even harmonics, in terms of ours."""

import math

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import degrees_and_orders

BASES = ("descoteaux07-legacy", "descoteaux07", "tournier07", "tournier07-legacy")


def to_dipy_basis(coefficients: Floats, basis: str = BASES[0]) -> Floats:
    """The same functions (..., k). DIPY's functions default to descoteaux07 with legacy=True."""
    if basis not in BASES:
        raise InputError(f"basis must be one of {', '.join(BASES)}, not {basis!r}.")
    degrees, orders = degrees_and_orders((math.isqrt(8 * coefficients.shape[-1] + 1) - 3) // 2)
    orders = orders[degrees % 2 == 0]
    if basis.startswith("descoteaux"):
        coefficients = coefficients[..., np.arange(len(orders)) - 2 * orders]
    factors = {
        "descoteaux07": np.where((orders < 0) & (orders % 2 == 1), -1, 1),
        "tournier07-legacy": np.where(orders == 0, 1, math.sqrt(2)),
    }
    return coefficients * factors.get(basis, np.ones(1)).astype(coefficients.dtype)
