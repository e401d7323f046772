from pathlib import Path
from typing import Annotated, Literal

from morphosphere.interfaces.arguments.common import Points, Thickness


def spharm_thickness(
    white: Annotated[Path, "Coefficients of the white surface."],
    pial: Annotated[Path, "Those of the pial surface, with the same sphere and smoothing."],
    sphere: Points,
    *,
    out_dir: Path,
    pairing: Annotated[
        Literal["nearest", "same-direction"],
        "Measure SPHARM thickness to the nearest point, or to that in the same direction on the "
        "sphere, which is Chung's definition and reads higher.",
    ] = "nearest",
) -> Thickness:
    """Measure thickness, in mm, between the white and pial representations."""
    from morphosphere.io import hemisphere, read_coefficients, read_sphere, write_map
    from morphosphere.io.registrations import evaluated_order
    from morphosphere.surface.spharm import geometry

    ball = read_sphere(sphere)
    points, order = ball.vertices, evaluated_order(sphere, ball, white, pial)
    inner, outer = read_coefficients(white), read_coefficients(pial)
    values = geometry.spharm_thickness(inner, outer, points, same_direction=pairing != "nearest")
    return Thickness(
        write_map(
            out_dir / "thickness.shape.gii", values, hemisphere(white, pial, sphere), order=order
        )
    )
