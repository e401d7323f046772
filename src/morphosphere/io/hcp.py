"""The Human Connectome Project's conventions: CIFTI files, and reversed curvature and depth."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.cifti2.cifti2 import Cifti2Image
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

_STRUCTURES = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}
_FOLDING = re.compile(r"(^|[._])(sulc|curv|curvature)(_MSM\w+)?\.", re.IGNORECASE)
_HCP_MESH = re.compile(r"\.(native|\d+k_fs_(LR|L|R))\.")


def is_cifti(path: Path) -> bool:
    return path.name.lower().endswith(".dscalar.nii")


def has_reversed_sign(path: Path) -> bool:
    """Whether the name is that of a curvature or sulcal depth map from HCP or in CIFTI."""
    return bool(_FOLDING.search(path.name) and (is_cifti(path) or _HCP_MESH.search(path.name)))


def read_values(path: Path, hemi: str | None) -> Floats:
    """One hemisphere of a dense scalar file, with NaN at the vertices that it leaves out."""
    if hemi is None:
        raise InputError(
            "is a CIFTI file, and nothing says which hemisphere to take. "
            "Extract one with `morphosphere import-map --hemi L`."
        )
    try:
        image: Any = Cifti2Image.from_filename(path)
    except (HeaderDataError, ImageFileError, WrapStructError) as error:
        raise ValueError(error) from error
    for name, columns, model in image.header.get_axis(1).iter_structures():
        if name == _STRUCTURES[hemi]:
            values = np.full((model.nvertices[name], image.shape[0]), np.nan)
            values[model.vertex] = image.get_fdata()[:, columns].T
            return values.squeeze()
    raise InputError(f"holds no {_STRUCTURES[hemi]}.")
