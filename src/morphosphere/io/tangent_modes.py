"""What turns tangent scores back into ODFs or tensors: a NumPy ``.npz`` archive."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.volume import Volume
from morphosphere.io.archives import open_archive

FORMAT = "morphosphere-modes"
FORMAT_VERSION = 1


class VoxelModes(NamedTuple):
    """Means (voxels, ...) and modes (voxels, k, dimension), with the first index fastest."""

    kind: str
    region: Volume
    mean: Floats
    modes: Floats


def write_modes(path: Path, kind: str, region: Volume, mean: Floats, modes: Floats) -> Path:
    """Store a mean and modes for each voxel of the mask ``region``, as in ``VoxelModes``."""
    np.savez(
        path,
        format=FORMAT,
        format_version=FORMAT_VERSION,
        kind=kind,
        mask=region.values,
        affine=region.affine,
        mean=mean.astype(np.float32),
        modes=modes,
    )
    return path


def read_modes(path: Path) -> VoxelModes:
    """What ``write_modes`` stored."""
    with open_archive(path, FORMAT, FORMAT_VERSION) as stored:
        region = Volume(stored["mask"], stored["affine"])
        return VoxelModes(str(stored["kind"]), region, stored["mean"], stored["modes"])
