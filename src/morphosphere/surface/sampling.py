"""Carry a volume's cortical labels onto the surface that they were drawn around."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.connectivity import Links
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import neighbours, patches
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
    links, tally = neighbours(mesh), np.zeros((mesh.n_vertices, votes.max() + 1), np.float32)
    _count_votes(links, np.array(votes.T, np.int32, order="C"), tally)
    wall = patches(mesh, 2 * tally[:, 0] > len(votes) * (np.diff(links.starts) + 1)) == 0
    cortex = patches(mesh, ~wall) == 0
    tally[:, 0] = 0
    gaps = np.flatnonzero(cortex & ~tally.any(axis=1))
    _fill_gaps(links, gaps, tally, np.empty_like(tally[gaps]))
    return np.where(cortex, tally.argmax(axis=1), 0)


@kernel
def _count_votes(links: Links, votes: Integers, tally: Floats) -> None:
    """``votes`` are (n, depths)."""
    for vertex in range(len(votes)):
        for link in range(links.starts[vertex] - 1, links.starts[vertex + 1]):
            voter = links.ends[link] if link >= links.starts[vertex] else vertex
            for depth in range(votes.shape[1]):
                tally[vertex, votes[voter, depth]] += 1


@kernel
def _fill_gaps(links: Links, gaps: Integers, tally: Floats, sums: Floats) -> None:
    """Ring by ring, a gap takes the votes of its neighbours."""
    count, before = len(gaps), 0
    while count != before:
        sums[:count] = 0
        for place in range(count):
            for link in range(links.starts[gaps[place]], links.starts[gaps[place] + 1]):
                for region in range(tally.shape[1]):
                    sums[place, region] += tally[links.ends[link], region]
        count, before = 0, count
        for place in range(before):
            is_empty = True
            for region in range(tally.shape[1]):
                # About as many as vote, so that it stays finite.
                tally[gaps[place], region] = share = sums[place, region] / np.float32(7)
                is_empty &= share == 0
            gaps[count] = gaps[place]
            count += is_empty
