"""Register a surface to a template by its folding pattern."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.surface.mapping.descent import Descent
from morphosphere.surface.registration.grid import coarsened, grid, locator, standardised
from morphosphere.surface.registration.pattern import LEVEL, folding_pattern
from morphosphere.surface.registration.rotation import best_rotation, rotated
from morphosphere.surface.registration.template import Template
from morphosphere.surface.registration.untangle import untangled
from morphosphere.surface.registration.warp import TOLERANCE, warp

STIFFNESS = 1.0
LEAST_SCORE = 0.75
LEAST_RIGID_SCORE = 0.35


@dataclass(frozen=True, eq=False)
class Registration:
    """A unit sphere in template space, and how well its pattern matches.

    ``rotation`` (3, 3) takes a point x of the given sphere to ``rotation @ x`` before the warp.
    ``score`` and ``rigid_score`` are the correlations of sulcal depth with the template's, at the
    end and after the rotation. ``depth`` (n,) is the subject's, in mm. ``residual`` is the share
    of the energy that each of the last steps removed.
    """

    sphere: Mesh
    rotation: Floats
    score: float
    rigid_score: float
    failed: bool
    depth: Floats
    converged: bool
    residual: float
    iterations: int


def register(
    surface: Mesh,
    sphere: Mesh,
    template: Template,
    *,
    rigid_only: bool = False,
    stiffness: float = STIFFNESS,
) -> Registration:
    """Move a surface's spherical map so that its sulci lie on the template's.

    A search over all rotations is followed, unless ``rigid_only``, by a warp without folds; a
    larger ``stiffness`` makes it smoother. Folds in the given sphere are smoothed away first.
    """
    if not 0 < stiffness < np.inf:
        raise InputError(f"stiffness must be a positive number, not {stiffness}.")
    pattern = folding_pattern(surface, sphere)
    fixed, precisions = _target(template)
    rotation = best_rotation(pattern.maps[:, 0], fixed[:, 0])
    turned = rotated(grid(LEVEL).vertices, rotation)
    if rigid_only:
        result, points = Descent(turned, 0.0, 0), rotated(pattern.sphere.vertices, rotation)
    else:
        result = warp(pattern.maps, fixed, precisions, rotation, stiffness)
        points = locator(LEVEL).interpolation(pattern.sphere.vertices) @ result.points
    score, rigid_score = (depth_score(pattern.maps, fixed, at) for at in (result.points, turned))
    return Registration(
        sphere=untangled(pattern.sphere.with_vertices(unit(points))),
        rotation=rotation,
        score=score,
        rigid_score=rigid_score,
        failed=score < (LEAST_RIGID_SCORE if rigid_only else LEAST_SCORE),
        depth=pattern.depth,
        converged=result.rate < TOLERANCE,
        residual=result.rate,
        iterations=result.steps,
    )


def depth_score(moving: Floats, fixed: Floats, points: Floats) -> float:
    """The correlation of the first columns of two maps, with the grid moved to ``points``."""
    seen = locator(LEVEL).interpolation(points) @ fixed[:, :1]
    return float((standardised(moving[:, :1]) * standardised(seen)).mean())


def _target(template: Template) -> tuple[Floats, Floats]:
    """The template's means and relative precisions on the grid, each (10242, 2)."""
    means = _on_grid(template.sphere, np.column_stack([template.depth, template.curvature]))
    return means, np.ones_like(means)


def _on_grid(sphere: Mesh, values: Floats) -> Floats:
    level = LEVEL + (sphere.n_vertices > 2 * grid(LEVEL).n_vertices)
    return coarsened(SphereLocator(sphere).interpolation(grid(level).vertices) @ values, LEVEL)
