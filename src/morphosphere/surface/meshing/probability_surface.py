"""Mesh a structure where it is as likely as its likeliest rival, between the voxels."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.surface.meshing.mask_surface import MAX_CHANGE, MaskSurface, mask_surface
from morphosphere.surface.meshing.smoothing import onto_zero_level

# Between such a voxel and a certain one of the other kind, the surface lies a third of the way.
_CLEAR_LEAD = 0.5


def probability_surface(
    own: Floats, rival: Floats, affine: Floats, *, max_change: float = MAX_CHANGE
) -> MaskSurface:
    """A smooth outward surface of genus 0, in mm, on which two probabilities are equal.

    ``rival`` is the largest probability of anything else, or 1 - ``own`` for a lone structure.
    The voxels in which ``own`` leads are repaired and meshed as by ``mask_surface``.
    """
    found = mask_surface(own > rival, affine, max_change=max_change)
    ball = found.repair.ball
    to_given = np.linalg.solve(affine, ball.affine).round()
    lead = ndimage.affine_transform(
        own - rival, to_given, output_shape=ball.grid, output=float, order=0, cval=-1
    )
    lead[(found.changes != 0) & ~ball.values] = -_CLEAR_LEAD
    held = ball.values & ((found.changes != 0) | _thin_parts(ball.values))
    lead[held] = np.maximum(lead[held], _CLEAR_LEAD)
    return replace(found, mesh=onto_zero_level(found.mesh, ball.with_values(-lead)))


def _thin_parts(mask: Booleans) -> Booleans:
    """Strands and sheets of single voxels, which would collapse where they only just lead."""
    body = ndimage.binary_opening(mask, np.ones((2, 2, 2), bool))
    return np.asarray(mask & ~ndimage.maximum_filter(body, 3))
