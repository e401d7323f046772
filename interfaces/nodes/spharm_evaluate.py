from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Points


class Evaluated(NamedTuple):
    """A surface or a map, in the sphere's order of vertices."""

    evaluated: Path


def spharm_evaluate(
    coefficients: Annotated[Path, "Coefficients from spharm or spharm-map."],
    sphere: Points,
    *,
    out_dir: Path,
    bandwidth: Annotated[float | None, "Bandwidth to use in place of the stored one."] = None,
) -> Evaluated:
    """Evaluate stored coefficients on any sphere. Three channels give a surface, others a map."""
    from morphosphere.core.harmonics import Spharm
    from morphosphere.io import hemisphere, read_coefficients, read_sphere, write_map, write_surface
    from morphosphere.io.registrations import evaluated_order
    from morphosphere.surface import evaluate_spharm

    series, ball = read_coefficients(coefficients), read_sphere(sphere)
    side, order = hemisphere(coefficients, sphere), evaluated_order(sphere, ball, coefficients)
    if bandwidth is not None:
        series = Spharm(series.coefficients, bandwidth)
    values = evaluate_spharm(series, ball.vertices)
    if values.shape[1:] != (3,):
        return Evaluated(write_map(out_dir / "evaluated.shape.gii", values, side, order=order))
    mesh = ball.with_vertices(values).wound_outward()
    return Evaluated(write_surface(out_dir / "evaluated.surf.gii", mesh, side, order=order))
