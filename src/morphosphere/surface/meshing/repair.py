"""Make a mask a topological ball, changing few voxels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Integers
from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.boundary import boundary_of
from morphosphere.surface.meshing.simple_points import Flipper
from morphosphere.surface.meshing.voxels import signed_depth

# One layer for the background to be thinned from, and one that is never flipped.
MARGIN = 2
_TOUCHING = np.ones((3, 3, 3), bool)
_MOST_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Repair:
    """The ball, on the grid of the mask, and the defects that the mask had."""

    ball: Volume
    handles: int
    cavities: int
    islands: int


def repair_topology(voxels: Volume) -> Repair:
    """Repair a mask that has an empty margin of ``MARGIN`` voxels.

    Cavities are filled, and islands further than a voxel from the main piece are dropped. Each
    handle is cut or filled, and each near island dropped or joined, whichever changes less.
    """
    outside, spaces = ndimage.label(~voxels.values)
    solid = outside != outside[0, 0, 0]
    pieces = ndimage.label(solid)[1]
    handles = pieces - boundary_of(solid).euler_number // 2
    if pieces > 1:
        solid = _without_far_islands(solid)
    if pieces > 1 or handles:
        solid = _nearest_ball(voxels.with_values(solid))
    return Repair(voxels.with_values(solid), handles, spaces - 1, pieces - 1)


def _without_far_islands(mask: Booleans) -> Booleans:
    groups = ndimage.label(ndimage.maximum_filter(mask, 2), _TOUCHING)[0]
    return np.asarray(mask & (groups == np.bincount(groups[mask]).argmax()))


def _nearest_ball(voxels: Volume) -> Booleans:
    """Grow a ball inside the mask and shrink another onto it, then trade cuts for fills.

    Thick parts come first, so the inner ball stops at the thinnest place of each handle, and the
    outer one at the narrowest place of each tunnel. Only simple voxels are ever flipped.
    """
    mask = voxels.values
    # The blur ranks voxels of equal depth by how much of their own kind surrounds them.
    blurred = ndimage.gaussian_filter(mask - 0.5, 1.0)
    depth = signed_depth(voxels) + blurred
    flipper = Flipper(np.abs(depth))
    pieces = ndimage.label(mask)[0]
    main = pieces == np.bincount(pieces[mask]).argmax()
    inner = np.zeros_like(mask)
    inner.flat[np.where(main, depth, 0).argmax()] = True
    outer = np.pad(np.ones(np.subtract(mask.shape, 2), bool), 1)
    for ball in (inner, outer):
        flipper.towards(ball, mask)
    edits = sorted(_patches(mask & ~inner) + _patches(outer & ~mask), key=len)
    for ball in (inner, outer):
        _trade(ball, mask, edits, flipper)
    return min(inner, outer, key=lambda ball: np.count_nonzero(ball != mask))


def _patches(mask: Booleans) -> list[Integers]:
    """The flat indices of each connected patch."""
    numbers = ndimage.label(mask, _TOUCHING)[0].ravel()
    return [where for (where,) in ndimage.value_indices(numbers, ignore_value=0).values()]


def _trade(ball: Booleans, mask: Booleans, edits: list[Integers], flipper: Flipper) -> None:
    """Try each edit, and keep it if it lets more voxels go back to the mask than it takes."""
    state, original, wanted = ball.reshape(-1), mask.reshape(-1), mask.flatten()
    for _ in range(_MOST_ROUNDS):
        improved = False
        for edit in edits:
            wanted[edit] = ~original[edit]
            there = flipper.towards(state, wanted, edit)
            wanted[edit] = original[edit]
            changed = np.setxor1d(there, flipper.towards(state, wanted, edit))
            if 2 * np.count_nonzero(state[changed] == original[changed]) > len(changed):
                improved = True
            else:
                state[changed] = ~state[changed]
        if not improved:
            return
