"""Group a sphere's vertices in rhombi, whose four rings overlap as on a flat lattice."""

from functools import cache
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.kernels import kernel
from morphosphere.parcellation.rings import one_ring, points

# Where a ring's taps lie on the lattice. The first four are also the corners of a rhombus.
STEPS = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1)])
# The corners' rings fill a square of 4 x 4, but for two of its own corners.
PATCH = np.delete(np.arange(16), [3, 12])
_PLACES = np.searchsorted(PATCH, (1 + STEPS[:4, None] + STEPS) @ [4, 1])


class Rhombi(NamedTuple):
    """Each vertex is one of the ``corners`` (n, 4) once. ``patches`` (n, 14) hold their rings.

    Where the rings turn against the lattice, a rhombus lacks some corners, which are -1. Places
    of its patch that no corner reads repeat its first corner, so patches need no sign. Those
    with a single corner come last.
    """

    corners: Integers
    patches: Integers


@cache
def rhombi(level: int) -> Rhombi:
    """Starting at the coarser levels' vertices packs fine grids best, and a sweep coarse ones."""
    x, y, _ = points(level).T
    orders = np.arange(len(x)), np.argsort(np.arctan2(y, x).round(6), kind="stable")
    covers = (_cover(one_ring(level), order) for order in orders)
    corners, patches = min(covers, key=lambda cover: np.count_nonzero(cover[0][:, 0] >= 0))
    sizes, patches = (corners >= 0).sum(axis=1), np.where(patches < 0, corners[:, :1], patches)
    used = np.r_[np.flatnonzero(sizes > 1), np.flatnonzero(sizes == 1)]
    return Rhombi(corners[used], patches[used].astype(np.uint64))


@kernel
def _cover(rings: Integers, order: Integers) -> tuple[Integers, Integers]:
    """The rhombus that starts at each vertex, if any. Whole ones are placed first."""
    count, free = len(rings), np.ones(len(rings), np.bool_)
    corners, patches = np.full((count, 4), -1), np.full((count, len(PATCH)), -1)
    for least in range(4, 0, -1):
        for first in order:
            if not free[first]:
                continue
            own, patch, found = corners[first], patches[first], 0
            for corner in range(4):
                vertex = rings[first, corner]
                fits = free[vertex]
                for tap, place in enumerate(_PLACES[corner]):
                    fits &= patch[place] in (-1, rings[vertex, tap])
                if fits:
                    for tap, place in enumerate(_PLACES[corner]):
                        patch[place] = rings[vertex, tap]
                    own[corner], free[vertex], found = vertex, False, found + 1
            if found < least:
                for vertex in own:
                    free[vertex] |= vertex >= 0
                own[:], patch[:] = -1, -1
    return corners, patches
