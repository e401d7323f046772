"""The scores whose largest value over a map gives each family-wise correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.clusters import find_clusters
from morphosphere.stats.domain import Domain
from morphosphere.stats.enhancement import largest_tfce, tfce
from morphosphere.stats.reference import Reference

SPATIAL = ("cluster-extent", "cluster-mass", "tfce")
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-4


class Corrected(NamedTuple):
    """Each element's score, such as its cluster's area, with its family-wise p-value."""

    score: Floats
    p: Floats
    null_maxima: Floats


def exceedance(observed: Floats, null: Floats) -> Floats:
    """(1 + null values at least as large) / (1 + null values)."""
    return (1 + len(null) - np.searchsorted(np.sort(null), observed)) / (1 + len(null))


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
        """For maps (count, elements), each score's largest value, (count, names)."""
        rows = []
        for heights in map(self.reference.heights, roots):
            sizes = self._clusters(heights)[1]
            largest = {name: own.max(initial=0) for name, own in sizes.items()}
            rows.append(
                [
                    largest[n] if n in sizes else largest_tfce(heights, self.domain)
                    for n in self.names
                ]
            )
        return np.array(rows)

    def corrected(self, roots: Floats, maxima: Floats) -> dict[str, Corrected]:
        numbers, sizes = self._clusters(heights := self.reference.heights(roots))
        found = {}
        for name, null in zip(self.names, maxima.T, strict=True):
            score = np.r_[sizes[name], 0][numbers] if name in sizes else tfce(heights, self.domain)
            found[name] = Corrected(score, exceedance(np.abs(score) * (1 - _TIE), null), null)
        return found

    def _clusters(self, heights: Floats) -> tuple[Integers, dict[str, Floats]]:
        """Each element's cluster, and each cluster's scores; nothing if they are not wanted."""
        if set(self.names) == {"tfce"}:
            return np.empty(0, int), {}
        threshold = self.reference.heights(np.array(self.reference.root_at(self.cluster_p)))
        numbers, extent, mass = find_clusters(heights, self.domain, float(threshold))
        return numbers, {"cluster-extent": extent, "cluster-mass": mass}
