"""Spread over a mesh from one vertex, ring by ring, inside a kernel."""

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.connectivity import Links
from morphosphere.core.kernels import inlined
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import neighbours

RUN = 7


def padded_neighbours(mesh: Mesh) -> Links:
    """As ``next_ring`` needs them."""
    return in_runs(neighbours(mesh))[0]


def in_runs(links: Links) -> tuple[Links, Integers]:
    """Each vertex's links, and then itself until its last run is full; and where the links went."""
    starts, ends = links
    counts = np.diff(starts)
    lengths = -(-counts // RUN) * RUN
    wider = np.append(0, np.cumsum(lengths))
    padded = np.repeat(np.arange(len(counts), dtype=np.uint32), lengths)
    padded[places := np.repeat((wider - starts)[:-1], counts) + np.arange(len(ends))] = ends
    return Links(wider.astype(np.uint32), padded), places


@inlined
def next_ring(
    ring: Integers, count: int, links: Links, marks: Integers, mark: int, following: Integers
) -> int:
    """Mark, list and count the unmarked neighbours of the first vertices of ``ring``.

    ``following`` needs room for one more than it gets. Neither a vertex's number of neighbours nor
    whether one is new can be predicted, so branches on them would be the main cost.
    """
    starts, ends = links
    found = np.uint64(0)
    for place in range(count):
        first, stop = np.uint64(starts[ring[place]]), starts[ring[place] + np.uint32(1)]
        while first < stop:
            # All are read before any is written, or each read would wait for the last write.
            fresh = 0
            for step in range(RUN):
                fresh |= int(marks[ends[first + np.uint64(step)]] != mark) << step
            for step in range(RUN):
                vertex = ends[first + np.uint64(step)]
                following[found], marks[vertex] = vertex, mark
                found += np.uint64(fresh >> step & 1)
            first += np.uint64(RUN)
    return int(np.int64(found))
