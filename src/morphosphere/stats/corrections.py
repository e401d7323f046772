"""The scores whose largest value over a map gives each family-wise correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.clusters import find_clusters
from morphosphere.stats.domain import Domain
from morphosphere.stats.enhancement import largest_tfce, tfce
from morphosphere.stats.reference import Reference

SPATIAL = ("cluster-extent", "cluster-mass", "tfce")
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-4
_SIDE_QUANTILE = 0.95


def exceedance(observed: Floats, null: Floats) -> Floats:
    """(1 + null values at least as large) / (1 + null values)."""
    return (1 + len(null) - np.searchsorted(np.sort(null), observed)) / (1 + len(null))


class Corrected(NamedTuple):
    """Each element's score, such as its cluster's area, with its family-wise p-value.

    ``null_maxima`` has each resample's largest score, where one of a negative effect counts
    ``negative_weight`` times.
    """

    score: Floats
    p: Floats
    null_maxima: Floats
    negative_weight: float = 1.0

    @classmethod
    def of(cls, score: Floats, negative: Booleans, maxima: Floats, *, by_side: bool) -> "Corrected":
        """From each resample's largest score of either sign (resamples, 2), positive first.

        Skewed values give one sign larger scores. ``by_side`` weighs the two so that each has
        half of the error.
        """
        sizes, weight = np.abs(score), 1.0
        if by_side:
            observed = [sizes[side].max(initial=0) for side in (~negative, negative)]
            above, below = np.quantile(np.vstack([maxima, observed]), _SIDE_QUANTILE, axis=0)
            weight = float(above / below) if min(above, below) > 0 else 1.0
        null = (maxima * [1, weight]).max(axis=1)
        weighed = sizes * np.where(negative, weight, 1) * (1 - _TIE)
        return cls(score, exceedance(weighed, null), null, weight)

    @property
    def null_p(self) -> Floats:
        """The least p that each resample would have had, as the data."""
        null = self.null_maxima
        return (len(null) - np.searchsorted(np.sort(null), null)) / (1 + len(null))


@dataclass(frozen=True, eq=False)
class SpatialScores:
    """``cluster_p`` is the uncorrected p, two-sided for t, at which clusters are formed."""

    names: Sequence[str]
    domain: Domain
    reference: Reference
    cluster_p: float

    def __post_init__(self) -> None:
        if unknown := [name for name in self.names if name not in SPATIAL]:
            raise InputError(f"corrections must be among {', '.join(SPATIAL)}, not {unknown[0]!r}.")
        if not 0 < self.cluster_p < 0.5:
            raise InputError(f"cluster_p must lie between 0 and 0.5, not {self.cluster_p}.")

    def maxima(self, roots: Floats) -> Floats:
        """For maps (count, elements), each score's largest of either sign: (count, names, 2)."""
        rows = []
        for heights in map(self.reference.heights, roots):
            numbers, sizes = self._clusters(heights)
            inside = np.flatnonzero(numbers >= 0)
            sides = [numbers[inside[own]] for own in (heights[inside] > 0, heights[inside] < 0)]
            largest = {n: [own[side].max(initial=0) for side in sides] for n, own in sizes.items()}
            rows.append([largest.get(n) or largest_tfce(heights, self.domain) for n in self.names])
        return np.array(rows)

    def corrected(self, roots: Floats, maxima: Floats, *, by_side: bool) -> dict[str, Corrected]:
        """The data's scores by name, against the resamples' ``maxima``."""
        numbers, sizes = self._clusters(heights := self.reference.heights(roots))
        found = {}
        for name, null in zip(self.names, maxima.swapaxes(0, 1), strict=True):
            score = np.r_[sizes[name], 0][numbers] if name in sizes else tfce(heights, self.domain)
            found[name] = Corrected.of(score, roots < 0, null, by_side=by_side)
        return found

    def _clusters(self, heights: Floats) -> tuple[Integers, dict[str, Floats]]:
        """Each element's cluster, and each cluster's scores; nothing if they are not wanted."""
        if set(self.names) == {"tfce"}:
            return np.empty(0, int), {}
        threshold = self.reference.heights(self.reference.root_at(self.cluster_p))
        numbers, extent, mass = find_clusters(heights, self.domain, float(threshold))
        return numbers, {"cluster-extent": extent, "cluster-mass": mass}
