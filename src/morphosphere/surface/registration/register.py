"""Register a surface to a template by its folding pattern."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.surface.mapping.descent import Descent
from morphosphere.surface.registration.form import form_of
from morphosphere.surface.registration.grid import LEVEL, carried, depth_score, grid
from morphosphere.surface.registration.pattern import measure, pattern_through
from morphosphere.surface.registration.remap import remapped, white_like
from morphosphere.surface.registration.rotation import best_rotation, rotated
from morphosphere.surface.registration.template import Template
from morphosphere.surface.registration.untangle import untangled
from morphosphere.surface.registration.warp import TOLERANCE, warp

# Between the scores of adult hemispheres and those of wrong sides and other shapes.
LEAST_SCORE = 0.85
LEAST_RIGID_SCORE = 0.35
# Where the template has a white surface, depth counts for less in the warp, and all scores fall.
LEAST_FORM_SCORE = 0.8


@dataclass(frozen=True, eq=False)
class SphereRegistration:
    """A unit sphere in template space, and how well its pattern matches.

    ``rotation`` (3, 3) takes a point x of the given sphere to ``rotation @ x`` before the warp.
    ``failed`` means that ``score`` is below ``LEAST_SCORE``; ``LEAST_FORM_SCORE`` if the template
    has a white surface; or ``LEAST_RIGID_SCORE`` with no warp.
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
    stiffness: float = 1.0,
) -> SphereRegistration:
    """Move a surface's spherical map so that its sulci lie on the template's.

    A search over all rotations is followed, unless ``rigid_only``, by a warp without folds; a
    larger ``stiffness`` makes it smoother. Folds in the given sphere are pushed open first.
    """
    if not 0 < stiffness < np.inf:
        raise InputError(f"stiffness must be a positive number, not {stiffness}.")
    sphere, depth, pattern = measure(surface, sphere)
    fixed, precisions = template.on_grid()
    rotation = best_rotation(pattern.maps[:, 0], fixed[:, 0])
    result = Descent(rotated(grid(LEVEL).vertices, rotation), 0.0, 0)
    score = rigid_score = depth_score(pattern.maps, fixed, result.points)
    least = LEAST_SCORE if template.white is None else LEAST_FORM_SCORE
    if rigid_only:
        points = rotated(sphere.vertices, rotation)
    else:
        points, start = sphere.vertices, rotation
        if template.freesurfer_space:
            redone = remapped(pattern.surface)
            points = carried(points, redone.vertices)
            pattern = pattern_through(redone, pattern.surface.vertices, pattern.depth)
            start = best_rotation(pattern.maps[:, 0], fixed[:, 0])
        forms = None
        if (white := template.white_on_grid()) is not None:
            forms = form_of(white_like(pattern.surface)), form_of(grid(LEVEL).with_vertices(white))
        result = warp(pattern.maps, fixed, precisions, start, stiffness, forms)
        points = carried(points, result.points)
        score = depth_score(pattern.maps, fixed, result.points)
    return SphereRegistration(
        sphere=untangled(sphere.with_vertices(points), sphere),
        rotation=rotation,
        score=score,
        rigid_score=rigid_score,
        failed=score < (LEAST_RIGID_SCORE if rigid_only else least),
        depth=depth,
        converged=result.rate < TOLERANCE,
        residual=result.rate,
        iterations=result.steps,
    )
