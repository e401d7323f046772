"""Write a warp and its inverse as ANTs does: a displacement field beside an affine transform."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from morphosphere.io.itk import write_affine, write_displacements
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
