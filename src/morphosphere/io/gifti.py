"""GIFTI surfaces, maps and labels, written so that Connectome Workbench opens them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from nibabel.affines import apply_affine

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import STORED_RADIUS
from morphosphere.io.files import decoded_once
from morphosphere.io.freesurfer import tkr_to_scanner
from morphosphere.io.gifti_parsing import declared_vertices, head, load, metadata
from morphosphere.io.gifti_writing import GiftiArray, write_gifti
from morphosphere.io.label_tables import parcellation
from morphosphere.io.surface_names import UNREGISTERED

STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}
_UNKNOWN, _SCANNER = 0, 1  # NIFTI_XFORM_UNKNOWN and NIFTI_XFORM_SCANNER_ANAT
_REGISTERED, _UNREGISTERED = "RegisteredSphere", "UnregisteredSphere"
_REGISTERED_TO = "RegisteredTo"
_SPACE = "CoordinateSpace"
ORDER = "VertexOrder"


def is_gifti(path: Path) -> bool:
    """By the end of its name alone, compressed or not."""
    return path.name.lower().endswith((".gii", ".gii.gz"))


def vertices_and_side(path: Path) -> tuple[int | None, str | None]:
    """What the file's own header gives of each."""
    structure = metadata(text := head(path), "AnatomicalStructurePrimary") or ""
    sides = [word[0] for word in ("Left", "Right") if word in structure]
    return declared_vertices(text), sides[0] if len(sides) == 1 else None


def coordinate_space(path: Path) -> str | None:
    """The ``space`` that ``write_surface`` was given, if this is such a file."""
    return metadata(head(path), _SPACE) if is_gifti(path) else None


def vertex_order(path: Path) -> str | None:
    """The ``order`` that a writer here was given: the template whose vertices the file has."""
    return metadata(head(path), ORDER)


@decoded_once
def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    """The surface as stored, or where the file's account of its frame puts it."""
    stored, points = _surface(path)
    return stored.with_vertices(_in_scanner(stored.vertices, points)[0]) if to_scanner else stored


def possible_positions(path: Path) -> list[Mesh]:
    """Every place in scanner RAS that the file's account allows, the likeliest first."""
    stored, points = _surface(path)
    return [stored.with_vertices(vertices) for vertices in _in_scanner(stored.vertices, points)]


def has_certain_frame(path: Path) -> bool:
    """Whether the header says that the coordinates are the scanner's, or fMRIPrep made them so."""
    text = head(path)
    if b"SCANNER_ANAT" in text:
        return bool(re.search(rb"<DataSpace>[^/]*SCANNER_ANAT", text))
    return all(float(metadata(text, f"VolGeomC_{axis}") or 1) == 0 for axis in "RAS")


def read_values(path: Path) -> Floats:
    """All data arrays; (n,) or (n, columns). CAT12 keeps the surface in the same file."""
    if not (arrays := _data_arrays(_load_by_vertex(path))):
        raise InputError("is a surface or is empty, where a per-vertex map is needed.")
    return np.column_stack([array.data for array in arrays]).astype(np.float64).squeeze()


def holds_labels(path: Path) -> bool:
    """Whether the first array's intent says that its values are the keys of regions."""
    return b"NIFTI_INTENT_LABEL" in head(path)


def read_labels(path: Path) -> Labels:
    """A parcellation. Keys that the table does not name are regions too."""
    image = _load_by_vertex(path)
    if len(arrays := _data_arrays(image)) != 1:
        raise InputError(f"holds {len(arrays)} maps, where one parcellation is needed.")
    rows = [
        (int(row.key), getattr(row, "label", None), row.rgba) for row in image.labeltable.labels
    ]
    return parcellation(arrays[0].data.flatten(), rows)


def write_surface(
    path: Path | str,
    mesh: Mesh,
    hemi: str | None = None,
    kind: Literal["Anatomical", "Inflated", "Spherical"] = "Anatomical",
    meta: Mapping[str, str] | None = None,
    *,
    space: str | None = None,
    order: str | None = None,
) -> Path:
    """Write a surface. Anatomical ones are marked as scanner RAS.

    ``space`` names the image space that the coordinates belong to, such as T1w or a template.
    """
    path = Path(path)
    meta = {**({_SPACE: space} if space else {}), **(meta or {})}
    frame = "NIFTI_XFORM_SCANNER_ANAT" if kind == "Anatomical" else "NIFTI_XFORM_UNKNOWN"
    meta = {**_structure(hemi), "GeometricType": kind, **meta}
    points = GiftiArray(mesh.vertices, "pointset", meta, frame)
    faces = GiftiArray(mesh.faces, "triangle", {"TopologicalType": "Closed"})
    return _save(path, [points, faces], hemi, order)


def stored_sphere(sphere: Mesh) -> Mesh:
    """A unit sphere exactly as ``write_sphere`` stores it: radius 100, in float32."""
    return sphere.with_vertices((STORED_RADIUS * sphere.vertices).astype(np.float32))


