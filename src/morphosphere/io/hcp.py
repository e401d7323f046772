"""The Human Connectome Project's conventions: CIFTI files, and reversed curvature and depth."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.cifti2.cifti2 import Cifti2HeaderError
from nibabel.cifti2.parse_cifti2 import Cifti2Parser

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_UNPACKED_BYTES, MAX_VERTICES, require_at_most, require_size
from morphosphere.io.voxel_files import (
    Layout,
    first_bytes,
    read_layout,
    require_whole,
    stored_values,
)

_STRUCTURES = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}
_FOLDING = re.compile(r"(^|[._])(sulc|curv|curvature)(_MSM\w+)?\.", re.IGNORECASE)
_XML = re.compile(rb"<CIFTI.*</CIFTI>", re.DOTALL)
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
    layout = read_layout(path)
    require_size(MAX_UNPACKED_BYTES, layout.n_bytes, "Split it.")
    require_whole(layout)
    for name, columns, model in _brain_models(layout).iter_structures():
        if name == _STRUCTURES[hemi]:
            require_at_most(MAX_VERTICES, model.nvertices[name], "vertices")
            with stored_values(layout) as stored:
                rows = np.asarray(stored).reshape(layout.shape[4:]).T
            values = np.full((model.nvertices[name], rows.shape[1]), np.nan)
            values[model.vertex] = rows[columns]
            return values.squeeze()
    raise InputError(f"holds no {_STRUCTURES[hemi]}.")


def _brain_models(layout: Layout) -> Any:
    """What each column stands for, from the XML in the header's extension."""
    if not (xml := _XML.search(first_bytes(layout.path, layout.offset))):
        raise ValueError("it has no CIFTI header")
    parser: Any = Cifti2Parser()
    try:
        parser.parse(string=xml[0])
        return parser.header.get_axis(1)
    except Cifti2HeaderError as error:
        raise ValueError(error) from error
