"""The width of the smoothing that a weighted series applies."""

import numpy as np
from numpy.polynomial.legendre import legval

from morphosphere.core.harmonics import heat_weights


def effective_fwhm(degree: int, bandwidth: float) -> float:
    """Full width at half maximum, in radians, of the truncated heat kernel.

    The kernel is the sum over l <= degree of (2l + 1) exp(-l(l+1) bandwidth) P_l(cos angle).
    Truncation makes it wider than the Gaussian's 4 sqrt(bandwidth ln 2).
    """
    degrees = np.arange(degree + 1)
    terms = (2 * degrees + 1) * heat_weights(degrees, bandwidth)
    low, high = 0.0, np.pi
    for _ in range(3):
        radii = np.linspace(low, high, 1025)
        below = np.flatnonzero(legval(np.cos(radii), terms) < terms.sum() / 2)
        if not len(below):
            break
        low, high = radii[below[0] - 1], radii[below[0]]
    return float(2 * high)
