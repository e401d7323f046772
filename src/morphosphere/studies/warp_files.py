"""A warp and its inverse as ANTs stores them: a displacement field beside an affine transform."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.io.itk import read_displacements, write_affine, write_displacements
from morphosphere.registration.warping.warp import Warp


def write_warp(folder: Path, prefix: str, warp: Warp) -> dict[str, Path]:
    """Fixed points pass through ``warp`` and then ``xfm``.

    Moving points pass through ``inverse_xfm`` and then ``inverse_warp``.
    """
    bend = replace(warp, matrix=np.eye(4))
    matrices = {"xfm": warp.matrix, "inverse_xfm": np.linalg.inv(warp.matrix)}
    fields = {"warp": bend.displacements(), "inverse_warp": bend.inverse().displacements()}
    return {
        **{name: write_affine(folder / f"{prefix}{name}.txt", m) for name, m in matrices.items()},
        **{
            name: write_displacements(folder / f"{prefix}{name}.nii.gz", field)
            for name, field in fields.items()
        },
    }


def read_warp(path: Path, matrix: Floats) -> Warp:
    """From the file ``warp`` of ``write_warp``, and the matrix in its ``xfm``."""
    field = read_displacements(path)
    to_voxels = np.linalg.inv(field.affine[:3, :3]).astype(np.float32)
    return Warp(matrix, field.affine, np.tensordot(to_voxels, field.values, (1, 3)))
