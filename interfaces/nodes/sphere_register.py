from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import Hemi, Sphere, Surface, TemplateFile


class RegisteredSphere(NamedTuple):
    sphere: Path
    depth: Path
    area_distortion_map: Path
    edge_distortion_map: Path
    score: float
    failed: bool
    folds: int
    area_distortion: float
    edge_distortion: float
    converged: bool
    residual: float
    iterations: int


def sphere_register(
    surface: Surface,
    sphere: Sphere,
    *,
    out_dir: Path,
    hemi: Hemi,
    template: TemplateFile = None,
    rigid: Annotated[bool, "Only rotate the sphere."] = False,
) -> RegisteredSphere:
    """Register a spherical map to fsaverage, or another template, by its sulcal pattern."""
    from morphosphere.interfaces.spheres import registration_target, write_measured_sphere
    from morphosphere.io.gifti import write_map
    from morphosphere.io.surfaces import hemisphere, read_sphere, read_surface
    from morphosphere.surface.registration.register import register

    hemisphere(surface, sphere, given=hemi)
    mesh, target = read_surface(surface), registration_target(hemi, template)
    found = register(mesh, read_sphere(sphere, of=mesh), target, rigid_only=rigid)
    return RegisteredSphere(
        **write_measured_sphere(out_dir, mesh, found.sphere, hemi),
        depth=write_map(out_dir / "depth.shape.gii", found.depth, hemi),
        score=found.score,
        failed=found.failed,
        converged=found.converged,
        residual=found.residual,
        iterations=found.iterations,
    )
