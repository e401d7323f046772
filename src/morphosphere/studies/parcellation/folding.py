"""Folding as a network sees it: on the left template's grid, free of pose and size."""

from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.mesh import Mesh
from morphosphere.io.templates import StoredTemplate
from morphosphere.parcellation.surroundings import surroundings
from morphosphere.studies.parcellation.placing import Placed
from morphosphere.surface.registration.grid import blurred, grid
from morphosphere.surface.registration.pattern import concavity
from morphosphere.surface.registration.symmetric import as_left
from morphosphere.surface.resampling import Resampler

FEATURES = {
    "depth": "Sulcal depth over the root of the surface's area.",
    "curvature": "Arcsinh of mean curvature at that scale, positive in sulci.",
    "area": "Log of the share of the surface's area, over the template's.",
    "position": "Coordinates after an affine fit to the template's white surface.",
    "shift": "Those coordinates less the template's.",
    "normal": "The outward normal after that fit.",
    "surroundings": "The share of nearby space inside the surface, at four scales, and its slope.",
    "side": "Place on the template's sphere, and 1; all negative for a right hemisphere.",
}
# The root of an adult hemisphere's area, in mm.
_USUAL_SIZE = 300.0
# Of the root of the template's area: about 2.25 mm for fsaverage.
_CELL = 0.0087


def coordinate_columns(names: Sequence[str]) -> list[int]:
    """Where ``position`` and ``shift`` begin. The features before them have one column each."""
    if "position" not in names:
        return []
    first = list(names).index("position")
    return [first, first + 3] if "shift" in names else [first]


class Folding:
    """A placed surface, sampled on the icosphere of a level."""

    def __init__(self, surface: Mesh, hemi: str, placed: Placed, level: int) -> None:
        self._surface, self._placed = as_left(surface, hemi), placed
        self._grid = grid(level)
        self._resampler = Resampler(self._surface.with_vertices(placed.points), self._grid)
        self._own = self._resampler.surface(self._surface)

    def areas(self) -> Floats:
        """How much of the surface each vertex stands for, with mean 1."""
        return np.asarray(self._own.vertex_areas / self._own.vertex_areas.mean(), np.float32)

    def values(self, values: Floats) -> Floats:
        """A native map on the grid, in 32 bits."""
        return self._resampler.values(values).astype(np.float32)

    def keys(self, keys: Integers) -> Integers:
        """Native labels on the grid."""
        return self._resampler.labels(keys)

    def features(
        self, names: Sequence[str], template: StoredTemplate, maps: Sequence[Floats], side: str
    ) -> Floats:
        """Columns for the named ``FEATURES``, then the maps. ``side`` is whose labels it gets."""
        mean = Resampler(template.sphere, self._grid).surface(template.white)
        own, sign = self._own, 1 if side == "L" else -1
        scale = _USUAL_SIZE / np.sqrt(self._surface.face_areas.sum())
        design = np.column_stack(
            [own.vertices - own.vertices.mean(axis=0), np.ones(own.n_vertices)]
        )
        fitted = own.with_vertices(design @ np.linalg.lstsq(design, mean.vertices)[0])
        areas, losses, usual = blurred(
            np.column_stack([own.vertex_areas, concavity(own), mean.vertex_areas]), 1
        ).T
        areas += 0.01 * areas.mean()
        columns = {
            "depth": scale * self.values(self._placed.depth),
            "curvature": np.arcsinh(3 * losses / areas / scale),
            "area": np.log(areas / areas.mean() / (usual / usual.mean() + 0.01)),
            "position": fitted.vertices,
            "shift": fitted.vertices - mean.vertices,
            "normal": blurred(fitted.vertex_normals, 1),
            "surroundings": surroundings(fitted, _CELL * np.sqrt(mean.face_areas.sum())),
            "side": sign * np.column_stack([self._grid.vertices, np.ones(own.n_vertices)]),
        }
        # FreeSurfer fills the medial wall with zeros where others leave NaN.
        given = [self.values(np.nan_to_num(values)) for values in maps]
        return np.column_stack([*(columns[name] for name in names), *given]).astype(np.float32)
