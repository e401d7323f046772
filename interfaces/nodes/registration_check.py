from pathlib import Path
from typing import Annotated, NamedTuple


class RegistrationCheck(NamedTuple):
    """``correlation`` is 0 if either map is constant."""

    picture: Path
    correlation: float


def registration_check(
    depth: Annotated[Path, "A subject's sulcal depth, resampled to the template."],
    template_depth: Annotated[Path, "The template's sulcal depth."],
    inflated: Annotated[Path, "The template's inflated surface."],
    *,
    out_dir: Path,
) -> RegistrationCheck:
    """Draw the template's sulcal outlines over a subject's depth, and correlate the two."""
    import numpy as np

    from morphosphere.io import hemisphere, read_single_map, read_surface
    from morphosphere.plotting import colour_scale, write_views

    mesh, side = read_surface(inflated, topology="any"), hemisphere(depth, template_depth, inflated)
    own, expected = (
        read_single_map(path, mesh.n_vertices, side) for path in (depth, template_depth)
    )
    known = np.isfinite(own + expected)
    varies = known.any() and np.ptp(own[known]) > 0 and np.ptp(expected[known]) > 0
    scale = colour_scale(own, "Sulcal depth; the template's sulci are outlined", signed=True)
    picture = out_dir / "registration.png"
    write_views(picture, mesh, scale.colours(own), side, scale, outline=expected)
    return RegistrationCheck(
        picture, np.corrcoef(own[known], expected[known])[0, 1] if varies else 0.0
    )
