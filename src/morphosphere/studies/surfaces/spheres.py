"""What the nodes that make a sphere have in common."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.mesh import Mesh
from morphosphere.core.sides import SIDES
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere
from morphosphere.io.gifti import stored_sphere, write_map, write_sphere
from morphosphere.io.templates import template_at
from morphosphere.surface.distortion import distortion
from morphosphere.surface.inflation import inflate
from morphosphere.surface.registration.template import Template, template_from_maps
from morphosphere.surface.resampling import Resampler

# What a sphere from symmetric-register says it is registered to.
SYMMETRIC = "symmetric"
# Registered hemispheres correlate at 0.8 or more; merely rotated ones at about 0.5.
_LEAST_CORRELATION = 0.7


def write_measured_sphere(
    out_dir: Path,
    surface: Mesh,
    sphere: Mesh,
    hemi: str | None,
    *,
    registered: bool,
    to: str | None = None,
    order: str | None = None,
) -> dict[str, Any]:
    """Write a sphere and its distortion, measured on the coordinates as stored."""
    measured = distortion(surface, stored_sphere(sphere))
    return {
        "sphere": write_sphere(
            out_dir / "sphere.surf.gii", sphere, hemi, registered=registered, to=to, order=order
        ),
        "area_distortion_map": write_map(
            out_dir / "area_distortion.shape.gii", measured.area_map, hemi, order=order
        ),
        "edge_distortion_map": write_map(
            out_dir / "edge_distortion.shape.gii", measured.edge_map, hemi, order=order
        ),
        "folds": measured.folds,
        "area_distortion": measured.area,
        "edge_distortion": measured.edge,
    }


def fits_fsaverage(surface: Mesh, sphere: Mesh, hemi: str | None) -> bool:
    """Whether this sphere lays the surface's sulci on those of fsaverage."""
    depth = Resampler(sphere, fsaverage_sphere()).values(inflate(surface).depth)
    templates = (fsaverage_map("sulc", side) for side in hemi or SIDES)
    with np.errstate(invalid="ignore", divide="ignore"):
        return any(np.corrcoef(depth, own)[0, 1] >= _LEAST_CORRELATION for own in templates)


def registration_target(hemi: str, file: Path | None) -> Template:
    """fsaverage or, with its variances, a template from build-template."""
    stored = template_at(hemi, "10k", file)
    if file is None:
        return template_from_maps(stored.sphere, stored.depth, stored.curvature, stored.white)
    maps = (stored.depth, stored.curvature, stored.depth_variance, stored.curvature_variance)
    return Template(stored.sphere, *maps)
