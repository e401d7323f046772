"""Which template a sphere is registered to, going by all that its file says."""

from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.io import coefficients, gifti, surface_names
from morphosphere.io.files import reading
from morphosphere.io.surface_names import FSAVERAGE, FSLR, UNREGISTERED, UNSTATED
from morphosphere.io.surfaces import vertex_order

# The first two vertices of every standard fsLR sphere, but for their signs.
_FSLR_CORNERS = [[0.85065, 0, 0.52573], [0, 0.52573, 0.85065]]
_FSAVERAGE_SIZES = (10242, 40962, 163842)
_FSLR_SIZES = (4002, 7842, 32492, 59292, 163842)
# Templates from build-template are laid out on fsaverage's grid.
_ON_FSAVERAGE_GRID = (None, FSAVERAGE, "study")


def registered_to(path: Path, sphere: Mesh) -> str | None:
    """A template's name, UNREGISTERED or UNSTATED. ``sphere`` is the file's.

    It is None for one that was registered here, to a template on fsaverage's grid.
    """
    with reading(path, "a sphere", text=True):
        noted = gifti.registration(path) if gifti.is_gifti(path) else None
        is_ours = gifti.is_gifti(path) and gifti.is_marked_registered(path)
    is_fslr = sphere.n_vertices in _FSLR_SIZES and np.allclose(
        np.abs(sphere.vertices[:2]), _FSLR_CORNERS, atol=1e-4
    )
    said = noted or (FSLR if is_fslr else surface_names.registration(path))
    return said or (None if is_ours or _is_fsaverage_grid(sphere) else UNSTATED)


def _is_fsaverage_grid(sphere: Mesh) -> bool:
    if sphere.n_vertices not in _FSAVERAGE_SIZES:
        return False
    start = icosphere(2).vertices
    return np.allclose(sphere.vertices[: len(start)], start, atol=1e-3)


def require_fsaverage(path: Path, sphere: Mesh, otherwise: str) -> None:
    """Refuse a sphere that is registered to another template, or to none, or that does not say."""
    if (template := registered_to(path, sphere)) == UNSTATED:
        raise InputError(
            f"nothing shows that {path} is registered to fsaverage. If it is, give the result of "
            "import-sphere, which checks that against the surface, or put space-fsaverage in its "
            f"name. Otherwise use sphere-register, or {otherwise}."
        )
    if template not in _ON_FSAVERAGE_GRID:
        instead = "" if template == UNREGISTERED else f", but to {template}"
        raise InputError(
            f"{path} is not registered to fsaverage{instead}. Give sphere.reg, a "
            f"space-fsaverage sphere or the result of sphere-register, or {otherwise}."
        )


def require_one_template(spheres: dict[Path, Mesh]) -> None:
    """Refuse spheres that are registered to different templates, or only one to any."""
    found = {registered_to(path, sphere): path for path, sphere in spheres.items()}
    named = [f"{path} to {one}" for one, path in found.items() if one not in (None, UNSTATED)]
    if len(named) > 1:
        advice = (
            "Give the registered sphere, such as sphere.reg or the result of sphere-register."
            if UNREGISTERED in found
            else "From fsaverage to fsLR, the sphere that fits is fs_LR-deformed_to-fsaverage."
        )
        raise InputError(
            f"the spheres are registered to different templates: {named[0]}, but {named[1]}. "
            + advice
        )


def evaluated_order(path: Path, sphere: Mesh, *series: Path) -> str | None:
    """The template whose vertices stored coefficients give values at, on the sphere of ``path``.

    Refuses those that were fitted in the registration to another template.
    """
    frames = {coefficients.registration(one): one for one in series}
    named = frames | {registered_to(path, sphere): path}
    if len(known := [one for one in named if one not in (None, UNREGISTERED, UNSTATED)]) > 1:
        raise InputError(
            f"{named[known[0]]} belongs to a sphere that is registered to {known[0]}, but "
            f"{named[known[1]]} to one registered to {known[1]}, so their places do not "
            "correspond. From fsaverage to fsLR, the sphere that fits is "
            "fs_LR-deformed_to-fsaverage."
        )
    # A series on a sphere of its own takes a template's mesh, but not its anatomy.
    is_foreign = UNREGISTERED in frames and registered_to(path, sphere) != UNREGISTERED
    return None if is_foreign else vertex_order(path)
