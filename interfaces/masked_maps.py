"""Read a map so that the medial wall cannot enter what follows."""

from pathlib import Path

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.io.surfaces import read_map, read_mask, read_single_map
from morphosphere.surface.masks import without_wall


def read_masked(
    path: Path, mesh: Mesh, mask: Path | None, hemi: str | None, *, single: bool = False
) -> Floats:
    """A map with NaN outside the mask or, with no mask, on a medial wall of zeros."""
    inside = read_mask(mask, mesh.n_vertices, hemi) if mask else None
    read = read_single_map if single else read_map
    return without_wall(mesh, read(path, mesh.n_vertices, hemi), inside)
