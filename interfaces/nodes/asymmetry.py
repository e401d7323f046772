from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Amount, Density, Mask, TemplateFile

# Interpolation leaves a few values just below zero beside the medial wall.
_MOST_NEGATIVE = 0.02


class Asymmetry(NamedTuple):
    """A map on the left template's grid, positive where the left is greater; and its mean."""

    asymmetry: Path
    mean: float


def asymmetry(
    left: Annotated[Path, "A map on the left hemisphere's own vertices."],
    right: Annotated[Path, "The same measure on the right hemisphere's."],
    left_sphere: Annotated[Path, "The left sphere, from symmetric-register."],
    right_sphere: Annotated[Path, "The right sphere, from symmetric-register."],
    *,
    out_dir: Path,
    left_mask: Mask = None,
    right_mask: Mask = None,
    amount: Amount = False,
    relative: Annotated[bool, "Divide by the mean of both sides, for a positive measure."] = False,
    fwhm: Annotated[float, "Smoothing of each side first, in mm on the template."] = 10.0,
    density: Density = "41k",
    template: TemplateFile = None,
) -> Asymmetry:
    """Map a measure on the left minus that at the same place on the right."""
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.io import write_map
    from morphosphere.io.surface_names import FSAVERAGE
    from morphosphere.io.templates import template_at
    from morphosphere.studies.surfaces.both_sides import on_symmetric_grid
    from morphosphere.surface import asymmetry_index, heat_smooth

    sides = {"L": (left, left_sphere, left_mask), "R": (right, right_sphere, right_mask)}
    both = np.column_stack(
        [on_symmetric_grid(*files, hemi, density, amount=amount) for hemi, files in sides.items()]
    )
    both[np.isnan(both).any(axis=1)] = np.nan
    if np.isnan(both).all():
        raise InputError(f"{left} and {right} have no place where both hold a value.")
    if relative and (both < 0).mean() > _MOST_NEGATIVE:
        raise InputError("this measure has negative values, so leave out --relative.")
    own, other = heat_smooth(template_at("L", density, template).white, both, fwhm, amount=amount).T
    values = asymmetry_index(own, other) if relative else own - other
    path = write_map(out_dir / "asymmetry.shape.gii", values, "L", order=FSAVERAGE)
    return Asymmetry(path, float(np.nanmean(values)))
