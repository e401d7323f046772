from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Rings, Surface


class Curvatures(NamedTuple):
    """Maps, and the integral of ``bending`` over the surface."""

    mean: Path
    gaussian: Path
    maximum: Path
    minimum: Path
    bending: Path
    bending_energy: float


def curvature(surface: Surface, *, out_dir: Path, rings: Rings = 2) -> Curvatures:
    """Estimate curvature on a mesh by local quadratic fitting. Convex is positive."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.surface import mesh_curvature

    mesh, side = read_surface(surface, topology="closed"), hemisphere(surface)
    found = mesh_curvature(mesh, rings)
    order = vertex_order(surface)
    paths = {
        n: write_map(out_dir / f"{n}.shape.gii", v, side, order=order)
        for n, v in found.maps().items()
    }
    return Curvatures(**paths, bending_energy=(found.bending * mesh.vertex_areas).sum())
