"""Connected sets of elements beyond a threshold."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.stats.domain import Domain


class Clusters(NamedTuple):
    """Each element's cluster, or -1; each cluster's size, and its integral of |height|."""

    numbers: Integers
    extent: Floats
    mass: Floats


def find_clusters(heights: Floats, domain: Domain, threshold: float) -> Clusters:
    """Clusters where |height| exceeds the threshold. The two signs never join."""
    return Clusters(*_flood(np.ascontiguousarray(heights, np.float32), threshold, *domain.lists))


@kernel
def _flood(
    heights: Floats, threshold: float, starts: Integers, neighbours: Integers, sizes: Floats
) -> tuple[Integers, Floats, Floats]:
    numbers, waiting = np.full(len(heights), -1, np.int32), np.empty(len(heights), np.uint32)
    extent, mass, count = np.empty(len(heights)), np.empty(len(heights)), 0
    for seed in range(len(heights)):
        if abs(heights[seed]) <= threshold or numbers[seed] >= 0:
            continue
        sign, depth = np.sign(heights[seed]), 1
        numbers[seed], waiting[0], extent[count], mass[count] = count, seed, 0.0, 0.0
        while depth:
            depth -= 1
            element = waiting[depth]
            extent[count] += sizes[element]
            mass[count] += sizes[element] * abs(heights[element])
            for place in range(starts[element], starts[element + 1]):
                other = neighbours[place]
                if numbers[other] < 0 and sign * heights[other] > threshold:
                    numbers[other], waiting[depth] = count, other
                    depth += 1
        count += 1
    return numbers, extent[:count], mass[:count]
