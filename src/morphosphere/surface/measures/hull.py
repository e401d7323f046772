"""The outer hull that a ball leaves as it rolls over a surface, and the depth below it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh, part_of
from morphosphere.core.topology import adjacency, closed_surface, patches
from morphosphere.surface.measures.distances import grid_distances, nearest_distances

BALL_MM = 15.0
# Lengths below are in cells of a grid on which the ball has this radius.
_RADIUS = 5.0
# Distances matter only in the cells that the radius passes through.
_REACH = _RADIUS + 1.1
_MOST_CELLS = 60_000_000
# As much as FreeSurfer's 30 sweeps on a grid of 1 mm.
_SWEEPS = 13
_SEARCHED_TOGETHER = 3.0


@dataclass(frozen=True, eq=False)
class OuterHull:
    """The smoothed hull, each vertex's depth (n,) in mm, and the diameter of the ball in mm."""

    surface: Mesh
    depth: Floats
    ball: float


def outer_hull(surface: Mesh, ball: float = BALL_MM) -> OuterHull:
    """Close the sulci of a closed surface with a ball of this diameter, as Schaer et al. (2008) do.

    The hull bounds what the ball cannot reach from outside. Depth is the straight distance to
    it, before it is smoothed. The ball is at most half as wide as the surface.
    """
    if not 0 < ball < np.inf:
        raise InputError(f"the ball's diameter must be a positive number of mm, not {ball}.")
    surface = closed_surface(surface, allow_handles=True)
    extents = np.ptp(surface.vertices, axis=0)
    ball = float(min(ball, extents.min() / 2))
    cell, margin = ball / (2 * _RADIUS), np.ceil(_REACH) + 1
    if np.prod(extents + 2 * margin * cell) >= _MOST_CELLS * cell**3:
        size = " x ".join(f"{extent:.3g}" for extent in extents)
        raise InputError(
            f"a surface of {size} mm is too large for a ball of {ball:.3g} mm. Give a larger ball, "
            "or a surface in mm."
        )
    origin = surface.vertices.min(axis=0) - margin * cell
    shape = tuple(np.ceil(extents / cell + 2 * margin + 1).astype(int))
    scaled = surface.with_vertices((surface.vertices - origin) / cell)

    to_surface = grid_distances(_dense_points(scaled), shape, _REACH)
    pieces, _ = ndimage.label(to_surface > _RADIUS)
    outside = pieces == pieces[0, 0, 0]
    # A hollow that holds the ball, but has no way in for it, is part of the inside.
    centres = _contour(np.where(outside, to_surface, np.minimum(to_surface, _RADIUS - 1e-3)))
    hull = _contour(np.where(outside, 0, grid_distances(centres.vertices, shape, _REACH)))
    hull = part_of(hull, patches(hull, np.ones(hull.n_vertices, bool)) == 0)
    depth = nearest_distances(centres.vertices, scaled.vertices, _SEARCHED_TOGETHER) - _RADIUS
    hull = hull.with_vertices(origin + cell * _smoothed(hull))
    return OuterHull(hull.wound_outward(), cell * np.maximum(depth, 0), ball)


def _dense_points(mesh: Mesh) -> Floats:
    """The vertices, and points on large faces, so that the ball cannot sink between them."""
    longest = np.maximum.reduce(tuple(mesh.edge_lengths().T))
    cuts, points = np.ceil(longest / 1.5).astype(int), [mesh.vertices]
    for count in np.unique(cuts[cuts > 1]):
        steps = [(i, j, count - i - j) for i in range(count) for j in range(count - i + 1)]
        inner = np.array([step for step in steps if max(step) < count]) / count
        points.append((inner @ mesh.vertices[mesh.faces[cuts == count]]).reshape(-1, 3))
    return np.vstack(points)


def _contour(distances: Floats) -> Mesh:
    vertices, faces, *_ = marching_cubes(distances, _RADIUS)
    return Mesh(vertices, faces)


def _smoothed(mesh: Mesh) -> Floats:
    """Average with neighbours, then give back the smooth part of the change, so nothing shrinks."""
    links = adjacency(mesh).astype(float)
    counts = 1 + links.sum(axis=1)[:, None]

    def blurred(values: Floats) -> Floats:
        for _ in range(_SWEEPS):
            values = (values + links @ values) / counts
        return values

    once = blurred(mesh.vertices)
    return once + blurred(mesh.vertices - once)
