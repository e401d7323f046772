"""Carry a volume's cortical labels onto the surface that they were drawn around."""

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Integers
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency, patches
from morphosphere.core.volume import Volume

_DEPTHS = (0.1, 0.3, 0.5, 0.7, 0.9)
_USUAL_THICKNESS_MM = 2.0


def ribbon_labels(image: Volume, white: Mesh, pial: Mesh | None = None) -> Integers:
    """The nearest voxel's label (depths, n) at five depths from white to pial; 0 outside."""
    outer = pial.vertices if pial else white.vertices + _USUAL_THICKNESS_MM * white.vertex_normals
    start, end = (image.indices_of(points).T.copy() for points in (white.vertices, outer))
    found = np.zeros((len(_DEPTHS), white.n_vertices), np.int64)
    for row, depth in zip(found, _DEPTHS, strict=True):
        voxels = np.rint(start + depth * (end - start)).astype(int)
        inside = ((voxels >= 0) & (voxels < np.array(image.grid)[:, None])).all(axis=0)
        row[inside] = image.labels[tuple(voxels.compress(inside, axis=1))]
    return found


def voted_labels(mesh: Mesh, votes: Integers) -> Integers:
    """Each vertex's region by the votes (depths, n) at it and its neighbours; 0 is no vote.

    The largest patch in which most votes are missing is the medial wall, and gets 0 with the
    islands in it. Other gaps, where the cortex is thinner than a voxel, take the labels around.
    """
    links = adjacency(mesh).astype(np.float32) + sparse.eye_array(mesh.n_vertices, dtype=np.float32)
    tally = np.zeros((mesh.n_vertices, votes.max() + 1), np.float32)
    for row in votes:
        tally[np.arange(mesh.n_vertices), row] += 1
    tally = links @ tally
    wall = patches(mesh, 2 * tally[:, 0] > tally.sum(axis=1)) == 0
    cortex = patches(mesh, ~wall) == 0
    tally[:, 0] = 0
    gaps = np.flatnonzero(cortex & ~tally.any(axis=1))
    while len(gaps):
        tally[gaps] = links[gaps] @ tally / 7  # About as many as vote, so that it stays finite.
        gaps = gaps[~tally[gaps].any(axis=1)]
    return np.where(cortex, tally.argmax(axis=1), 0)
