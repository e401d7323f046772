"""The faces between a mask and its background, joined into closed sheets."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from morphosphere.core.arrays import Booleans, Floats, Integers, row_norm
from morphosphere.core.remembering import remembered
from morphosphere.core.volume import Volume

_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_CANDIDATE_FACES = 6


@dataclass(frozen=True, eq=False)
class Boundary:
    """Corners (n, 3) in voxel indices, and quads (m, 4) wound outward in those indices.

    Side ``4 * q + k`` runs from corner k of quad q to the next; ``opposite`` (4m,) pairs the sides.
    """

    corners: Floats
    quads: Integers
    opposite: Integers

    @property
    def euler_number(self) -> int:
        """V - E + F: 2 for each sheet, less 2 for each handle."""
        return len(self.corners) - len(self.quads)


def boundary_of(mask: Booleans) -> Boundary:
    """The boundary of a mask with an empty margin.

    Voxels that touch only at an edge or a corner get vertices of their own there, so that every
    sheet is a manifold, with the topology that ``simple_points`` keeps.
    """
    return _boundary(np.asarray(mask, bool).tobytes(), mask.shape)


@remembered(1)
def _boundary(voxels: bytes, shape: tuple[int, ...]) -> Boundary:
    """A mask that needs no repair is first checked by its boundary, and then meshed by it."""
    mask = np.frombuffer(voxels, bool).reshape(shape)
    owners, lattice = _faces(mask)
    points = np.asarray(np.ravel_multi_index(tuple(lattice.reshape(-1, 3).T), mask.shape))
    sides = np.arange(len(points))
    following = sides - sides % 4 + (sides + 1) % 4
    ends = np.minimum(points, points[following]), np.maximum(points, points[following])
    # Where four faces meet in an edge, sorting by voxel pairs the two that share one.
    pairs = np.lexsort((np.repeat(owners, 4), ends[0] * mask.size + ends[1])).reshape(-1, 2)
    opposite = np.empty_like(sides)
    opposite[pairs] = pairs[:, ::-1]
    turns = sparse.csr_array((np.ones(len(sides), bool), (sides, following[opposite])))
    count, fans = connected_components(turns, directed=False)
    corners = np.empty((count, 3))
    corners[fans] = lattice.reshape(-1, 3) - 0.5
    return Boundary(corners, fans.reshape(-1, 4), opposite)


def distance_to_boundary(points: Floats, voxels: Volume) -> Floats:
    """How far each point lies from the nearest face of a mask with an empty margin, in mm."""
    lattice = _faces(voxels.values)[1]
    low, high = lattice[:, 0] - 0.5, lattice[:, 2] - 0.5
    near = KDTree(voxels.points_at((low + high) / 2)).query(points, _CANDIDATE_FACES)[1]
    feet = np.clip(voxels.indices_of(points)[:, None], low.take(near, 0), high.take(near, 0))
    return np.asarray(row_norm(voxels.points_at(feet) - points[:, None]).min(axis=1))


def _faces(mask: Booleans) -> tuple[Integers, Integers]:
    """Each face's voxel, as a flat index (m,), and its corners' indices plus a half (m, 4, 3)."""
    owners, lattice = [], []
    for axis in range(3):
        for is_upper in (False, True):
            exposed = np.flatnonzero(mask & ~np.roll(mask, -1 if is_upper else 1, axis))
            square = np.full((4, 3), int(is_upper))
            square[:, [(axis + 1) % 3, (axis + 2) % 3]] = _SQUARE if is_upper else _SQUARE[:, ::-1]
            owners.append(exposed)
            lattice.append(np.column_stack(np.unravel_index(exposed, mask.shape))[:, None] + square)
    return np.concatenate(owners), np.concatenate(lattice)
