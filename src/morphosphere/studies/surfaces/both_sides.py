"""Bring a map of either hemisphere onto the grid that both share."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.registrations import registered_to
from morphosphere.io.surfaces import hemisphere, read_sphere
from morphosphere.studies.surfaces.masked_maps import read_masked
from morphosphere.studies.surfaces.spheres import SYMMETRIC
from morphosphere.surface.resampling import Resampler


def on_symmetric_grid(
    values: Path, sphere: Path, mask: Path | None, hemi: str, density: str, *, amount: bool
) -> Floats:
    """NaN on the medial wall. Refuses files of the other side, and any other registration."""
    hemisphere(values, sphere, mask, given=hemi)
    ball = read_sphere(sphere)
    if registered_to(sphere, ball) != SYMMETRIC:
        raise InputError(
            f"{sphere} does not match the other hemisphere, since fsaverage's two sides differ. "
            "Give the result of symmetric-register."
        )
    data = read_masked(values, ball, mask, hemi, single=True)
    resampler = Resampler(ball, fsaverage_sphere(density))
    if not amount:
        return resampler.values(data)
    # A vertex on the wall's edge would get only part of its share.
    is_whole = resampler.amounts(np.isnan(data).astype(float)) == 0
    return np.where(is_whole, resampler.amounts(data), np.nan)
