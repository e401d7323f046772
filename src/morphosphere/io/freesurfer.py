"""FreeSurfer's binary surfaces, per-vertex maps, labels and annotations."""

import io
import itertools
import math
import os
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.freesurfer import io as formats

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.core.mesh import Mesh
from morphosphere.io import voxel_files

_SURFACE_MAGIC = b"\xff\xff\xfe"
_MAP_MAGIC = b"\xff\xff\xff"
_MOST_ANNOTATION_ROWS = 4096
_HAS_TABLE, _NUMBERED_ROWS = 1, -2
# Columns are the voxel axes that tkr coordinates assume of every volume: left, inferior, anterior.
_TKR_AXES = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def tkr_to_scanner(points: Floats, axes: Floats, centre: Floats) -> Floats:
    """Move points to scanner RAS, given the volume's direction cosines (as columns) and centre."""
    if not np.isclose(abs(np.linalg.det(axes)), 1, atol=0.05):
        raise InputError("its volume geometry is marked valid, but the axes are not orthonormal.")
    return np.asarray(points @ (axes @ _TKR_AXES.T).T + centre)


def vertex_count(path: Path) -> int:
    """The vertices of a surface or map, from its header, checked against the file's length."""
    with path.open("rb", buffering=512) as file:
        magic = file.read(3)
        if magic == _SURFACE_MAGIC:
            file.readline(4096)
            file.readline(4096)
            vertices, faces = struct.unpack(">II", file.read(8))
            needed = file.tell() + 12 * (vertices + faces)
        elif magic == _MAP_MAGIC:
            (vertices,), faces = struct.unpack(">I", file.read(4)), 0
            needed = 15 + 4 * vertices
        else:
            raise ValueError("it is neither named as GIFTI (.gii) nor in FreeSurfer's format")
        size = os.fstat(file.fileno()).st_size
    require_at_most(MAX_VERTICES, vertices, "vertices")
    require_at_most(MAX_FACES, faces, "triangles")
    if size < needed:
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
    if path.suffix.lower() in voxel_files.MGH_SUFFIXES:
        return _overlay(voxel_files.read_layout(path))
    _require_magic(path, _MAP_MAGIC, "is a surface, where a per-vertex map is needed.")
    return np.asarray(formats.read_morph_data(path), np.float64)


def read_label(path: Path, n_vertices: int) -> Booleans:
    """The vertices that a text ``.label`` file lists, after a comment and their count."""
    require_size(MAX_TEXT_BYTES, path.stat().st_size)
    lines = [line.split(None, 1) for line in path.read_text("utf-8-sig").splitlines()]
    firsts = (words[0] for words in lines if words and not words[0].startswith("#"))
    declared, *rows = itertools.dropwhile(lambda word: not word.isdecimal(), firsts)
    if len(rows) != int(declared):
        raise InputError(f"declares {declared} vertices but lists {len(rows)}.")
    listed = np.array(rows, np.int64)
    if rows and not 0 <= listed.min() <= listed.max() < n_vertices:
        raise InputError(
            f"lists vertices {listed.min()} to {listed.max()}, but the surface has {n_vertices}."
        )
    mask = np.zeros(n_vertices, bool)
    mask[listed] = True
    return mask


def read_annotation(path: Path) -> Labels:
    """An ``.annot`` file. Keys are rows of its colour table; unassigned vertices get -1.

    nibabel ignores the numbers of the vertices, and does not say which row each name is for.
    """
    require_size(MAX_TEXT_BYTES, size := path.stat().st_size)
    stream = io.BytesIO(path.read_bytes())
    if not 0 < (count := _integer(stream)) <= min(MAX_VERTICES, size // 8):
        raise ValueError(f"it declares {count:,} vertices in {size:,} bytes")
    vertices, listed = np.frombuffer(stream.read(8 * count), ">i4").reshape(count, 2).T
    order = np.argsort(vertices, kind="stable")
    if not np.array_equal(vertices[order], np.arange(count)):
        raise ValueError(f"it does not list each of its {count:,} vertices once")
    regions: dict[int, Region] = {}
    by_colour: dict[int, int] = {}
    for key, name, (red, green, blue) in sorted(_colour_table(stream)):
        regions[key] = Region(name, (red / 255, green / 255, blue / 255, 1.0))
        by_colour.setdefault(red + (green << 8) + (blue << 16), key)
    colours, places = np.unique(listed[order], return_inverse=True)
    keys = np.array([by_colour.get(colour, -1) for colour in colours.tolist()], np.int32)
    return Labels(keys[places], regions)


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


def _colour_table(stream: io.BytesIO) -> Iterator[tuple[int, str, list[int]]]:
    """Each row's number, name and colour. The older form starts with its length, and no version."""
    if _integer(stream) != _HAS_TABLE:
        raise InputError("has no colour table, so its regions have no names.")
    rows = _integer(stream)
    if is_numbered := rows == _NUMBERED_ROWS:
        _integer(stream)  # The highest number, plus 1.
    elif rows <= 0:
        raise InputError(f"has a colour table of the unknown version {-rows}.")
    _text(stream)  # The file that the table came from.
    for row in range(_integer(stream) if is_numbered else rows):
        key, name = _integer(stream) if is_numbered else row, _text(stream)
        yield key, name, [_integer(stream) for _ in "RGBT"][:3]


def _integer(stream: io.BytesIO) -> int:
    return int(struct.unpack(">i", stream.read(4))[0])


def _text(stream: io.BytesIO) -> str:
    return stream.read(_integer(stream)).partition(b"\0")[0].decode(errors="replace")


def _overlay(layout: voxel_files.Layout) -> Floats:
    """FreeSurfer may fold a long row of vertices into the third axis, but never the second."""
    count = math.prod(layout.shape[:3])
    if layout.shape[1] > 1 and count not in (layout.shape[1], 163842):
        raise InputError("is a volume, where a per-vertex map is needed.")
    require_at_most(MAX_VERTICES, count, "vertices")
    require_size(MAX_UNPACKED_BYTES, layout.n_bytes, "Split it.")
    voxel_files.require_whole(layout)
    with voxel_files.stored_values(layout) as stored:
        return np.asarray(stored, np.float64).reshape(count, -1, order="F").squeeze()


def _require_magic(path: Path, magic: bytes, otherwise: str) -> None:
    vertex_count(path)
    with path.open("rb") as file:
        if file.read(3) != magic:
            raise InputError(otherwise)