def write_sphere(
    path: Path | str,
    sphere: Mesh,
    hemi: str | None = None,
    *,
    registered: bool | None = None,
    to: str | None = None,
    order: str | None = None,
) -> Path:
    """Write a unit sphere with radius 100. ``to`` names the template that it is registered to.

    ``registered`` alone says whether it is registered to fsaverage. By default nothing is claimed.
    """
    meta = {}
    if registered is False or to == UNREGISTERED:
        meta = {_UNREGISTERED: "true"}
    elif to or registered:
        meta = {_REGISTERED_TO: to} if to else {_REGISTERED: "true"}
    return write_surface(path, stored_sphere(sphere), hemi, "Spherical", meta, order=order)


def registration(path: Path) -> str | None:
    """What ``write_sphere`` noted: a template, or UNREGISTERED."""
    text = head(path)
    return UNREGISTERED if metadata(text, _UNREGISTERED) else metadata(text, _REGISTERED_TO)


def is_marked_registered(path: Path) -> bool:
    """Whether ``write_sphere`` was told that it is registered, and not to what."""
    # Release 0.2 marked only unregistered spheres, so its others are known by their place.
    is_earlier = path.name == "sphere.surf.gii" and path.with_name("provenance.json").is_file()
    return is_earlier or bool(metadata(head(path), _REGISTERED))


def write_map(
    path: Path | str,
    values: Floats,
    hemi: str | None = None,
    intent: str | None = None,
    *,
    order: str | None = None,
) -> Path:
    """Write values (n,) or (n, columns), one array per column, named after the file."""
    path = Path(path)
    name = path.name.split(".")[0]
    intent = intent or ("shape" if ".shape." in path.name else "none")
    columns = np.asarray(values, np.float32).reshape(len(values), -1).T
    names = [name] if len(columns) == 1 else [f"{name} {k + 1}" for k in range(len(columns))]
    arrays = [GiftiArray(c, intent, {"Name": n}) for c, n in zip(columns, names, strict=True)]
    return _save(path, arrays, hemi, order)


def write_labels(
    path: Path | str, labels: Labels, hemi: str | None = None, *, order: str | None = None
) -> Path:
    """Write a parcellation. The format has no negative keys, so those are changed."""
    path = Path(path)
    labels = labels.without_negative_keys()
    array = GiftiArray(labels.keys.astype(np.int32), "label", {"Name": path.name.split(".")[0]})
    return _save(path, [array], hemi, order, labels.regions)


def write_mask(
    path: Path | str, mask: Booleans, hemi: str | None = None, *, order: str | None = None
) -> Path:
    """As a label file, in which key 1 is called included."""
    path = Path(path)
    regions = {1: Region("included", (0.55, 0.7, 0.85, 1.0))}
    return write_labels(path, Labels(mask.astype(np.int32), regions), hemi, order=order)


def _surface(path: Path) -> tuple[Mesh, Any]:
    image = load(path)
    points, faces = (image.get_arrays_from_intent(kind) for kind in ("pointset", "triangle"))
    if not points or not faces:
        raise InputError("holds no vertices and triangles, where a surface is needed.")
    if len(points) > 1:
        raise InputError(f"holds {len(points)} surfaces, where one is needed. Split it.")
    return Mesh(np.asarray(points[0].data, np.float64), faces[0].data), points[0]


def _data_arrays(image: Any) -> list[Any]:
    """A surface may come with its normals, which are no map."""
    kinds = ["pointset", "triangle"]
    kinds += ["vector"] if image.get_arrays_from_intent("pointset") else []
    geometry = [array for kind in kinds for array in image.get_arrays_from_intent(kind)]
    return [array for array in image.darrays if array not in geometry]


def _in_scanner(vertices: Floats, array: Any) -> list[Floats]:
    """Programs that move FreeSurfer's coordinates leave its account of them partly in place."""
    spaces = {frame.dataspace for frame in array.frames} or {_UNKNOWN}
    if _SCANNER in spaces:
        return [vertices]
    keys = [f"VolGeom{vector}_{axis}" for vector in "XYZC" for axis in "RAS"]
    geometry = np.array([array.meta.get(key, "nan") for key in keys], float).reshape(4, 3)
    # fMRIPrep zeroes the centre once it has added it, and keeps the matrix that would add it again.
    is_centred = not geometry[3].any()
    if matrices := [np.reshape(f.xform, (4, 4)) for f in array.frames if f.xformspace == _SCANNER]:
        if not np.allclose(matrices, matrices[0], atol=1e-3):
            raise InputError("lists different transforms to scanner space. Keep the right one.")
        moved = np.asarray(apply_affine(matrices[0], vertices))
        return [vertices, moved] if is_centred and matrices[0][:3, 3].any() else [moved, vertices]
    if is_centred or np.isnan(geometry).any():
        return [vertices]
    # Workbench, which moves HCP's surfaces, keeps the centre and names the space Talairach.
    if _UNKNOWN not in spaces and not geometry[:3].any():
        return [vertices]
    moved = tkr_to_scanner(vertices, geometry[:3].T, geometry[3])
    return [moved, vertices] if _UNKNOWN in spaces else [vertices, moved]


@decoded_once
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


def _save(
    path: Path,
    arrays: list[GiftiArray],
    hemi: str | None,
    order: str | None,
    regions: Mapping[int, Region] | None = None,
) -> Path:
    return write_gifti(path, arrays, _structure(hemi) | ({ORDER: order} if order else {}), regions)
