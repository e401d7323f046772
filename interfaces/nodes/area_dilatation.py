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
    from morphosphere.io import hemisphere, read_coefficients, read_sphere, write_map
    from morphosphere.io.registrations import evaluated_order
    from morphosphere.surface.spharm import geometry

    if not 0 < years < float("inf"):
        raise InputError(f"years must be above 0, not {years}.")
    ball, side = read_sphere(sphere), hemisphere(coefficients, reference, sphere)
    order = evaluated_order(sphere, ball, coefficients, reference)
    change = geometry.area_dilatation(
        read_coefficients(coefficients), read_coefficients(reference), ball.vertices, single=True
    )
    return Dilatation(
        write_map(out_dir / "dilatation.shape.gii", change / years, side, order=order)
    )
