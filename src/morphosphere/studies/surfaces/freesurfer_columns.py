"""The columns of aparc.stats, from files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.io.surfaces import read_single_map
from morphosphere.surface.regions import anatomical_stats


def freesurfer_columns(
    mesh: Mesh,
    labels: Labels,
    side: str | None,
    cortex: Booleans | None,
    thickness: Path | None,
    volume: Path | None,
    indices: Sequence[Path],
) -> dict[str, dict[int, float]]:
    """None without a map. FreeSurfer applies the cortex mask to the volume alone."""
    if not (thickness or volume or indices):
        return {}
    if len(indices) not in (0, 4):
        raise InputError(f"--indices takes the four maps of folding-indices, not {len(indices)}.")

    def read(path: Path) -> Floats:
        return read_single_map(path, mesh.n_vertices, side)

    return anatomical_stats(
        mesh,
        labels,
        thickness=read(thickness) if thickness else None,
        volume=np.where(True if cortex is None else cortex, read(volume), 0) if volume else None,
        indices=[read(path) for path in indices],
    )
