"""Refuse lengths that no brain, or part of one, has in mm."""

import numpy as np

from morphosphere.core.arrays import Floats, length_of, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh

# A whole head in metres stays under the first, and a mouse's brain in micrometres over the second.
_LENGTHS_MM = (0.3, 2000.0)
_HEMISPHERE_CM = (11.0, 22.0)
# Area over that of the convex hull: 1.6 for fsaverage, above 2 for a person, near 1 for a rodent.
_FOLDED = 1.45
# Share of its hull that a hemisphere fills: 0.45 or more. The dentate nucleus is a crumpled sheet.
_SOLID = 0.3
_MOST_NEGATIVE = 0.02
_THICKEST_MM = 15.0
# Cortex is 1.5% as thick as the hemisphere is long in people, and more in smaller brains.
_THINNEST_SHARE = 0.005
_THINNEST_MM = 0.02
_FEW_FACES = 100


def require_millimetres(points: Floats) -> None:
    """Refuse points that all coincide, or that must be in metres or micrometres."""
    _require_length(length_of(points), len(points))


def _require_length(length: float, count: int) -> None:
    if length == 0:
        raise InputError(f"all its {count:,} points lie at one place, so it has no shape.")
    if length < _LENGTHS_MM[0]:
        raise _wrong_unit(length, "metres", "Multiply its coordinates by 1,000.")
    if length > _LENGTHS_MM[1]:
        raise _wrong_unit(length, "micrometres", "Divide its coordinates by 1,000.")


def require_real_size(mesh: Mesh) -> None:
    """As ``require_millimetres``; also refuses no area, and a human hemisphere in centimetres."""
    _require_length(length := mesh.length, mesh.n_vertices)
    # A few faces nearly always settle it.
    first, second, third = mesh.vertices[mesh.faces[:_FEW_FACES].T]
    some_area, least = row_norm(np.cross(second - first, third - first)).sum() / 2, 1e-9 * length**2
    if some_area <= least and mesh.face_areas.sum() <= least:
        raise InputError("its triangles have no area, so it has no shape.")
    if _HEMISPHERE_CM[0] < length < _HEMISPHERE_CM[1] and _is_folded_solid(mesh):
        raise _wrong_unit(length, "centimetres", "Multiply its coordinates by 10.")


def require_thickness(values: Floats, length: float | None = None) -> None:
    """Refuse a map that cannot be the thickness in mm of a hemisphere of this ``length``."""
    known = values[np.isfinite(values) & (values != 0)]
    if not known.size:
        raise InputError("is given as thickness, but holds nothing but zeros and NaN.")
    if (negative := np.mean(known < 0)) > _MOST_NEGATIVE:
        raise InputError(
            f"is given as thickness, but {negative:.0%} of its values are negative. "
            "It may be sulcal depth or curvature; give the thickness."
        )
    least = _THINNEST_SHARE * length if length else _THINNEST_MM
    if not least <= (median := np.median(known)) <= _THICKEST_MM:
        raise InputError(
            f"is given as thickness, but its median is {median:.3g}, where {least:.2g} to "
            f"{_THICKEST_MM:g} mm is possible. It is another measure, or is in metres or another "
            "unit; give the thickness in mm."
        )


def _is_folded_solid(mesh: Mesh) -> bool:
    from scipy.spatial import ConvexHull

    centred = mesh.with_vertices(mesh.vertices - mesh.vertices.mean(axis=0))
    hull = ConvexHull(centred.vertices, qhull_options="QJ")
    is_folded = mesh.face_areas.sum() > _FOLDED * hull.area
    return bool(is_folded and abs(centred.volume) > _SOLID * hull.volume)


def _wrong_unit(length: float, unit: str, advice: str) -> InputError:
    return InputError(
        f"is {length:.3g} units long, so it seems to be in {unit}, where mm are needed. {advice}"
    )
