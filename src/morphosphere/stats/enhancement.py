"""Threshold-free cluster enhancement, integrated exactly."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.stats.domain import Domain

_LOW_BITS = 2**31 - 1


def tfce(heights: Floats, domain: Domain) -> Floats:
    """The integral from 0 to each |height| of extent(h)^E h^2 dh, with the height's sign.

    extent(h) is the size of the element's cluster at threshold h (Smith and Nichols 2009). It
    changes only where h passes an element, so the integral is a finite sum. NaN counts as 0.
    """
    if np.shape(heights) != domain.sizes.shape:
        raise InputError(f"{np.shape(heights)} values do not match {len(domain.sizes)} elements.")
    falling, signs, by_rank = _enhance(np.where(np.isnan(heights), 0, heights), domain)
    enhanced = np.zeros(len(heights))
    enhanced[falling] = by_rank * signs
    return enhanced


def largest_tfce(heights: Floats, domain: Domain) -> tuple[float, float]:
    """The size of the largest TFCE among positive heights, and among negative ones."""
    _, signs, by_rank = _enhance(heights, domain)
    by_rank *= signs
    return by_rank.max(initial=0), -by_rank.min(initial=0)


def _enhance(heights: Floats, domain: Domain) -> tuple[Integers, Integers, Floats]:
    """The elements that are not zero, by falling |height|; their signs; and their TFCE's size."""
    # A plain sort is far quicker than an argsort, and the passes after it read memory in order.
    keys = _keys(np.ascontiguousarray(heights, np.float32).view(np.uint32))
    keys.sort()
    falling, signs, levels = _unpacked(keys[np.searchsorted(keys, 1 << 32) :])
    tree = _merge_tree(falling, signs, *domain.lists)
    return falling, signs, _integrate(levels.view(np.float32), *tree, domain.extent_power)


@kernel
def _keys(bits: Integers) -> Integers:
    """From the top bit: |height|, whose bits sort as it does; its sign; and the element."""
    keys = np.empty(len(bits), np.int64)
    for element in range(len(bits)):
        size, sign = np.int64(bits[element]) & _LOW_BITS, np.int64(bits[element]) >> 31
        keys[element] = size << 32 | sign << 31 | element
    return keys


@kernel
def _unpacked(keys: Integers) -> tuple[Integers, Integers, Integers]:
    count = len(keys)
    falling, levels = np.empty(count, np.uint32), np.empty(count, np.uint32)
    signs = np.empty(count, np.int8)
    for rank, key in enumerate(keys[::-1]):
        falling[rank], signs[rank], levels[rank] = key & _LOW_BITS, 1 - (key >> 30 & 2), key >> 32
    return falling, signs, levels


@kernel
def _merge_tree(
    falling: Integers, signs: Integers, starts: Integers, neighbours: Integers, sizes: Floats
) -> tuple[Integers, Floats]:
    """Lower the threshold past each element. Returns, by rank, the next to join its cluster
    (itself, if none does), and the cluster's extent until then.

    An element keeps the ``label`` of a peak, and ``cluster`` gives each peak's present cluster
    with its sign. So the usual case, of one cluster beside the element, takes no search.
    """
    count, peaks = len(sizes), 0
    successors, extents = np.arange(len(falling), dtype=np.uint32), sizes[falling]
    label, cluster = np.zeros(count, np.uint32), np.zeros(count + 1, np.int32)
    latest, ring = np.empty(count + 1, np.uint32), np.empty(count + 1, np.uint32)
    total, members = np.empty(count + 1), np.empty(count + 1, np.uint32)
    # Looked up beforehand, so that the loop waits less for memory.
    firsts, lasts = starts[falling], starts[1:][falling]
    for rank, element in enumerate(falling):
        sign, own, least = np.int64(signs[rank]), 0, np.uint64(count)
        for place in range(firsts[rank], lasts[rank]):
            beside = sign * cluster[label[neighbours[place]]]
            # Unsigned, so that the other sign and the unreached count as large, with no branch.
            own, least = max(own, beside), min(least, np.uint64(beside - 1))
        if own == 0:
            own = peaks = peaks + 1
            cluster[own], ring[own], members[own], total[own] = sign * own, own, 1, 0.0
        else:
            successors[latest[own]] = rank
        if np.int64(least) + 1 < own:
            for place in range(firsts[rank], lasts[rank]):
                other = sign * cluster[label[neighbours[place]]]
                if 0 < other != own:
                    successors[latest[other]] = rank
                    own = _unite(own, other, cluster, ring, members, total)
        total[own] += extents[rank]
        label[element], latest[own], extents[rank] = own, rank, total[own]
    return successors, extents


@inlined
def _unite(
    kept: int, lost: int, cluster: Integers, ring: Integers, members: Integers, total: Floats
) -> int:
    """Rename the cluster with fewer peaks. ``ring`` links the peaks of each cluster in a circle."""
    if members[lost] > members[kept]:
        kept, lost = lost, kept
    peak = np.int64(lost)
    for _ in range(members[lost]):
        cluster[peak], peak = cluster[kept], np.int64(ring[peak])
    ring[kept], ring[lost] = ring[lost], ring[kept]
    members[kept] += members[lost]
    total[kept] += total[lost]
    return kept


@kernel
def _integrate(levels: Floats, successors: Integers, extents: Floats, power: float) -> Floats:
    enhanced = np.zeros(len(levels))
    for rank in range(len(levels) - 1, -1, -1):
        below, extent = successors[rank], extents[rank]
        floor = 0.0 if below == rank else np.float64(levels[below])
        weight = extent if power == 1 else np.sqrt(extent) if power == 0.5 else extent**power
        enhanced[rank] = enhanced[below] + weight * (np.float64(levels[rank]) ** 3 - floor**3) / 3
    return enhanced
