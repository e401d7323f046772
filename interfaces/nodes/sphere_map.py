from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Surface


class MappedSphere(NamedTuple):
    """``folds`` counts the triangles that are turned over."""

    sphere: Path
    area_distortion_map: Path
    edge_distortion_map: Path
    folds: int
    area_distortion: float
    edge_distortion: float
    converged: bool
    residual: float
    iterations: int


def sphere_map(surface: Surface, *, out_dir: Path) -> MappedSphere:
    """Map a closed surface of genus 0 onto the sphere, one to one and nearly isometrically."""
    from morphosphere.io import hemisphere, read_surface, vertex_order
    from morphosphere.studies.surfaces.spheres import write_measured_sphere
    from morphosphere.surface.mapping import sphere_map as mapping

    mesh, side, order = read_surface(surface), hemisphere(surface), vertex_order(surface)
    found = mapping.sphere_map(mesh)
    return MappedSphere(
        **write_measured_sphere(out_dir, mesh, found.sphere, side, registered=False, order=order),
        converged=found.converged,
        residual=found.residual,
        iterations=found.iterations,
    )
