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
    """Check a spherical map against its surface, measure it, and write it as GIFTI.

    One that names no template is marked as on fsaverage if its sulci lie on that template's.
    """
    from morphosphere.io import hemisphere, read_sphere, read_surface, vertex_order, write_sphere
    from morphosphere.io.registrations import registered_to
    from morphosphere.io.surface_names import FSAVERAGE, UNSTATED
    from morphosphere.studies.surfaces.spheres import fits_fsaverage
    from morphosphere.surface.distortion import distortion

    mesh = read_surface(surface, topology="any")
    ball = read_sphere(sphere, of=mesh)
    side, template = hemisphere(surface, sphere), registered_to(sphere, ball)
    if template == UNSTATED and fits_fsaverage(read_surface(surface), ball, side):
        template = FSAVERAGE
    order = vertex_order(surface, sphere)
    path = write_sphere(
        out_dir / "sphere.surf.gii", ball, side, registered=True, to=template, order=order
    )
    measured = distortion(mesh, ball)
    return ImportedSphere(path, measured.folds, measured.area, measured.edge)
