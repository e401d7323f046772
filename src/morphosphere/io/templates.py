"""Templates to register and resample to: fsaverage, or a study's own in an ``.npz`` archive."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.io.archives import open_archive
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface

FORMAT = "morphosphere-template"
FORMAT_VERSION = 1
_SURFACES = ("white", "inflated")
_MAPS = ("depth", "curvature", "depth_variance", "curvature_variance")


@dataclass(frozen=True, eq=False)
class StoredTemplate:
    """Mean surfaces and maps on one unit sphere. Depth and curvature are positive in sulci."""

    sphere: Mesh
    white: Mesh
    inflated: Mesh
    depth: Floats
    curvature: Floats
    depth_variance: Floats | None = None
    curvature_variance: Floats | None = None

    def on(self, grid: Mesh) -> "StoredTemplate":
        """Interpolated at the vertices of another unit sphere in the same registration."""
        onto = SphereLocator(self.sphere).interpolation(grid.vertices)
        white, inflated = (grid.with_vertices(onto @ getattr(self, n).vertices) for n in _SURFACES)
        maps = {n: onto @ values for n in _MAPS if (values := getattr(self, n)) is not None}
        return StoredTemplate(grid, white, inflated, **maps)


def write_template(path: Path, template: StoredTemplate, hemi: str) -> Path:
    """Store the surfaces, which share one set of faces, and whichever maps it has."""
    arrays: dict[str, Any] = {n: getattr(template, n).vertices for n in ("sphere", *_SURFACES)}
    arrays |= {n: getattr(template, n) for n in _MAPS if getattr(template, n) is not None}
    arrays |= {"format": FORMAT, "format_version": FORMAT_VERSION, "hemisphere": hemi}
    np.savez(path, **arrays, faces=template.sphere.faces)
    return path


def template_at(hemi: str, density: str, file: Path | None = None) -> StoredTemplate:
    """The template in a file, or else fsaverage, on the icosphere of a density."""
    grid = fsaverage_sphere(density)
    if file is None:
        return StoredTemplate(
            grid,
            fsaverage_surface("white", hemi, density),
            fsaverage_surface("inflated", hemi, density),
            fsaverage_map("sulc", hemi, density),
            fsaverage_map("curv", hemi, density),
        )
    with open_archive(file, FORMAT, FORMAT_VERSION) as stored:
        if str(stored["hemisphere"]) != hemi:
            raise InputError(f"is a template of hemisphere {stored['hemisphere']}, not {hemi}.")
        sphere, white, inflated = (Mesh(stored[n], stored["faces"]) for n in ("sphere", *_SURFACES))
        maps = {name: stored[name] for name in _MAPS if name in stored}
        return StoredTemplate(sphere, white, inflated, **maps).on(grid)
