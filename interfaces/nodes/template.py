from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Density, Hemi, Target, TemplateFile


class TemplateFiles(NamedTuple):
    """All share one order of vertices."""

    sphere: Path
    white: Path
    inflated: Path
    depth: Path


def template(
    *,
    out_dir: Path,
    hemi: Hemi,
    density: Density = "41k",
    file: TemplateFile = None,
    target: Target = None,
) -> TemplateFiles:
    """Write a template's sphere, white and inflated surface and sulcal depth as GIFTI."""
    from morphosphere.io import (
        hemisphere,
        read_sphere,
        vertex_order,
        write_map,
        write_sphere,
        write_surface,
    )
    from morphosphere.io.surface_names import FSAVERAGE
    from morphosphere.io.templates import template_at
    from morphosphere.studies.surfaces.fslr import on_fsaverage

    if target:
        hemisphere(target, given=hemi)
        grid = on_fsaverage(target, read_sphere(target), hemi, "omit --target")
        found, order = template_at(hemi, "10k", file).on(grid), vertex_order(target)
    else:
        found, order = template_at(hemi, density, file), FSAVERAGE
    space, frame = ("the study's template", None) if file else (FSAVERAGE, FSAVERAGE)
    return TemplateFiles(
        write_sphere(
            out_dir / "sphere.surf.gii", found.sphere, hemi, registered=True, to=frame, order=order
        ),
        write_surface(out_dir / "white.surf.gii", found.white, hemi, space=space, order=order),
        write_surface(out_dir / "inflated.surf.gii", found.inflated, hemi, "Inflated", order=order),
        write_map(out_dir / "depth.shape.gii", found.depth, hemi, order=order),
    )
