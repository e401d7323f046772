"""Spread over a mesh from one vertex, ring by ring, inside a kernel."""

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.kernels import inlined

_USUAL_NEIGHBOURS = 7


@inlined
def next_ring(
    ring: Integers,
    count: int,
    offsets: Integers,
    neighbours: Integers,
    marks: Integers,
    mark: int,
    following: Integers,
) -> int:
    """Mark, list and count the unmarked neighbours of the first vertices of ``ring``.

    ``following`` needs room for one more than it gets. Neither a vertex's number of neighbours nor
    whether one is new can be predicted, so branches on them would be the main cost.
    """
    found = 0
    for place in range(count):
        first, stop = offsets[ring[place]], offsets[ring[place] + np.uint32(1)]
        for step in range(max(stop - first, _USUAL_NEIGHBOURS) if stop > first else 0):
            vertex = np.uint32(neighbours[np.uint32(min(first + step, stop - 1))])
            following[np.uint32(found)] = vertex
            found += marks[vertex] != mark
            marks[vertex] = mark
    return found
