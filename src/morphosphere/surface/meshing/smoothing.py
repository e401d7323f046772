"""From the staircase boundary of a ball of voxels to a smooth mesh of the same volume."""

from scipy import sparse

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency
from morphosphere.surface.meshing.boundary import boundary_of
from morphosphere.surface.meshing.triangles import triangulated
from morphosphere.surface.meshing.voxels import Voxels

_ROUNDS = 10
_BLUR_STEPS = 10
_VOLUME_STEPS = 3


def smooth_boundary(ball: Voxels, volume: float) -> Mesh:
    """A smooth outward mesh along the boundary of a ball, which encloses ``volume`` mm^3.

    Each round moves the vertices towards their neighbours, which evens the triangles and shrinks
    what is thin. It then moves them along the normal by the local mean of the way back to the
    voxels. Stair steps average out of that mean and shrinkage does not, so volume is kept locally.
    """
    in_grid = triangulated(boundary_of(ball.mask))
    mesh = in_grid.with_vertices(ball.in_world(in_grid.vertices)).wound_outward()
    corners, average = mesh.vertices, _averaging(mesh)
    for _ in range(_ROUNDS):
        mesh = mesh.with_vertices(average @ mesh.vertices)
        way_back = row_dot(corners - mesh.vertices, mesh.vertex_normals)
        for _ in range(_BLUR_STEPS):
            way_back = average @ way_back
        mesh = _offset(mesh, way_back[:, None])
    for _ in range(_VOLUME_STEPS):
        mesh = _offset(mesh, (volume - mesh.volume) / mesh.face_areas.sum())
    return mesh


def _offset(mesh: Mesh, distance: Floats | float) -> Mesh:
    return mesh.with_vertices(mesh.vertices + distance * mesh.vertex_normals)


def _averaging(mesh: Mesh) -> sparse.csr_array:
    """The matrix that takes each vertex halfway to the mean of its neighbours."""
    links = adjacency(mesh).astype(float)
    means = sparse.diags_array(1 / links.sum(axis=1)) @ links
    return sparse.csr_array((means + sparse.eye_array(mesh.n_vertices)) / 2)
