from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi, Sphere, Surface


class SymmetricSphere(NamedTuple):
    """A right hemisphere's sphere is mirrored. ``failed`` is as for sphere-register."""

    sphere: Path
    score: float
    failed: bool


def symmetric_register(
    surface: Surface,
    sphere: Sphere,
    *,
    out_dir: Path,
    hemi: Hemi,
    templates: Annotated[
        list[Path] | None, "A study's left and then right template, in place of fsaverage."
    ] = None,
) -> SymmetricSphere:
    """Register a left hemisphere, or a mirrored right one, to the mean of both templates."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, read_sphere, read_surface, vertex_order, write_sphere
    from morphosphere.studies.surfaces.spheres import SYMMETRIC, registration_target
    from morphosphere.surface import register, symmetric_template
    from morphosphere.surface.registration.symmetric import as_left

    if templates and len(templates) != 2:
        raise InputError(f"--templates takes 2 files, the left one first, not {len(templates)}.")
    hemisphere(surface, sphere, given=hemi, ordered=False)
    mesh, order = read_surface(surface), vertex_order(surface, sphere)
    left, right = templates or (None, None)
    target = symmetric_template(registration_target("L", left), registration_target("R", right))
    found = register(as_left(mesh, hemi), as_left(read_sphere(sphere, of=mesh), hemi), target)
    path = write_sphere(out_dir / "sphere.surf.gii", found.sphere, hemi, to=SYMMETRIC, order=order)
    return SymmetricSphere(path, found.score, found.failed)
