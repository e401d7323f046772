"""Redo a spherical map in the manner of those that FreeSurfer's templates were averaged from.

Those are maps of white surfaces that keep angles better, and areas worse, than ours. The warp
charges for any change of the map that it starts from, so it would keep much of the difference.
"""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.grid import LEVEL, blurred, coarsened, grid
from morphosphere.surface.registration.pattern import concavity

_AREA_WEIGHT = 1.5
_NORMAL_BLUR = 2
_CONCAVE_SHARE = 0.55
# As a share of the root of the area: 3.5 mm in an adult, a little more than the cortex is thick.
_DEEPEST_OFFSET = 0.012
_OFFSETS = 7


def remapped(surface: Mesh) -> Mesh:
    """The new unit sphere for a surface that is sampled on an icosphere."""
    return sphere_map(white_like(surface), area_weight=_AREA_WEIGHT).sphere


def white_like(surface: Mesh) -> Mesh:
    """Offset a surface inward until 55% of its area is concave.

    That is typical of a white surface, with its thin gyri and wide sulci, which therefore hardly
    moves. A pial surface, about a third concave, sinks most of the way to the white one.
    """
    outward = np.sign(surface.volume) * blurred(surface.vertex_normals, _NORMAL_BLUR)
    offsets = np.linspace(0, _DEEPEST_OFFSET * np.sqrt(surface.face_areas.sum()), _OFFSETS)
    shares = []
    for offset in offsets:
        shares.append(_concave_share(surface.vertices - offset * outward))
        if shares[-1] >= _CONCAVE_SHARE:
            offset = np.interp(_CONCAVE_SHARE, shares[-2:], offsets[: len(shares)][-2:])
            break
    return surface.with_vertices(surface.vertices - offset * outward)


def _concave_share(positions: Floats) -> float:
    mesh = grid(LEVEL).with_vertices(coarsened(positions, LEVEL))
    return float(np.average(concavity(mesh) > 0, weights=mesh.vertex_areas))
