"""The Human Connectome Project's conventions: CIFTI files, and reversed curvature and depth."""

import re
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.cifti2.cifti2 import Cifti2HeaderError
from nibabel.cifti2.parse_cifti2 import Cifti2Parser
from nibabel.nifti1 import Nifti1Extension
from nibabel.nifti2 import Nifti2Header, Nifti2Image

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.limits import MAX_UNPACKED_BYTES, MAX_VERTICES, require_at_most, require_size
from morphosphere.io.label_tables import parcellation
from morphosphere.io.voxel_files import (
    Layout,
    first_bytes,
    read_layout,
    require_whole,
    stored_values,
)

_STRUCTURES = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}
_FOLDING = re.compile(r"(^|[._])(sulc|curv|curvature)(_MSM\w+)?\.", re.IGNORECASE)
# Our maps have the sign of their GIFTI twins. Workbench keeps a map's note when it merges files.
_AS_STORED = "MorphosphereSign"
_CIFTI_EXTENSION = 32
_NAMED_MAP = (
    "<NamedMap><MetaData><MD><Name>{note}</Name><Value>true</Value></MD></MetaData>"
    "<MapName>{name}</MapName></NamedMap>"
)
_DENSE_SCALARS = (
    '<CIFTI Version="2"><Matrix><MatrixIndicesMap AppliesToMatrixDimension="0" '
    'IndicesMapToDataType="CIFTI_INDEX_TYPE_SCALARS">{maps}</MatrixIndicesMap>'
    '<MatrixIndicesMap AppliesToMatrixDimension="1" '
    'IndicesMapToDataType="CIFTI_INDEX_TYPE_BRAIN_MODELS">{places}</MatrixIndicesMap>'
    "</Matrix></CIFTI>"
)
_XML = re.compile(rb"<CIFTI.*</CIFTI>", re.DOTALL)
_HCP_MESH = re.compile(r"\.(native|\d+k_fs_(LR|L|R))\.")


def is_cifti(path: Path) -> bool:
    """Whether the name is that of a dense CIFTI file."""
    return path.name.lower().endswith((".dscalar.nii", ".dtseries.nii", ".dlabel.nii"))


def has_reversed_sign(path: Path) -> bool:
    """Whether it is a curvature or sulcal depth map from HCP, or in another program's CIFTI."""
    if not _FOLDING.search(path.name):
        return False
    if is_cifti(path):
        return _AS_STORED.encode() not in first_bytes(path, read_layout(path).offset)
    return bool(_HCP_MESH.search(path.name))


def write_scalars(path: Path, name: str, sides: Mapping[str, tuple[Floats, Booleans]]) -> Path:
    """A ``.dscalar.nii``, from each hemisphere's values (n,) or (n, maps) and vertices to keep."""
    ordered = sorted(sides.items())
    rows = np.vstack([values.reshape(len(kept), -1)[kept] for _, (values, kept) in ordered]).T
    names = [name] if len(rows) == 1 else [f"{name} {k + 1}" for k in range(len(rows))]
    maps = "".join(_NAMED_MAP.format(note=_AS_STORED, name=escape(one)) for one in names)
    places = _brain_models(
        tuple((hemi, kept.astype(bool).tobytes()) for hemi, (_, kept) in ordered)
    )
    # nibabel's own writer takes 0.4 s for the vertices' names, and a scan has dozens of maps.
    header: Any = Nifti2Header()
    header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    header.extensions.append(
        Nifti1Extension(_CIFTI_EXTENSION, _DENSE_SCALARS.format(maps=maps, places=places).encode())
    )
    image: Any = Nifti2Image(rows.astype(np.float32)[None, None, None, None], None, header)
    path.write_bytes(image.to_bytes())
    return path


@lru_cache(maxsize=1)
def _brain_models(masks: tuple[tuple[str, bytes], ...]) -> str:
    text, offset = "", 0
    for hemi, mask in masks:
        vertices = np.flatnonzero(np.frombuffer(mask, bool)).tolist()
        text += (
            f'<BrainModel IndexOffset="{offset}" IndexCount="{len(vertices)}" '
            f'ModelType="CIFTI_MODEL_TYPE_SURFACE" BrainStructure="{_STRUCTURES[hemi]}" '
            f'SurfaceNumberOfVertices="{len(mask)}">'
            f"<VertexIndices>{' '.join(map(str, vertices))}</VertexIndices></BrainModel>"
        )
        offset += len(vertices)
    return text


def read_values(path: Path, hemi: str | None) -> Floats:
    """One hemisphere of a dense file, with NaN at the vertices that it leaves out."""
    return _hemisphere(path, hemi)[0].squeeze()


def read_labels(path: Path, hemi: str | None) -> Labels:
    """One hemisphere of a ``.dlabel.nii``, without the regions that lie only elsewhere."""
    values, everywhere, maps = _hemisphere(path, hemi)
    if len(tables := getattr(maps, "label", [])) != 1:
        raise InputError(f"holds {len(tables)} parcellations, where one is needed.")
    elsewhere = set(np.setdiff1d(everywhere, values).tolist())
    rows = [
        (int(key), name, rgba) for key, (name, rgba) in tables[0].items() if key not in elsewhere
    ]
    return parcellation(np.nan_to_num(values[:, 0], nan=-1), rows)


def _hemisphere(path: Path, hemi: str | None) -> tuple[Floats, Floats, Any]:
    """Its values (vertices, maps), the whole file's, and the axis that describes the maps."""
    layout = read_layout(path)
    require_size(MAX_UNPACKED_BYTES, layout.n_bytes, "Split it.")
    require_whole(layout)
    maps, places = _axes(layout)
    wanted = [_STRUCTURES[hemi]] if hemi else _STRUCTURES.values()
    found = [part for part in places.iter_structures() if part[0] in wanted]
    if not found:
        raise InputError(f"holds no {' or '.join(wanted)}.")
    if len(found) > 1:
        raise InputError(
            "is a CIFTI file, and nothing says which hemisphere to take. Name the side, "
            "with `morphosphere import-map --hemi L` or `import-surface --hemi L`."
        )
    name, columns, model = found[0]
    require_at_most(MAX_VERTICES, model.nvertices[name], "vertices")
    with stored_values(layout) as stored:
        rows = np.asarray(stored).reshape(layout.shape[4:]).T
    values = np.full((model.nvertices[name], rows.shape[1]), np.nan)
    values[model.vertex] = rows[columns]
    return values, rows, maps


def _axes(layout: Layout) -> tuple[Any, Any]:
    """What each row and each column stands for, from the XML in the header's extension."""
    if not (xml := _XML.search(first_bytes(layout.path, layout.offset))):
        raise ValueError("it has no CIFTI header")
    parser: Any = Cifti2Parser()
    try:
        parser.parse(string=xml[0])
        return parser.header.get_axis(0), parser.header.get_axis(1)
    except Cifti2HeaderError as error:
        raise ValueError(error) from error
