"""Spread over a mesh from one vertex, ring by ring, inside a kernel."""

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.connectivity import Links
from morphosphere.core.kernels import inlined
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import neighbours

_RUN = 7


def padded_neighbours(mesh: Mesh) -> Links:
    """Each vertex's neighbours, and then itself as often as fills the last run of ``next_ring``."""
    starts, ends = neighbours(mesh)
    counts = np.diff(starts)
    lengths = -(-counts // _RUN) * _RUN
    wider = np.append(0, np.cumsum(lengths))
    padded = np.repeat(np.arange(mesh.n_vertices, dtype=np.uint32), lengths)
    padded[np.repeat((wider - starts)[:-1], counts) + np.arange(len(ends))] = ends
    return Links(wider.astype(np.uint32), padded)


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
            for step in range(_RUN):
                fresh |= int(marks[ends[first + np.uint64(step)]] != mark) << step
            for step in range(_RUN):
                vertex = ends[first + np.uint64(step)]
                following[found], marks[vertex] = vertex, mark
                found += np.uint64(fresh >> step & 1)
            first += np.uint64(_RUN)
    return int(np.int64(found))
