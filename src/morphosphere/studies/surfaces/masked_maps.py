"""Read a map so that the medial wall cannot enter what follows."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.io.files import naming
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.gifti import holds_labels, is_gifti
from morphosphere.io.surface_names import FSLR
from morphosphere.io.surfaces import read_map, read_mask, read_single_map, vertex_order
from morphosphere.surface.masks import without_wall

_IN_BOTH_TEMPLATES = 163842


def read_masked(
    path: Path, mesh: Mesh, mask: Path | None, hemi: str | None, *, single: bool = False
) -> Floats:
    """A map with NaN outside the mask or, with no mask, on a medial wall of zeros."""
    inside = read_mask(mask, mesh.n_vertices, hemi) if mask else None
    read = read_single_map if single else read_map
    values = read(path, mesh.n_vertices, hemi)
    with naming(path):
        _require_measurements(path, values, mesh)
        values = without_wall(mesh, values, inside)
        if np.isnan(values).all():
            raise InputError(f"has nothing but NaN inside {mask}.")
    return values


def _require_measurements(path: Path, values: Floats, mesh: Mesh) -> None:
    """Refuse a map that is not what the file says, or is not on this mesh."""
    is_labels = holds_labels(path) if is_gifti(path) else path.name.endswith(".dlabel.nii")
    if is_labels and np.nanmax(values) > 1:
        raise InputError(
            "is a parcellation, whose keys are no measurements. Use resample-labels or regions."
        )
    if (
        mesh.n_vertices == _IN_BOTH_TEMPLATES
        and vertex_order(path) == FSLR
        and np.array_equal(mesh.faces, fsaverage_sphere("164k").faces)
    ):
        raise InputError("is on fsLR, but the surface has fsaverage's order of vertices.")
