"""Smooth a mesh without shrinking it."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from morphosphere.core.arrays import Floats, row_dot, unit
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import neighbours
from morphosphere.core.volume import Volume

_ROUNDS = 10
_STAIR_BLUR_STEPS, _LEVEL_BLUR_STEPS = 16, 6
_BISECTIONS = 7
# As a share of a voxel's edge.
_CONTACT_GAP = 0.8


def without_stairs(mesh: Mesh) -> Mesh:
    """Smooth the faces of voxels. Stair steps average out of the way back to them."""
    edge = float(np.quantile(mesh.edge_lengths(), 0.25))
    tree = KDTree(mesh.vertices, balanced_tree=False, compact_nodes=False)
    first, second = tree.query_pairs(1e-3 * edge, output_type="ndarray").T
    rounded = _averaging(mesh) @ mesh.vertices
    apart = unit(rounded[second] - rounded[first])

    def way_back(moved: Mesh) -> Floats:
        return row_dot(mesh.vertices - moved.vertices, moved.vertex_normals)

    def parted(moved: Mesh) -> Mesh:
        """Keep sheets that touched at an edge or a corner from passing through each other."""
        vertices = moved.vertices.copy()
        gaps = row_dot(vertices[second] - vertices[first], apart)
        pushes = np.maximum(_CONTACT_GAP * edge - gaps, 0)[:, None] * apart / 2
        np.add.at(vertices, second, pushes)
        np.subtract.at(vertices, first, pushes)
        return moved.with_vertices(vertices)

    return relaxed(mesh, way_back, _STAIR_BLUR_STEPS, parted)


def onto_zero_level(mesh: Mesh, field: Volume) -> Mesh:
    """Settle a mesh on the nearby zero level of a field that is negative inside."""
    coefficients, reach = ndimage.spline_filter(field.values), field.voxel_size.min() / 2

    def way_back(moved: Mesh) -> Floats:
        shifts = np.zeros(moved.n_vertices)
        for halvings in range(1, _BISECTIONS + 1):
            at = field.indices_of(moved.vertices + shifts[:, None] * moved.vertex_normals).T
            values = ndimage.map_coordinates(coefficients, at, mode="mirror", prefilter=False)
            shifts -= np.sign(values) * reach / 2**halvings
        return shifts

    return relaxed(mesh, way_back, _LEVEL_BLUR_STEPS)


def relaxed(
    mesh: Mesh,
    way_back: Callable[[Mesh], Floats],
    blur_steps: int,
    constrained: Callable[[Mesh], Mesh] = lambda mesh: mesh,
) -> Mesh:
    """Even out a mesh while it stays on a target, whose distance along the normals is ``way_back``.

    Each round moves the vertices towards their neighbours, which shrinks what is thin. It then
    moves them by the local mean of the way back, so that volume is kept in each place.
    """
    average = _averaging(mesh)
    for _ in range(_ROUNDS):
        mesh = mesh.with_vertices(average @ mesh.vertices)
        distances = way_back(mesh)
        for _ in range(blur_steps):
            distances = average @ distances
        mesh = constrained(_offset(mesh, distances[:, None]))
    return mesh


def with_volume(mesh: Mesh, volume: float) -> Mesh:
    """Move all vertices equally far along their normals, so as to enclose ``volume``."""
    guess = (volume - mesh.volume) / mesh.face_areas.sum()
    # The enclosed volume is a cubic in the distance.
    trials = guess + np.linspace(-0.01, 0.01, 4) * np.cbrt(volume)
    excess = Polynomial.fit(trials, [_offset(mesh, trial).volume - volume for trial in trials], 3)
    roots = excess.roots()
    return _offset(mesh, roots[np.abs(roots - guess).argmin()].real)


def _offset(mesh: Mesh, distance: Floats | float) -> Mesh:
    return mesh.with_vertices(mesh.vertices + distance * mesh.vertex_normals)


def _averaging(mesh: Mesh) -> sparse.csr_array:
    """The matrix that takes each vertex halfway to the mean of its neighbours."""
    starts, ends = neighbours(mesh)
    counts, own = np.diff(starts), np.arange(mesh.n_vertices)
    weights = np.insert(np.repeat(0.5 / np.maximum(counts, 1), counts), starts[1:], 0.5)
    entries = weights, np.insert(ends, starts[1:], own), starts + np.arange(len(starts))
    return sparse.csr_array(entries, shape=(len(own), len(own)))
