"""Johnson's unbounded family, which gives a norm its skew and its tails.

A residual of mean 0 and variance 1 is (sinh(k z + g) - m) / s, where z is standard normal. It is
normal as k falls to 0, and log-normal as g grows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from morphosphere.core.arrays import Floats
from morphosphere.stats.norms.pooling import pooled

_NORMAL_SIZE = np.sqrt(2 / np.pi)
# Under normality, n times the sampling variances of the means of e|e| and of |e|.
_NOISE = np.array([3 - 8 / np.pi, 1 - 3 / np.pi])
_LIGHTEST, _HEAVIEST = 0.01, 1.3
_STEPS, _CELLS = np.array([0.01, 0.0025]), (90, 160)


class Skew(NamedTuple):
    """Each place's k and g."""

    tails: Floats
    lean: Floats

    @classmethod
    def none(cls, places: int) -> "Skew":
        """The normal distribution, to 0.02% at three standard deviations."""
        return cls(np.full(places, _LIGHTEST), np.zeros(places))

    @classmethod
    def fit(cls, lopsided: Floats, size: Floats, counts: Floats, likeness: float) -> "Skew":
        """Match the means of e|e| and |e|, which outliers move less than the usual moments."""
        departures = np.array([lopsided, _NORMAL_SIZE - size])
        lopsided, shortfall = pooled(departures, _NOISE[:, None] / counts, likeness)[0]
        cells = np.array([np.abs(lopsided), shortfall]) / _STEPS[:, None]
        squared, product = (map_coordinates(t, cells, order=1, mode="nearest") for t in _inverse())
        return cls(np.sqrt(squared), np.sign(lopsided) * product / np.sqrt(squared))

    def at(self, places: slice) -> "Skew":
        """That of some places."""
        return Skew(self.tails[places], self.lean[places])

    def to_normal(self, residuals: Floats) -> Floats:
        """z of residuals (..., places), in their precision."""
        tails, lean, mean, size = (a.astype(residuals.dtype) for a in (*self, *self._moments()))
        x = mean + size * residuals
        # np.arcsinh is several times slower.
        return np.asarray((np.copysign(np.log(np.abs(x) + np.sqrt(x * x + 1)), x) - lean) / tails)

    def from_normal(self, z: Floats) -> Floats:
        """The inverse of ``to_normal``."""
        mean, size = self._moments()
        return np.asarray((np.sinh(self.tails * z + self.lean) - mean) / size)

    def _moments(self) -> tuple[Floats, Floats]:
        growth = np.exp(self.tails**2)
        variance = np.expm1(self.tails**2) * (growth * np.cosh(2 * self.lean) + 1) / 2
        return np.sinh(self.lean) * np.sqrt(growth), np.sqrt(variance)


@cache
def _inverse() -> Floats:
    """k^2 and kg of the member nearest to each cell of the two means.

    The lean is limited, since the short tail of a log-normal ends, and a value beyond its end
    would have no z.
    """
    tails, share = np.meshgrid(np.linspace(_LIGHTEST, _HEAVIEST, 100), np.linspace(0, 1, 30))
    family = Skew(tails.ravel(), np.arctanh(share * np.tanh(1 + 2 * tails)).ravel())
    z = np.linspace(-7, 9, 321)
    weights, residuals = np.exp(-(z**2) / 2), family.from_normal(z[:, None])
    weights /= weights.sum()
    sizes = np.abs(residuals)
    members = np.c_[weights @ (residuals * sizes), _NORMAL_SIZE - weights @ sizes]
    cells = np.moveaxis(np.indices(_CELLS), 0, -1) * _STEPS
    nearest = KDTree(members / np.sqrt(_NOISE)).query(cells / np.sqrt(_NOISE))[1]
    return np.array([family.tails**2, family.tails * family.lean])[:, nearest]
