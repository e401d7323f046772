"""Between fsLR and fsaverage, by the spheres in TemplateFlow's folder."""

from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.io.registrations import registered_to, require_fsaverage
from morphosphere.io.surface_names import FSAVERAGE, FSLR
from morphosphere.io.surfaces import hemisphere, read_sphere, vertex_order
from morphosphere.io.templateflow import FSLR_DENSITIES, FSLR_DENSITY, fslr_sphere


def fslr_grid(hemi: str | None, density: str = FSLR_DENSITY) -> Path:
    """The sphere that has fsLR's vertices at their places on fsaverage."""
    return fslr_sphere(density).file(_known(hemi))


def fslr_density(path: Path, n_vertices: int) -> str | None:
    """Of a map or parcellation on fsLR; None for another. At 164k, the file must say so."""
    order, density = vertex_order(path), FSLR_DENSITIES.get(n_vertices)
    return density if order == FSLR or (order is None and density != "164k") else None


def on_fsaverage(path: Path, sphere: Mesh, hemi: str | None, otherwise: str) -> Mesh:
    """The sphere of this file, registered to fsaverage. One on fsLR is moved there."""
    if registered_to(path, sphere) != FSLR:
        require_fsaverage(path, sphere, otherwise)
        return sphere
    try:
        hemi = _known(hemi or hemisphere(path))
        standard = read_sphere(fslr_sphere(on_fsaverage=False).file(hemi))
        deformed = read_sphere(fslr_grid(hemi))
    except InputError as error:
        raise InputError(
            f"{path} is not registered to {FSAVERAGE}, but to {FSLR}. These are different "
            f"templates, which fs_LR-deformed_to-fsaverage would join, but {error}"
        ) from error
    moved = SphereLocator(standard).interpolation(sphere.vertices) @ deformed.vertices
    return unit_sphere(sphere.with_vertices(moved))


def _known(hemi: str | None) -> str:
    if hemi is None:
        raise InputError(
            "no file says which hemisphere this is, and fsLR differs between them. Put lh. or "
            "hemi-L_ in a name."
        )
    return hemi
