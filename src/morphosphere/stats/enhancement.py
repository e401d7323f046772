"""Threshold-free cluster enhancement, integrated exactly."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.stats.domain import Domain


def tfce(heights: Floats, domain: Domain) -> Floats:
    """The integral from 0 to each |height| of extent(h)^E h^2 dh, with the height's sign.

    extent(h) is the size of the element's cluster at threshold h (Smith and Nichols 2009). It
    changes only where h passes an element, so the integral is a finite sum. NaN counts as 0.
    """
    if np.shape(heights) != domain.sizes.shape:
        raise InputError(f"{np.shape(heights)} values do not match {len(domain.sizes)} elements.")
    values = np.where(np.isnan(heights), 0, heights).astype(np.float32)
    # Positive floats sort as their bits do, and a plain sort is quicker than an argsort.
    keys = np.abs(values).view(np.uint32).astype(np.uint64) << np.uint64(32)
    keys |= np.arange(len(values), dtype=np.uint64)
    keys.sort()
    rising = keys[len(values) - np.count_nonzero(values) :].astype(np.uint32)
    return _integrate(
        values, rising, *_merge_tree(values, rising, *domain.lists), domain.extent_power
    )


@inlined
def _root(links: Integers, element: int) -> int:
    while links[element] != element:
        links[element] = links[links[element]]
        element = links[element]
    return element


@kernel
def _merge_tree(
    heights: Floats, rising: Integers, starts: Integers, neighbours: Integers, sizes: Floats
) -> tuple[Integers, Floats]:
    """Lower the threshold past each element. Returns the next element to join its cluster, or
    itself if none does, and the cluster's extent until then.
    """
    count = len(heights)
    links = np.arange(count).astype(np.uint32)
    latest, successors, extents = links.copy(), links.copy(), sizes.copy()
    signs, touching = np.zeros(count, np.int8), np.empty(count + 1, np.uint32)
    for element in rising[::-1]:
        sign, found = 1 if heights[element] > 0 else -1, 0
        # Collected without a branch, which the processor could not predict.
        for place in range(starts[element], starts[element + 1]):
            touching[found] = neighbours[place]
            found += signs[neighbours[place]] == sign
        signs[element], own = sign, element
        for index in range(found):
            other = _root(links, touching[index])
            if other != own:
                extent = extents[latest[other]]
                successors[latest[other]] = element
                if extent >= extents[element]:
                    own, other = other, own
                links[other], latest[own] = own, element
                extents[element] += extent
    return successors, extents


@kernel
def _integrate(
    heights: Floats, rising: Integers, successors: Integers, extents: Floats, power: float
) -> Floats:
    enhanced = np.zeros(len(heights))
    for element in rising:
        below, extent = successors[element], extents[element]
        floor = 0.0 if below == element else np.float64(heights[below])
        weight = extent if power == 1 else np.sqrt(extent) if power == 0.5 else extent**power
        enhanced[element] = (
            enhanced[below] + weight * (np.float64(heights[element]) ** 3 - floor**3) / 3
        )
    return enhanced
