"""What single intensities say: each region's histogram, and where regions meet."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.segmentation.energy import neighbour_pairs
from morphosphere.segmentation.simplex import closure
from morphosphere.segmentation.template import INTENSITY_LIMIT
from morphosphere.segmentation.views import View

_BINS = 128
_BANDWIDTH_BINS = 2
_SUREST_BOUNDARY = 0.95


@dataclass(frozen=True, eq=False)
class IntensityModel:
    """``densities`` (bins, R) of intensity in each region, and the boundary indicator (bins,).

    The indicator follows how often two neighbours with a given step in intensity had different
    labels, from 0 for equal intensities to 0.95 for the most telling step.
    """

    densities: Floats
    boundary: Floats

    def probabilities(self, intensities: Floats) -> Floats:
        """Of each region (n, R), were all equally likely beforehand."""
        return closure(self.densities)[_bins(intensities)]

    def boundaries(self, steps: Floats) -> Floats:
        """The boundary indicator, 0 to 0.95, for steps in intensity between neighbours."""
        return self.boundary[_step_bins(steps)]


def count_intensities(view: View, regions: Integers, mask: Booleans, count: int) -> Floats:
    """One scan's counts (bins, R + 2): by region, then of all steps and of those at a boundary."""
    values, regions = view.image[mask], regions[mask]
    counts = np.zeros((_BINS, count + 2))
    by_region = np.bincount(_bins(values) * count + regions, minlength=_BINS * count)
    counts[:, :count] = by_region.reshape(_BINS, count)
    for first, second in neighbour_pairs(mask):
        steps = _step_bins(values[first] - values[second])
        counts[:, -2] += np.bincount(steps, minlength=_BINS)
        counts[:, -1] += np.bincount(steps[regions[first] != regions[second]], minlength=_BINS)
    return counts


def fit_intensities(counts: Iterable[Floats]) -> IntensityModel:
    """Pool and smooth the ``count_intensities`` of several scans."""
    smooth = ndimage.gaussian_filter1d(np.sum(list(counts), axis=0), _BANDWIDTH_BINS, axis=0)
    densities = closure(smooth[:, :-2].T + 1 / _BINS).T
    rising = np.maximum.accumulate(smooth[:, -1] / (smooth[:, -2] + 10))
    boundary = _SUREST_BOUNDARY * (rising - rising[0]) / (np.ptp(rising) or 1)
    return IntensityModel(densities.astype(np.float32), boundary.astype(np.float32))


def _bins(intensities: Floats) -> Integers:
    return _step_bins((intensities + INTENSITY_LIMIT) / 2)


def _step_bins(steps: Floats) -> Integers:
    return np.minimum((np.abs(steps) * (_BINS / INTENSITY_LIMIT)).astype(np.int32), _BINS - 1)
