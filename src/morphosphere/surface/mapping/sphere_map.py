"""Map a closed surface onto the sphere, from a tetrahedron up."""

import math
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, Integers, nearest_rotations, unit
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.kernels import kernel
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import closed_surface
from morphosphere.core.vectors import cross, dot, minus, row
from morphosphere.surface.distortion import stored_folds
from morphosphere.surface.mapping.coarsening import TETRAHEDRON, MeshLevel, Simplified, simplified
from morphosphere.surface.mapping.descent import Descent, descend
from morphosphere.surface.mapping.multilevel import Coarser, Multilevel, stacked
from morphosphere.surface.mapping.relaxation import compliances, relax
from morphosphere.surface.mapping.splitting import split
from morphosphere.surface.mapping.strain import Rest, rest_shapes, strain

AREA_WEIGHT = 6.0
TOLERANCE = 1e-4
# Slivers would throttle every step. The shapes of simplified faces are only a guess anyway.
_ROUNDING = 0.03
_COARSE_ROUNDING = 0.1
# The whole mesh is optimised each time that its vertices have multiplied by this.
_STAGE_GROWTH = 3
_SWEEPS = 2
_STEPS_PER_CYCLE = 15
_MOST_CYCLES = 20


@dataclass(frozen=True, eq=False)
class SphereMap:
    """A unit sphere with the surface's vertex order, and how its finest level ended.

    ``residual`` is the share of the energy that each of the last steps removed.
    """

    sphere: Mesh
    converged: bool
    residual: float
    iterations: int


def sphere_map(surface: Mesh, *, area_weight: float = AREA_WEIGHT) -> SphereMap:
    """A one-to-one, nearly isometric map of a closed surface of genus 0.

    The surface is collapsed to a tetrahedron, which is put on the sphere. Its vertices then come
    back, each where it folds nothing, while the strain energy of ``mapping.strain`` is lowered.
    A larger ``area_weight`` keeps areas better and angles worse. The sphere is turned to lie as
    the surface lies, and its faces are the surface's, wound outward.
    """
    if not 0 < area_weight < np.inf:
        raise InputError(f"area_weight must be a positive number, not {area_weight}.")
    surface = closed_surface(surface)
    if surface.n_vertices < TETRAHEDRON:
        raise InputError(f"a surface needs 4 vertices or more, not {surface.n_vertices}.")
    levels = simplified(surface, TETRAHEDRON)
    result = _coarse_to_fine(levels, area_weight)
    sphere = surface.with_vertices(_turned_like(surface, result.points.take(levels.numbers, 0)))
    require_one_to_one(sphere)
    return SphereMap(sphere, result.rate < TOLERANCE, result.rate, result.steps)


def require_one_to_one(sphere: Mesh) -> None:
    """Check that a unit sphere has no fold as stored, and that its faces cover it just once."""
    covers = _solid_angle(sphere.vertices, sphere.faces) / (4 * np.pi)
    if (folds := stored_folds(sphere).sum()) or round(covers) != 1:
        raise ConvergenceError(
            f"the map is not one-to-one: in single precision it folds {folds} of "
            f"{len(sphere.faces)} triangles and covers the sphere {covers:.0f} times. "
            "Remove long spikes from the surface, or remesh it with more even triangles."
        )


@kernel
def _solid_angle(points: Floats, faces: Integers) -> float:
    total = 0.0
    for face in range(len(faces)):
        a, b = row(points, faces[face, 0]), row(points, faces[face, 1])
        c = row(points, faces[face, 2])
        volume = dot(a, cross(minus(b, a), minus(c, a)))
        total += 2 * math.atan2(volume, 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return total


def _coarse_to_fine(levels: Simplified, bulk: float) -> Descent:
    finest, _, base, passes = levels

    def rest_of(level: MeshLevel) -> Rest:
        rounding = _ROUNDING if level is finest else _COARSE_ROUNDING
        return rest_shapes(level.mesh, 8 * np.pi * level.shares, bulk, rounding)

    result, stiffness = _optimise(base, rest_of(base), _tetrahedron(base.mesh), None)
    points, stage = result.points, base.mesh.with_vertices(result.points)
    for collapses in reversed(passes):
        level, rest = collapses.fine, rest_of(collapses.fine)
        points = split(collapses, points, rest)
        for _ in range(_SWEEPS):
            relax(points, level.mesh.faces.ravel(), level.opposite, rest)
        count = len(points)
        if (
            level is finest
            or _STAGE_GROWTH * stage.n_vertices <= count <= finest.mesh.n_vertices / 2
        ):
            coarser = Coarser(stiffness, *SphereLocator(stage).locate(points))
            result, stiffness = _optimise(level, rest, points, coarser)
            points, stage = result.points, level.mesh.with_vertices(result.points)
    return result


def _tetrahedron(mesh: Mesh) -> Floats:
    corners = unit(np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]))
    return corners if mesh.with_vertices(corners).volume > 0 else -corners


def _optimise(
    level: MeshLevel, rest: Rest, points: Floats, coarser: Coarser | None
) -> tuple[Descent, Multilevel]:
    """Alternate local relaxation, which frees squeezed faces, with steps of the whole mesh."""
    faces, steps, caution = level.mesh.faces, 0, float(rest.volumes.mean())
    connectivity = (faces.ravel(), level.opposite, rest)
    for _ in range(_MOST_CYCLES):
        relax(points, *connectivity)
        stiffness = stacked(compliances(points, *connectivity, caution), coarser)
        points, rate, taken = descend(
            lambda trial: strain(trial, faces, rest), points, stiffness, _STEPS_PER_CYCLE
        )
        steps += taken
        if rate < TOLERANCE:
            break
    return Descent(points, rate, steps), stiffness


def _turned_like(surface: Mesh, points: Floats) -> Floats:
    """Rotate to the least area-weighted squared distance from the centred surface."""
    areas = surface.vertex_areas
    centred = surface.vertices - np.average(surface.vertices, axis=0, weights=areas)
    rotation = nearest_rotations(np.einsum("n,ni,nj->ij", areas, points, centred))
    return unit(np.einsum("ni,ij->nj", points, rotation))
