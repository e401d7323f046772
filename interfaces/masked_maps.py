"""Read a map so that the medial wall cannot enter what follows."""

from pathlib import Path

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.io.surfaces import read_map, read_mask
from morphosphere.surface.masks import without_wall


def read_masked(path: Path, mesh: Mesh, mask: Path | None, hemi: str | None) -> Floats:
    """A map with NaN outside the mask or, with no mask, on a medial wall of zeros."""
    inside = read_mask(mask, mesh.n_vertices, hemi) if mask else None
    return without_wall(mesh, read_map(path, mesh.n_vertices, hemi), inside)
