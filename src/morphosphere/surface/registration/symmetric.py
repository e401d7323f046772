"""One template for a left hemisphere and a mirrored right one, so that neither is favoured."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.surface.registration.grid import LEVEL, grid, inverse, locator
from morphosphere.surface.registration.rotation import best_rotation
from morphosphere.surface.registration.template import Template
from morphosphere.surface.registration.warp import warp

_MIRROR = np.array([-1.0, 1.0, 1.0])


def as_left(mesh: Mesh, hemi: str) -> Mesh:
    """A right hemisphere is mirrored in x, and wound outward again."""
    return mesh if hemi == "L" else mesh.with_vertices(mesh.vertices * _MIRROR).flipped()


def symmetric_template(left: Template, right: Template) -> Template:
    """Register the mirrored right template to the left one, and average the two in its frame.

    Both hemispheres of a person are then registered to this in the same way. If only the right
    one were warped, onto the left, its folds would line up less well over people, and that would
    pass for asymmetry.
    """
    mirror = locator(LEVEL).interpolation(grid(LEVEL).vertices * _MIRROR)
    (fixed, precisions), moving = left.on_grid(), mirror @ right.on_grid()[0]
    rotation = best_rotation(moving[:, 0], fixed[:, 0])
    carry = inverse(warp(moving, fixed, precisions, rotation).points) @ mirror
    depth, curvature = ((fixed + carry @ right.on_grid()[0]) / 2).T
    white: Floats | None = None
    if (own := left.white_on_grid()) is not None and (other := right.white_on_grid()) is not None:
        white = (own + carry @ other * _MIRROR) / 2
    return Template(
        grid(LEVEL), depth, curvature, freesurfer_space=left.freesurfer_space, white=white
    )
