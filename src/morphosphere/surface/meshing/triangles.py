"""Cut the faces of voxels into triangles."""

import numpy as np

from morphosphere.core.arrays import Booleans, Integers, row_norm
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.boundary import Boundary, boundary_of

# The half-edge of a quad's two triangles that each of its sides becomes.
_HALFEDGE_OF_SIDE = np.array([0, 1, 4, 5])


def voxel_faces(voxels: Volume) -> Mesh:
    """The boundary of a mask with an empty margin, as an outward manifold mesh in mm."""
    boundary = boundary_of(voxels.values)
    quads, turned = boundary.quads, _second_diagonal_is_shorter(boundary)
    faces = np.where(turned[:, None], np.roll(quads, -1, axis=1), quads)[:, [0, 1, 2, 0, 2, 3]]
    mesh = Mesh(voxels.points_at(boundary.corners), faces.reshape(-1, 3))
    sides = _doubled_sides(boundary)
    halfedges = 6 * (sides // 4) + _HALFEDGE_OF_SIDE[(sides - turned[sides // 4]) % 4]
    return _split(mesh, halfedges).wound_outward()


def _second_diagonal_is_shorter(boundary: Boundary) -> Booleans:
    """As they will be once smoothed: on a slope, squares turn into rhombi."""
    quads, rounded = boundary.quads, boundary.corners
    uses = np.bincount(quads.ravel())
    for _ in range(2):
        centres = rounded.take(quads.T, 0).mean(axis=0)
        sums = [np.bincount(quads.ravel(), np.repeat(column, 4)) for column in centres.T]
        rounded = np.column_stack(sums) / uses[:, None]
    corners = rounded.take(quads.T, 0)
    first, second = row_norm(corners[:2] - corners[2:])
    return np.asarray(second < first - 1e-9)


def _doubled_sides(boundary: Boundary) -> Integers:
    """The two sides (2, k) of each edge that joins the same vertices as another edge.

    Such a pair is the mouth of a pocket that opens only between two diagonal voxels.
    """
    tails = boundary.quads.ravel().astype(np.int64)
    heads = tails[boundary.opposite]
    rising = np.flatnonzero(tails < heads)
    firsts = np.unique(tails[rising] * len(tails) + heads[rising], return_index=True)[1]
    doubled = np.delete(rising, firsts)
    return np.array([doubled, boundary.opposite[doubled]])


def _split(mesh: Mesh, halfedges: Integers) -> Mesh:
    """Put a vertex in the middle of edges, given as half-edges (2, k) that share no face."""
    face, corner = np.divmod(halfedges, 3)
    tail, head, apex = (mesh.faces[face, (corner + k) % 3] for k in range(3))
    middle = np.broadcast_to(mesh.n_vertices + np.arange(face.shape[1]), face.shape)
    halves = np.stack([tail, middle, apex, middle, head, apex], axis=-1).reshape(-1, 3)
    return Mesh(
        np.vstack([mesh.vertices, mesh.vertices[tail].mean(axis=0)]),
        np.vstack([np.delete(mesh.faces, face.ravel(), axis=0), halves]),
    )
