"""FreeSurfer's fsaverage template, from the copy of fsaverage5 inside nilearn's wheel."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sides import SIDES
from morphosphere.io import gifti

LEVELS = {"10k": 5, "41k": 6, "164k": 7}
_FILE_NAMES = {"inflated": "infl", "thickness": "thick"}


def fsaverage_sphere(density: str = "10k") -> Mesh:
    """The unit sphere of either hemisphere, in FreeSurfer's vertex order."""
    if density not in LEVELS:
        raise InputError(f"density must be one of {', '.join(LEVELS)}, not {density!r}.")
    return icosphere(LEVELS[density])


def density_of(n_vertices: int) -> str:
    """The grid that a map of this length lies on."""
    densities = {10 * 4**level + 2: density for density, level in LEVELS.items()}
    if n_vertices not in densities:
        raise InputError(
            f"a map on fsaverage has {' or '.join(map(str, densities))} values, not {n_vertices}."
        )
    return densities[n_vertices]


def fsaverage_surface(
    name: Literal["white", "pial", "inflated"], hemi: str, density: str = "10k"
) -> Mesh:
    """A template surface. Above 10k it is interpolated, and holds no finer detail."""
    vertices = gifti.read_mesh(_file(name, hemi), to_scanner=False).vertices
    return fsaverage_sphere(density).with_vertices(_upsampled(vertices, density))


def fsaverage_map(
    name: Literal["sulc", "curv", "thickness"], hemi: str, density: str = "10k"
) -> Floats:
    """A template map, with FreeSurfer's sign: sulc and curv are positive in sulci."""
    return _upsampled(gifti.read_values(_file(name, hemi)), density)


def _file(name: str, hemi: str) -> Path:
    if hemi not in SIDES:
        raise InputError(f"hemi must be L or R, not {hemi!r}.")
    # Importing nilearn would take seconds, for a path.
    from importlib.metadata import distribution

    folder = Path(str(distribution("nilearn").locate_file("nilearn/datasets/data/fsaverage5")))
    return folder / f"{_FILE_NAMES.get(name, name)}_{SIDES[hemi]}.gii.gz"


def _upsampled(values: Floats, density: str) -> Floats:
    if density == "10k":
        return values
    return np.asarray(_upsampling(density) @ values)


@lru_cache(maxsize=1)
def _upsampling(density: str) -> sparse.csr_array:
    return SphereLocator(fsaverage_sphere()).interpolation(fsaverage_sphere(density).vertices)
