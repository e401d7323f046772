from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi, Sphere, Surface, TemplateFile


class RegisteredSphere(NamedTuple):
    """``failed`` says that the sulci match too badly to trust the sphere."""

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
    to_surface: Annotated[Path | None, "Register to this surface, such as another visit."] = None,
    to_sphere: Annotated[Path | None, "The sphere of that surface, whose frame is taken."] = None,
    rigid: Annotated[bool, "Only rotate the sphere."] = False,
) -> RegisteredSphere:
    """Register a spherical map to fsaverage, a template or another scan, by its sulci."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, read_sphere, read_surface, vertex_order, write_map
    from morphosphere.io.registrations import registered_to
    from morphosphere.io.surface_names import FSAVERAGE
    from morphosphere.studies.surfaces.spheres import registration_target, write_measured_sphere
    from morphosphere.surface import register, template_from_surface

    hemisphere(surface, sphere, to_surface, to_sphere, given=hemi, ordered=False)
    mesh, order = read_surface(surface), vertex_order(surface, sphere)
    frame = None if template else FSAVERAGE
    if to_surface and to_sphere and not template:
        other = read_surface(to_surface)
        ball = read_sphere(to_sphere, of=other)
        target, frame = template_from_surface(other, ball), registered_to(to_sphere, ball)
    elif to_surface or to_sphere:
        raise InputError("give both --to-surface and --to-sphere, and no --template with them.")
    else:
        target = registration_target(hemi, template)
    found = register(mesh, read_sphere(sphere, of=mesh), target, rigid_only=rigid)
    return RegisteredSphere(
        **write_measured_sphere(
            out_dir, mesh, found.sphere, hemi, registered=True, to=frame, order=order
        ),
        depth=write_map(out_dir / "depth.shape.gii", found.depth, hemi, order=order),
        score=found.score,
        failed=found.failed,
        converged=found.converged,
        residual=found.residual,
        iterations=found.iterations,
    )
