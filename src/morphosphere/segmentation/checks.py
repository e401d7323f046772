"""Whether a scan resembles the training scans, as they looked when they were held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import some_of

MISALIGNED = "badly aligned"
_DEVIATIONS = 4.5
_LEAST_SHARE = 0.6
_MAD_TO_SD = 1.4826
_VOLUME_SPREAD = 0.1
_TOO_SMALL_TO_JUDGE = 100


class _Check(NamedTuple):
    """``bad`` is the direction in which a measure is worrying."""

    bad: int
    least_spread: float
    complaint: str


_CHECKS = {
    "correlation": _Check(-1, 0.04, MISALIGNED + ": it correlates with the template at {:.2f}"),
    "coverage": _Check(-1, 0.01, "cut off: it covers {:.2f} of the mean shape"),
    "stretch": _Check(1, 0.07, MISALIGNED + ": its pose stretches the template by {:.2f}"),
    "coarseness": _Check(1, 0.1, "coarse: its voxels are {:.2f} times the usual length"),
    "uncertainty": _Check(1, 0.02, "unlike the training scans: its mean uncertainty is {:.2f}"),
    "disagreement": _Check(
        1, 0.02, "unlike the training scans: image and shape prior disagree on {:.2f} of it"
    ),
}


@dataclass(frozen=True, eq=False)
class Norms:
    """The lowest usual, median and highest usual value (3, ...) of each measure and volume."""

    measures: Floats
    volumes: Floats

    def flags(
        self, measures: Mapping[str, float], volumes: Floats, names: Sequence[str]
    ) -> list[str]:
        """A complaint for each measure outside its usual range, and one for odd volumes."""
        found = []
        for (name, check), (low, usual, high) in zip(_CHECKS.items(), self.measures.T, strict=True):
            value = measures[name]
            if value < low if check.bad < 0 else value > high:
                found.append(f"{check.complaint.format(value)}, where {usual:.2f} is usual")
        return found + odd_sizes(names, volumes, self.volumes)


def odd_sizes(names: Sequence[str], volumes: Floats, ranges: Floats) -> list[str]:
    """One complaint, if any volume is outside its least, median and largest (3, regions)."""
    odd = [
        f"{name} has {volume:,.0f} mm3, where {usual:,.0f} is usual"
        for name, volume, low, usual, high in zip(names, volumes, *ranges, strict=True)
        if not low <= volume <= high
    ]
    return [f"of unusual size: {some_of(odd, 3)}"] if odd else []


def fit_norms(
    measures: Sequence[Mapping[str, float]], volumes: Floats, traced: Floats, voxel_volume: float
) -> Norms:
    """From the held-out scans' measures and volumes, and the volumes that were traced."""
    table = np.array([[scan[name] for name in _CHECKS] for scan in measures])
    least_spreads = np.array([check.least_spread for check in _CHECKS.values()])
    usual = _usual_range(table, least_spreads)
    usual[0] = np.maximum(usual[0], _LEAST_SHARE * usual[1])
    return Norms(usual, usual_sizes(volumes, traced, voxel_volume))


def usual_sizes(volumes: Floats, traced: Floats, voxel_volume: float) -> Floats:
    """Volumes (scans, regions) are judged by their logarithm, and tiny regions not at all.

    A size that was ``traced`` in a training scan is never unusual.
    """
    sizes = np.exp(_usual_range(np.log(volumes + voxel_volume), _VOLUME_SPREAD)) - voxel_volume
    sizes[0], sizes[2] = np.minimum(sizes[0], traced.min(0)), np.maximum(sizes[2], traced.max(0))
    tiny = sizes[1] < _TOO_SMALL_TO_JUDGE * voxel_volume
    sizes[0, tiny], sizes[2, tiny] = 0, np.inf
    return np.asarray(sizes)


def _usual_range(values: Floats, least_spread: Floats | float) -> Floats:
    """Robust, so that a bad training scan does not excuse others; wider for a small cohort."""
    median = np.median(values, axis=0)
    spread = np.maximum(_MAD_TO_SD * np.median(np.abs(values - median), axis=0), least_spread)
    reach = _DEVIATIONS * spread * (1 + 3 / len(values))
    return np.array([median - reach, median, median + reach])
