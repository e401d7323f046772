from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Coefficients, Points


class Geometry(NamedTuple):
    """Maps on the sphere's vertices, and two integrals over the surface."""

    mean: Path
    gaussian: Path
    maximum: Path
    minimum: Path
    bending: Path
    normals: Path
    metric: Path
    area_element: Path
    area_mm2: float
    bending_energy: float


def spharm_geometry(coefficients: Coefficients, sphere: Points, *, out_dir: Path) -> Geometry:
    """Compute normals, metric, area element and curvature from coefficients, analytically.

    The metric's three maps are its south-south, south-east and east-east entries.
    """
    import numpy as np

    from morphosphere.io import hemisphere, read_coefficients, read_sphere, write_map
    from morphosphere.io.registrations import evaluated_order
    from morphosphere.surface.spharm import geometry

    ball, side = read_sphere(sphere), hemisphere(coefficients, sphere)
    order = evaluated_order(sphere, ball, coefficients)
    found = geometry.spharm_geometry(read_coefficients(coefficients), ball.vertices, single=True)
    maps = found.curvature.maps() | {
        "normals": found.normals,
        "metric": found.metric.reshape(-1, 4)[:, [0, 1, 3]],
        "area_element": found.area_element,
    }
    areas = found.area_element * ball.vertex_areas * (4 * np.pi / ball.vertex_areas.sum())
    return Geometry(
        **{
            name: write_map(out_dir / f"{name}.shape.gii", v, side, order=order)
            for name, v in maps.items()
        },
        area_mm2=areas.sum(),
        bending_energy=np.nansum(found.curvature.bending * areas),
    )
