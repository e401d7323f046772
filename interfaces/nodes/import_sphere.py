from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Sphere, Surface


class ImportedSphere(NamedTuple):
    """``folds`` counts the triangles that are turned over."""

    sphere: Path
    folds: int
    area_distortion: float
    edge_distortion: float


def import_sphere(surface: Surface, sphere: Sphere, *, out_dir: Path) -> ImportedSphere:
    """Check a spherical map against its surface, measure it, and write it as GIFTI."""
    from morphosphere.io import hemisphere, read_sphere, read_surface, vertex_order, write_sphere
    from morphosphere.io.registrations import registered_to
    from morphosphere.surface.distortion import distortion

    mesh = read_surface(surface, topology="any")
    ball = read_sphere(sphere, of=mesh)
    side, template = hemisphere(surface, sphere), registered_to(sphere, ball)
    order = vertex_order(surface, sphere)
    path = write_sphere(out_dir / "sphere.surf.gii", ball, side, to=template, order=order)
    measured = distortion(mesh, ball)
    return ImportedSphere(path, measured.folds, measured.area, measured.edge)
