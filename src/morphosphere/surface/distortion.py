"""How far a spherical map is from an isometry."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import STORED_RADIUS, folded_faces
from morphosphere.core.topology import require_same_faces

# A size below this share of the mean is zero as far as a float32 file can tell.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Distortion:
    """Mean absolute log2 ratios, and signed maps (n,) that are positive where the map expands."""

    area: float
    edge: float
    folds: int
    area_map: Floats
    edge_map: Floats


def distortion(surface: Mesh, sphere: Mesh) -> Distortion:
    """Compare a closed surface with its map on a sphere about the origin, at equal total area.

    ``area`` is the mean over triangles of |log2(sphere area / surface area)|, weighted by surface
    area. ``edge`` is the plain mean over edges of |log2(length ratio)|. An area or length counts
    as at least a millionth of the mean, which keeps degenerate triangles finite.
    """
    require_same_faces(surface, sphere, "the surface", "the sphere")
    surface = sphere.with_vertices(surface.vertices)
    if not (surface.face_areas.any() and sphere.face_areas.any()):
        raise InputError("a mesh with no area has no distortion. Check its coordinates.")
    scale = surface.face_areas.sum() / sphere.face_areas.sum()
    areas = _log_ratio(scale * sphere.face_areas, surface.face_areas)
    edges = _log_ratio(np.sqrt(scale) * sphere.edge_lengths(), surface.edge_lengths()).ravel()
    return Distortion(
        area=float(np.average(np.abs(areas), weights=surface.face_areas)),
        edge=float(np.abs(edges).mean()),
        folds=int(stored_folds(sphere).sum()),
        area_map=_log_ratio(scale * sphere.vertex_areas, surface.vertex_areas),
        edge_map=_mean_at(sphere.faces.ravel(), edges, sphere.n_vertices),
    )


def stored_folds(sphere: Mesh) -> Booleans:
    """The faces that are folded once the sphere is stored, in float32 with radius 100."""
    radius = row_norm(sphere.vertices).mean()
    # Unit spheres are scaled as the writer scales them, and stored ones are left as they are.
    scale = STORED_RADIUS / float(f"{radius:.2g}")
    return folded_faces(sphere.with_vertices((scale * sphere.vertices).astype(np.float32)))


def _log_ratio(mapped: Floats, original: Floats) -> Floats:
    floor = _NEGLIGIBLE * original.mean()
    ratios: Floats = np.log2(np.maximum(mapped, floor) / np.maximum(original, floor))
    return ratios


def _mean_at(vertices: Integers, values: Floats, count: int) -> Floats:
    return np.bincount(vertices, values, count) / np.maximum(np.bincount(vertices, None, count), 1)
