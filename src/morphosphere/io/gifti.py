"""GIFTI surfaces, maps and labels, written so that Connectome Workbench opens them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from nibabel.affines import apply_affine
from nibabel.gifti import gifti

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import STORED_RADIUS
from morphosphere.io.freesurfer import tkr_to_scanner
from morphosphere.io.gifti_parsing import declared_vertices, head, load, metadata

STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}
_UNKNOWN, _SCANNER = 0, 1  # NIFTI_XFORM_UNKNOWN and NIFTI_XFORM_SCANNER_ANAT
_UNREGISTERED = "UnregisteredSphere"
_SPACE = "CoordinateSpace"


def is_gifti(path: Path) -> bool:
    return path.name.lower().endswith((".gii", ".gii.gz"))


def vertices_and_side(path: Path) -> tuple[int | None, str | None]:
    """What the file's own header gives of each."""
    structure = metadata(text := head(path), "AnatomicalStructurePrimary") or ""
    found = re.match(r"Cortex([LR])", structure)
    return declared_vertices(text), found[1] if found else None


def coordinate_space(path: Path) -> str | None:
    """The ``space`` that ``write_surface`` was given, if this is such a file."""
    return metadata(head(path), _SPACE) if is_gifti(path) else None


def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    image = load(path)
    points, faces = (image.get_arrays_from_intent(kind) for kind in ("pointset", "triangle"))
    if not points or not faces:
        raise InputError("holds no vertices and triangles, where a surface is needed.")
    vertices = np.asarray(points[0].data, np.float64)
    return Mesh(_in_scanner(vertices, points[0]) if to_scanner else vertices, faces[0].data)


def read_values(path: Path) -> Floats:
    """All data arrays; (n,) or (n, columns)."""
    image = _load_by_vertex(path)
    if image.get_arrays_from_intent("pointset") or not image.darrays:
        raise InputError("is a surface or is empty, where a per-vertex map is needed.")
    return np.column_stack([array.data for array in image.darrays]).astype(np.float64).squeeze()


def read_labels(path: Path) -> Labels:
    image = _load_by_vertex(path)
    if not image.labeltable.labels or len(image.darrays) != 1:
        raise InputError("needs one array and a label table to serve as a parcellation.")
    regions = {
        int(label.key): Region(
            getattr(label, "label", None) or str(label.key),
            (label.red or 0.0, label.green or 0.0, label.blue or 0.0, label.alpha or 0.0),
        )
        for label in image.labeltable.labels
    }
    return Labels(np.asarray(image.darrays[0].data, np.int32).ravel(), regions)


def write_surface(
    path: Path,
    mesh: Mesh,
    hemi: str | None = None,
    kind: Literal["Anatomical", "Inflated", "Spherical"] = "Anatomical",
    meta: Mapping[str, str] | None = None,
    *,
    space: str | None = None,
) -> Path:
    """Write a surface. Anatomical ones are marked as scanner RAS.

    ``space`` names the image space that the coordinates belong to, such as T1w or a template.
    """
    meta = {**({_SPACE: space} if space else {}), **(meta or {})}
    frame = _SCANNER if kind == "Anatomical" else _UNKNOWN
    points = gifti.GiftiDataArray(
        mesh.vertices.astype(np.float32),
        intent="pointset",
        encoding="B64BIN",
        coordsys=gifti.GiftiCoordSystem(frame, frame),
        meta={**_structure(hemi), "GeometricType": kind, **meta},
    )
    faces = _array(mesh.faces, "triangle", {"TopologicalType": "Closed"})
    return _save(path, [points, faces], hemi)


def stored_sphere(sphere: Mesh) -> Mesh:
    """A unit sphere exactly as ``write_sphere`` stores it: radius 100, in float32."""
    return sphere.with_vertices((STORED_RADIUS * sphere.vertices).astype(np.float32))


def write_sphere(
    path: Path, sphere: Mesh, hemi: str | None = None, *, registered: bool = True
) -> Path:
    """Write a unit sphere with radius 100."""
    meta = None if registered else {_UNREGISTERED: "true"}
    return write_surface(path, stored_sphere(sphere), hemi, "Spherical", meta)


