"""Tell the cortex from the medial wall, by the best evidence that a hemisphere has."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans
from morphosphere.core.errors import InputError
from morphosphere.core.sizes import require_thickness
from morphosphere.io import surfaces
from morphosphere.io.files import naming
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere
from morphosphere.studies.surfaces import fslr
from morphosphere.surface.masks import cortex_from_labels, cortex_from_thickness
from morphosphere.surface.resampling import Resampler


def find_cortex(
    sphere: Path,
    hemi: str,
    label: Path | None,
    annotation: Path | None,
    thickness: Path | None,
    on_fsaverage: bool,
) -> tuple[Booleans, str]:
    """The mask, and what it came from. Zeros and NaN of the thickness are never cortex."""
    surfaces.hemisphere(sphere, label, annotation, thickness, given=hemi)
    ball = surfaces.read_sphere(sphere)
    size = ball.n_vertices
    measured = surfaces.read_single_map(thickness, size, hemi) if thickness else np.ones(size)
    if thickness:
        with naming(thickness):
            require_thickness(measured)
    if label:
        source, mask = "label", surfaces.read_mask(label, size, hemi)
    elif annotation:
        source = "annotation"
        mask = cortex_from_labels(surfaces.read_labels(annotation, size, hemi))
    else:
        source, mask = "thickness", cortex_from_thickness(ball, measured)
        if on_fsaverage:
            ball = fslr.on_fsaverage(sphere, ball, hemi, "pass --no-template")
            source = "thickness and fsaverage" if thickness else "fsaverage"
            grid = fsaverage_sphere()
            on_template = cortex_from_thickness(grid, fsaverage_map("thickness", hemi))
            mask &= Resampler(grid, ball).labels(on_template.astype(int)) > 0
    mask &= measured > 0
    if not mask.any():
        raise InputError("no vertex is cortex: the thickness is zero or NaN throughout the mask.")
    return mask, source
