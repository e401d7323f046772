"""The surfaces that a table lists, read one at a time, and the template that they make."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.mesh import Mesh
from morphosphere.io.gifti import write_sphere
from morphosphere.io.surfaces import hemisphere, read_sphere, read_surface
from morphosphere.io.templates import StoredTemplate
from morphosphere.studies.listed_files import read_listed
from morphosphere.surface import Resampler, build_template, inflate, register
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.procrustes import mean_shape


class SurfaceCohort(Sequence[tuple[Mesh, Mesh]]):
    """Checks every file first. Missing spheres are then made, and kept in ``scratch``."""

    def __init__(self, table: Path, hemi: str, scratch: Path) -> None:
        rows = {row["surface"]: row for row in read_listed(table, "surface")[1]}
        self.names = sorted(rows)
        pairs = [(rows[n].file("surface"), rows[n].optional_file("sphere")) for n in self.names]
        for surface, sphere_file in pairs:
            hemisphere(surface, sphere_file, given=hemi)
            mesh = read_surface(surface)
            if sphere_file:
                read_sphere(sphere_file, of=mesh)
        self._files = [
            (surface, sphere_file or _mapped(surface, scratch / f"{index}.surf.gii"))
            for index, (surface, sphere_file) in enumerate(pairs)
        ]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        surface, sphere = self._files[index]
        return read_surface(surface), read_sphere(sphere)


def cohort_template(
    cohort: SurfaceCohort, rounds: int
) -> tuple[StoredTemplate, list[tuple[str, float, int]]]:
    """The template with its mean shape; and each surface's name, score, and 1 if it failed."""
    mean, shapes, fits = build_template(cohort, rounds=rounds).template, [], []
    for name, (surface, sphere) in zip(cohort.names, cohort, strict=True):
        found = register(surface, sphere, mean)
        shapes.append(Resampler(found.sphere, mean.sphere).surface(surface).vertices)
        fits.append((name, found.score, int(found.failed)))
    white = mean.sphere.with_vertices(mean_shape(np.array(shapes)))
    maps = (mean.depth, mean.curvature, mean.depth_variance, mean.curvature_variance)
    return StoredTemplate(mean.sphere, white, inflate(white).inflated, *maps), fits


def _mapped(surface: Path, destination: Path) -> Path:
    return write_sphere(destination, sphere_map(read_surface(surface)).sphere, registered=False)
