"""Which template a sphere is registered to, going by all that its file says."""

from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.io import coefficients, gifti, surface_names
from morphosphere.io.files import reading
from morphosphere.io.surface_names import FSAVERAGE, FSLR, UNREGISTERED
from morphosphere.io.surfaces import vertex_order

# The first two vertices of every standard fsLR sphere, but for their signs.
_FSLR_CORNERS = [[0.85065, 0, 0.52573], [0, 0.52573, 0.85065]]
_FSLR_SIZES = (4002, 7842, 32492, 59292, 163842)
# Templates from build-template are laid out on fsaverage's grid.
_ON_FSAVERAGE_GRID = (None, FSAVERAGE, "study")


def registered_to(path: Path, sphere: Mesh) -> str | None:
    """A template's name, or UNREGISTERED; None if nothing says. ``sphere`` is the file's."""
    with reading(path, "a sphere", text=True):
        noted = gifti.registration(path) if gifti.is_gifti(path) else None
    is_fslr = sphere.n_vertices in _FSLR_SIZES and np.allclose(
        np.abs(sphere.vertices[:2]), _FSLR_CORNERS, atol=1e-4
    )
    return noted or (FSLR if is_fslr else surface_names.registration(path))


def require_fsaverage(path: Path, sphere: Mesh, otherwise: str) -> None:
    """Refuse a sphere that is registered to another template, or to none."""
    if (template := registered_to(path, sphere)) not in _ON_FSAVERAGE_GRID:
        instead = "" if template == UNREGISTERED else f", but to {template}"
        raise InputError(
            f"{path} is not registered to fsaverage{instead}. Give sphere.reg, a "
            f"space-fsaverage sphere or the result of sphere-register, or {otherwise}."
        )


def require_one_template(spheres: dict[Path, Mesh]) -> None:
    """Refuse spheres that are registered to different templates, or only one to any."""
    found = {registered_to(path, sphere): path for path, sphere in spheres.items()}
    named = [f"{path} to {one}" for one, path in found.items() if one]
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
    if len(known := [one for one in named if one not in (None, UNREGISTERED)]) > 1:
        raise InputError(
            f"{named[known[0]]} belongs to a sphere that is registered to {known[0]}, but "
            f"{named[known[1]]} to one registered to {known[1]}, so their places do not "
            "correspond. From fsaverage to fsLR, the sphere that fits is "
            "fs_LR-deformed_to-fsaverage."
        )
    # A series on a sphere of its own takes a template's mesh, but not its anatomy.
    is_foreign = UNREGISTERED in frames and registered_to(path, sphere) != UNREGISTERED
    return None if is_foreign else vertex_order(path)