def is_marked_unregistered(path: Path) -> bool:
    return _UNREGISTERED.encode() in head(path)


def write_map(
    path: Path, values: Floats, hemi: str | None = None, intent: str | None = None
) -> Path:
    """Write values (n,) or (n, columns), one array per column, named after the file."""
    name = path.name.split(".")[0]
    intent = intent or ("shape" if ".shape." in path.name else "none")
    columns = np.asarray(values, np.float32).reshape(len(values), -1).T
    names = [name] if len(columns) == 1 else [f"{name} {k + 1}" for k in range(len(columns))]
    arrays = [_array(c, intent, {"Name": n}) for c, n in zip(columns, names, strict=True)]
    return _save(path, arrays, hemi)


def write_labels(path: Path, labels: Labels, hemi: str | None = None) -> Path:
    table = gifti.GiftiLabelTable()
    # Workbench keeps the name ??? for key 0.
    names = {int(key): f"unlabelled {key}" if key else "???" for key in np.unique(labels.keys)}
    unnamed = {key: Region(name, (1.0, 1.0, 1.0, 0.0)) for key, name in names.items()}
    for key, region in sorted((unnamed | labels.regions).items()):
        label: Any = gifti.GiftiLabel(key, *region.colour)
        label.label = region.name
        table.labels.append(label)
    array = _array(labels.keys.astype(np.int32), "label", {"Name": path.name.split(".")[0]})
    return _save(path, [array], hemi, table)


def write_mask(path: Path, mask: Booleans, hemi: str | None = None) -> Path:
    regions = {1: Region("included", (0.55, 0.7, 0.85, 1.0))}
    return write_labels(path, Labels(mask.astype(np.int32), regions), hemi)


def _in_scanner(vertices: Floats, array: Any) -> Floats:
    """Programs that move FreeSurfer's coordinates leave its account of them partly in place."""
    frame, keys = array.coordsys, [f"VolGeom{vector}_{axis}" for vector in "XYZC" for axis in "RAS"]
    geometry = np.array([array.meta.get(key, "nan") for key in keys], float).reshape(4, 3)
    # fMRIPrep zeroes the centre once it has added it, and keeps the matrix that would add it again.
    is_centred = not geometry[3].any()
    if frame.dataspace != _SCANNER and frame.xformspace == _SCANNER:
        matrix = np.reshape(frame.xform, (4, 4))
        is_stale = is_centred and matrix[:3, 3].any()
        return vertices if is_stale else np.asarray(apply_affine(matrix, vertices))
    # Workbench, which moves HCP's surfaces, keeps the centre and names the space Talairach.
    if frame.dataspace != _UNKNOWN or is_centred or np.isnan(geometry).any():
        return vertices
    return tkr_to_scanner(vertices, geometry[:3].T, geometry[3])


def _load_by_vertex(path: Path) -> Any:
    """A file may list the vertices that its rows belong to. The rows then come in their order."""
    image = load(path)
    for listing in image.get_arrays_from_intent("node index"):
        image.darrays.remove(listing)
        order = np.argsort(vertices := listing.data.ravel())
        if not np.array_equal(vertices[order], np.arange(len(order))):
            raise InputError("has values for some vertices only. Save it with one for each.")
        for array in image.darrays:
            array.data = array.data[order]
    return image


def _structure(hemi: str | None) -> dict[str, str]:
    return {"AnatomicalStructurePrimary": STRUCTURES.get(hemi or "", "Other")}


def _array(data: Any, intent: str, meta: Mapping[str, str]) -> Any:
    # Compressing floats takes longer than most methods do, and saves about a tenth.
    encoding = "B64BIN" if data.dtype.kind == "f" else "B64GZ"
    array: Any = gifti.GiftiDataArray(np.ascontiguousarray(data), intent, None, encoding, meta=meta)
    array.coordsys = None  # The format allows a frame on point sets only.
    return array


def _save(path: Path, arrays: list[Any], hemi: str | None, table: Any = None) -> Path:
    meta = gifti.GiftiMetaData(_structure(hemi))
    path.write_bytes(gifti.GiftiImage(darrays=arrays, meta=meta, labeltable=table).to_bytes())
    return path
