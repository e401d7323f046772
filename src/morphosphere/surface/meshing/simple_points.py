"""Change voxels without changing topology.

Object voxels are joined through faces, and background voxels through faces and edges. A voxel is
simple if flipping it alters no piece, cavity or handle, which shows in its 26 neighbours (the
topological numbers of Bertrand, 1994). Those are held as bits: (i, j, k) is bit 9i + 3j + k.
"""

import heapq

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.kernels import inlined, kernel

_OFFSETS = np.indices((3, 3, 3)).reshape(3, -1).T - 1


def _bits(chosen: Booleans) -> int:
    return sum(1 << int(bit) for bit in np.flatnonzero(chosen))


_CENTRE = 1 << 13
_AROUND = (1 << 27) - 1 - _CENTRE
_NOT_FIRST = tuple(_bits(along > -1) for along in _OFFSETS.T)
_NOT_LAST = tuple(_bits(along < 1) for along in _OFFSETS.T)


class Flipper:
    """Flips simple voxels of one grid, those of the highest priority first.

    Voxels go by their flat index. The outermost layer of the grid must never need flipping.
    """

    def __init__(self, priority: Floats) -> None:
        _, rows, columns = priority.shape
        self._steps = _OFFSETS @ np.array([rows * columns, columns, 1])
        self._order = np.argsort(-priority.ravel(), kind="stable")
        self._ranks = np.empty_like(self._order)
        self._ranks[self._order] = np.arange(priority.size)
        self._queued = np.zeros(priority.size, bool)

    def towards(self, state: Booleans, wanted: Booleans, seeds: Integers | None = None) -> Integers:
        """Bring ``state`` as near to ``wanted`` as its topology allows, and list the flips.

        It changes in place, spreading from the seeds if there are any.
        """
        state, wanted = state.reshape(-1), wanted.reshape(-1)
        starts = np.flatnonzero(state != wanted) if seeds is None else seeds
        queue = np.sort(self._ranks[starts])
        return _flip(state, wanted, queue, self._order, self._ranks, self._steps, self._queued)


@inlined
def _widened(bits: int, axis: int, shift: int) -> int:
    return bits | (bits & _NOT_LAST[axis]) << shift | (bits & _NOT_FIRST[axis]) >> shift


@inlined
def _grown(bits: int, through_edges: bool) -> int:
    along_i, along_j = _widened(bits, 0, 9), _widened(bits, 1, 3)
    if through_edges:
        return _widened(along_i, 1, 3) | _widened(along_i | along_j, 2, 1)
    return along_i | along_j | _widened(bits, 2, 1)


@inlined
def _meets_one_piece(bits: int, through_edges: bool) -> bool:
    near = _CENTRE
    for _ in range(2 if through_edges else 3):
        near = _grown(near, through_edges) & bits
    piece, before = near & -near, 0
    while piece != before:
        piece, before = _grown(piece, through_edges) & near, piece
    return near != 0 and piece == near


@kernel
def _flip(
    state: Booleans,
    wanted: Booleans,
    first_ranks: Integers,
    order: Integers,
    ranks: Integers,
    steps: Integers,
    queued: Booleans,
) -> Integers:
    """``first_ranks`` is sorted, and so a heap. ``queued`` is scratch, and is left all False."""
    heap = list(first_ranks)
    flipped = heap[:0]
    for rank in first_ranks:
        queued[order[rank]] = True
    while heap:
        voxel = order[heapq.heappop(heap)]
        queued[voxel] = False
        if state[voxel] == wanted[voxel]:
            continue
        bits = 0
        for bit in range(27):
            bits |= int(state[voxel + steps[bit]]) << bit
        if _meets_one_piece(bits & _AROUND, False) and _meets_one_piece(~bits & _AROUND, True):
            state[voxel] = wanted[voxel]
            flipped.append(voxel)
            for step in steps:
                neighbour = voxel + step
                if state[neighbour] != wanted[neighbour] and not queued[neighbour]:
                    queued[neighbour] = True
                    heapq.heappush(heap, ranks[neighbour])
    return np.array(flipped)
