from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Coefficients, Points


class Dilatation(NamedTuple):
    """A map on the vertices of the sphere."""

    dilatation: Path


def area_dilatation(
    coefficients: Coefficients,
    reference: Annotated[
        Path, "Those of a template or an earlier visit, in the same registration."
    ],
    sphere: Points,
    *,
    out_dir: Path,
    years: Annotated[float, "Time between the visits; the result is then a yearly rate."] = 1.0,
) -> Dilatation:
    """Measure the local change of area against a reference: 0.1 is 10% more."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, read_coefficients, read_sphere, vertex_order, write_map
    from morphosphere.surface.spharm import geometry

    if not 0 < years < float("inf"):
        raise InputError(f"years must be above 0, not {years}.")
    side = hemisphere(coefficients, reference, sphere)
    change = geometry.area_dilatation(
        read_coefficients(coefficients), read_coefficients(reference), read_sphere(sphere).vertices
    )
    order = vertex_order(sphere)
    return Dilatation(
        write_map(out_dir / "dilatation.shape.gii", change / years, side, order=order)
    )
