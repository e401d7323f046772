from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Density, Hemi, TemplateFile


class TemplateFiles(NamedTuple):
    """All share one order of vertices."""

    sphere: Path
    white: Path
    inflated: Path
    depth: Path


def template(
    *, out_dir: Path, hemi: Hemi, density: Density = "41k", file: TemplateFile = None
) -> TemplateFiles:
    """Write a template's sphere, white and inflated surface and sulcal depth as GIFTI."""
    from morphosphere.io import write_map, write_sphere, write_surface
    from morphosphere.io.surface_names import FSAVERAGE
    from morphosphere.io.templates import template_at

    found = template_at(hemi, density, file)
    space = "the study's template" if file else "fsaverage"
    return TemplateFiles(
        write_sphere(out_dir / "sphere.surf.gii", found.sphere, hemi, order=FSAVERAGE),
        write_surface(out_dir / "white.surf.gii", found.white, hemi, space=space, order=FSAVERAGE),
        write_surface(
            out_dir / "inflated.surf.gii", found.inflated, hemi, "Inflated", order=FSAVERAGE
        ),
        write_map(out_dir / "depth.shape.gii", found.depth, hemi, order=FSAVERAGE),
    )
