"""FreeSurfer's binary surfaces, per-vertex maps, labels and annotations."""

import itertools
import struct
import warnings
from pathlib import Path

import numpy as np
from nibabel.freesurfer import io as formats
from nibabel.freesurfer.mghformat import MGHImage
from nibabel.openers import ImageOpener

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import MAX_VERTICES, Mesh

_SURFACE_MAGIC = b"\xff\xff\xfe"
_MAP_MAGIC = b"\xff\xff\xff"
_MOST_ANNOTATION_ROWS = 4096
# Columns are the voxel axes that tkr coordinates assume of every volume: left, inferior, anterior.
_TKR_AXES = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def tkr_to_scanner(points: Floats, axes: Floats, centre: Floats) -> Floats:
    """Move points to scanner RAS, given the volume's direction cosines (as columns) and centre."""
    if not np.isclose(abs(np.linalg.det(axes)), 1, atol=0.05):
        raise InputError("its volume geometry is marked valid, but the axes are not orthonormal.")
    return np.asarray(points @ (axes @ _TKR_AXES.T).T + centre)


def vertex_count(path: Path) -> int:
    """The vertices of a surface or map, from its header, checked against the file's length."""
    with path.open("rb") as file:
        magic = file.read(3)
        if magic == _SURFACE_MAGIC:
            file.readline(4096)
            file.readline(4096)
            vertices, faces = struct.unpack(">II", file.read(8))
            needed = file.tell() + 12 * (vertices + faces)
        elif magic == _MAP_MAGIC:
            (vertices,) = struct.unpack(">I", file.read(4))
            needed = 15 + 4 * vertices
        else:
            raise InputError("is neither a GIFTI file (.gii) nor a FreeSurfer surface or map.")
    if vertices > MAX_VERTICES:
        raise InputError(f"declares {vertices:,} vertices; the limit is {MAX_VERTICES:,}.")
    if (size := path.stat().st_size) < needed:
        raise InputError(f"is truncated: {vertices} vertices need {needed} bytes, it has {size}.")
    return int(vertices)


def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    _require_magic(path, _SURFACE_MAGIC, "is a per-vertex map, where a surface is needed.")
    with warnings.catch_warnings():
        # nibabel warns and gives no geometry when there is none, or when the file says that its
        # coordinates are scanner RAS already. Either way there is nothing to apply.
        warnings.simplefilter("ignore")
        vertices, faces, volume = formats.read_geometry(path, read_metadata=True)
    if to_scanner and volume.get("valid", "0").startswith("1"):
        axes = np.column_stack([volume["xras"], volume["yras"], volume["zras"]])
        vertices = tkr_to_scanner(vertices, axes, volume["cras"])
    return Mesh(vertices, faces)


def read_values(path: Path) -> Floats:
    """A map in the format of ``lh.thickness``, or an MGH overlay; (n,) or (n, frames)."""
    if path.suffix.lower() in (".mgh", ".mgz"):
        image = MGHImage.from_bytes(_decompressed(path))
        if sum(size > 1 for size in image.shape[:3]) > 1 and np.prod(image.shape[:3]) != 163842:
            raise InputError("is a volume, where a per-vertex map is needed.")
        return (
            np.asarray(image.dataobj, np.float64)
            .reshape(np.prod(image.shape[:3]), -1, order="F")
            .squeeze()
        )
    _require_magic(path, _MAP_MAGIC, "is a surface, where a per-vertex map is needed.")
    return np.asarray(formats.read_morph_data(path), np.float64)


def read_label(path: Path, n_vertices: int) -> Booleans:
    """The vertices that a text ``.label`` file lists."""
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    declared, rows = int(lines[1]), lines[2:]
    if len(rows) != declared:
        raise InputError(f"declares {declared} vertices but lists {len(rows)}.")
    listed = np.array([row.split(None, 1)[0] for row in rows], np.int64)
    if declared and not 0 <= listed.min() <= listed.max() < n_vertices:
        raise InputError(
            f"lists vertices {listed.min()} to {listed.max()}, but the surface has {n_vertices}."
        )
    mask = np.zeros(n_vertices, bool)
    mask[listed] = True
    return mask


def read_annotation(path: Path) -> Labels:
    """An ``.annot`` file. Keys are rows of its colour table; unassigned vertices get -1."""
    with path.open("rb") as file:
        (declared,) = struct.unpack(">I", file.read(4))
    if 8 * declared > path.stat().st_size:
        raise InputError(f"is truncated or not an annotation: it declares {declared} vertices.")
    codes, table, names = formats.read_annot(path, orig_ids=True)
    # nibabel keeps unused rows of a sparse colour table, but lists names for the used ones only.
    used = np.flatnonzero(table.any(axis=1)) if len(table) > len(names) else np.arange(len(table))
    if len(used) < len(names):
        used = np.r_[0, used]
    keys = np.full(len(codes), -1, np.int32)
    regions = {}
    for key, name in zip(used, names, strict=True):
        red, green, blue = table[key, :3] / 255
        regions[int(key)] = Region(bytes(name).decode(errors="replace"), (red, green, blue, 1.0))
        keys[(codes == table[key, 4]) & (keys < 0)] = key
    return Labels(keys, regions)


def write_annotation(path: Path, labels: Labels) -> Path:
    """Write an ``.annot`` file. Vertices with a negative key are left unassigned.

    Keys are the rows of its colour table, unless one is too large and all are numbered afresh.
    """
    keys = sorted(key for key in {*labels.regions, *np.unique(labels.keys).tolist()} if key >= 0)
    if max(keys, default=0) < _MOST_ANNOTATION_ROWS:
        keys = list(range(max(keys, default=0) + 1))
    regions = [labels.regions.get(key, Region(f"unlabelled {key}", (1, 1, 1, 0))) for key in keys]
    colours = _distinct(np.rint(255 * np.clip([region.colour[:3] for region in regions], 0, 1)))
    rows = np.where(labels.keys < 0, -1, np.searchsorted(keys, labels.keys))
    # nibabel counts a name's characters, not its bytes.
    names = [region.name.encode("ascii", "backslashreplace").decode() for region in regions]
    formats.write_annot(path, rows, np.pad(colours, ((0, 0), (0, 1))), names)
    return path


def _distinct(colours: Floats) -> Integers:
    """A vertex is stored as its region's colour, so no two may be the same, and none black."""
    codes: dict[int, None] = {0: None}
    for code in (colours.astype(int) @ [1, 1 << 8, 1 << 16]).tolist():
        step = -1 if code >> 23 else 1
        codes[next(free for free in itertools.count(code, step) if free not in codes)] = None
    return np.array([list(code.to_bytes(3, "little")) for code in codes][1:])


def _decompressed(path: Path) -> bytes:
    with ImageOpener(str(path)) as file:
        return bytes(file.read())


def _require_magic(path: Path, magic: bytes, otherwise: str) -> None:
    vertex_count(path)
    with path.open("rb") as file:
        if file.read(3) != magic:
            raise InputError(otherwise)
