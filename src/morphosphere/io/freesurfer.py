"""FreeSurfer's binary surfaces, per-vertex maps, labels and annotations."""

import io
import itertools
import math
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.freesurfer import io as formats

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.labels import Labels, Region, bare_name, is_cortex
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.core.mesh import Mesh
from morphosphere.io import surface_names, voxel_files
from morphosphere.io.files import decoded_once

_SURFACE_MAGIC = b"\xff\xff\xfe"
_MAP_MAGIC = b"\xff\xff\xff"
# Quad surfaces, and the bytes of a vertex in each. The older kind starts as a map does.
_QUAD_MAGICS = {_MAP_MAGIC: 6, b"\xff\xff\xfd": 12}
_IS_SCANNER_RAS = struct.pack(">2i", 2, 1)
_GEOMETRY = re.compile(
    rb"valid *= *1.*?\nxras *=(.*?)\nyras *=(.*?)\nzras *=(.*?)\nc_?ras *=([^\n]*)", re.DOTALL
)
_LONGEST_FOOTER = 1 << 13
_OVERLAY_ENDINGS = (*voxel_files.MGH_SUFFIXES, ".nii", ".nii.gz")
_LABEL_OF_TEMPLATE = re.compile(r"from subject (fsaverage(\d)?)\s")
_NO_REGION, _UNKNOWN_COLOUR = (0, 0xFFFFFF), 25 + (5 << 8) + (25 << 16)
_MOST_ANNOTATION_ROWS = 4096
_HAS_TABLE, _NUMBERED_ROWS = 1, -2
# Columns are the voxel axes that tkr coordinates assume of every volume: left, inferior, anterior.
_TKR_AXES = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


class _Header(NamedTuple):
    """The vertices start at byte ``start``, and any footer at ``end``."""

    kind: str
    vertices: int
    faces: int
    start: int
    end: int


def tkr_to_scanner(points: Floats, axes: Floats, centre: Floats) -> Floats:
    """Move points to scanner RAS, given the volume's direction cosines (as columns) and centre."""
    if not np.isclose(abs(np.linalg.det(axes)), 1, atol=0.05):
        raise InputError("its volume geometry is marked valid, but the axes are not orthonormal.")
    return np.asarray(points @ (axes @ _TKR_AXES.T).T + centre)


def vertex_count(path: Path) -> int:
    """The vertices of a surface or map, from its header, checked against the file's length."""
    return _header(path).vertices


@decoded_once
def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    """A surface of triangles or quads, moved by the volume geometry in its footer if asked.

    nibabel fails on a path in the footer that has ``=`` or is not UTF-8.
    """
    if (header := _header(path)).kind == "map":
        raise InputError("is a per-vertex map, where a surface is needed.")
    with path.open("rb") as file:
        file.seek(header.start)
        content, footer = file.read(header.end - header.start), file.read(_LONGEST_FOOTER)
    if header.kind == "quads":
        vertices, faces = formats.read_geometry(path)[:2]
        # A triangle is stored as a quad with one corner twice.
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    else:
        vertices = np.frombuffer(content, ">f4", 3 * header.vertices).reshape(-1, 3)
        faces = np.frombuffer(content, ">i4", offset=vertices.nbytes).reshape(-1, 3)
    mesh = Mesh(vertices, faces)
    if not to_scanner or footer.startswith(_IS_SCANNER_RAS):
        return mesh
    if geometry := _GEOMETRY.search(footer):
        rows = np.array([row.split() for row in geometry.groups()], float).reshape(4, 3)
        return mesh.with_vertices(tkr_to_scanner(mesh.vertices, rows[:3].T, rows[3]))
    if re.search(rb"valid *= *1", footer):
        raise InputError("is truncated: the volume geometry in its footer is not whole.")
    return mesh


def read_values(path: Path) -> Floats:
    """A map in the format of ``lh.thickness``, or an MGH or NIfTI overlay; (n,) or (n, frames)."""
    if path.name.lower().endswith(_OVERLAY_ENDINGS):
        return _overlay(voxel_files.read_layout(path))
    if _header(path).kind != "map":
        raise InputError("is a surface, where a per-vertex map is needed.")
    return np.asarray(formats.read_morph_data(path), np.float64)


def read_label(path: Path, n_vertices: int) -> Booleans:
    """The vertices that a text ``.label`` file lists, after a comment and their count."""
    require_size(MAX_TEXT_BYTES, path.stat().st_size)
    text = path.read_text("utf-8-sig")
    template = _LABEL_OF_TEMPLATE.search(text)
    # A label that was cut down to a coarser grid may still name fsaverage itself.
    levels = [int(template[2])] if template and template[2] else range(3, 8)
    if template and n_vertices not in (10 * 4**level + 2 for level in levels):
        raise InputError(
            f"says that it lists vertices of {template[1]}, but the surface has {n_vertices} "
            "vertices. Carry it over with mri_label2label."
        )
    lines = [line.split(None, 1) for line in text.splitlines()]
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
    by_colour: dict[int, list[int]] = {}
    for key, name, (red, green, blue) in sorted(_colour_table(stream)):
        regions[key] = Region(name or f"region {key}", (red / 255, green / 255, blue / 255, 1.0))
        by_colour.setdefault(red + (green << 8) + (blue << 16), []).append(key)
    colours, places = np.unique(listed[order] & 0xFFFFFF, return_inverse=True)
    keys = []
    for colour in colours.tolist():
        if colour in by_colour:
            keys.append(_only_owner(by_colour[colour], regions, surface_names.side(path)))
        elif colour in (*_NO_REGION, _UNKNOWN_COLOUR):
            keys.append(-1)
        else:
            red, green, blue = colour.to_bytes(3, "little")
            keys.append(max([0, *regions]) + 1)
            name = f"colour {red} {green} {blue}"
            regions[keys[-1]] = Region(name, (red / 255, green / 255, blue / 255, 1.0))
    return Labels(np.array(keys, np.int32)[places], regions)


def _only_owner(keys: list[int], regions: dict[int, Region], side: str | None) -> int:
    """Of the rows with one colour. A table may list one region for each side, or the wall twice."""
    names = [regions[key].name for key in keys]
    if len(set(map(bare_name, names))) > 1 and any(map(is_cortex, names)):
        raise InputError(
            f"gives one colour to {some_of(names)}. An annotation stores only each vertex's "
            "colour, so they cannot be told apart. Write it again with a colour for each region."
        )
    own = re.compile(rf"(?i)(?<![a-z]){side}(h|eft|ight)?(?![a-z])")
    return next((key for key in keys if side and own.search(regions[key].name)), keys[0])


def write_annotation(path: Path | str, labels: Labels) -> Path:
    """Write an ``.annot`` file. Vertices with a negative key are left unassigned.

    Keys are the rows of its colour table, unless one is too large and all are numbered afresh.
    """
    path = Path(path)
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
    if len(layout.shape) > 4 and math.prod(layout.shape[:4]) == 1:
        raise InputError("is a CIFTI file that is not named as a .dscalar.nii or .dlabel.nii.")
    count, second = math.prod(layout.shape[:3]), math.prod(layout.shape[1:2])
    if second > 1 and count not in (second, 163842):
        raise InputError("is a volume, where a per-vertex map is needed.")
    require_at_most(MAX_VERTICES, count, "vertices")
    require_size(MAX_UNPACKED_BYTES, layout.n_bytes, "Split it.")
    voxel_files.require_whole(layout)
    with voxel_files.stored_values(layout) as stored:
        return np.asarray(stored, np.float64).reshape(count, -1, order="F").squeeze()


def _header(path: Path) -> _Header:
    with path.open("rb", buffering=512) as file:
        magic, size = file.read(3), os.fstat(file.fileno()).st_size
        if magic == _SURFACE_MAGIC:
            file.readline(4096)
            file.readline(4096)
            vertices, faces = struct.unpack(">II", file.read(8))
            end = file.tell() + 12 * (vertices + faces)
            header = _Header("triangles", vertices, faces, file.tell(), end)
        elif magic in _QUAD_MAGICS:
            counts = file.read(12)
            vertices, faces = int.from_bytes(counts[:3]), int.from_bytes(counts[3:6])
            end = 9 + _QUAD_MAGICS[magic] * vertices + 12 * faces
            header = _Header("quads", vertices, faces, 9, end)
            vertices, _, values_each = struct.unpack(">3I", counts)
            if magic == _MAP_MAGIC and (values_each == 1 or size < end or not faces):
                header = _Header("map", vertices, 0, 15, 15 + 4 * vertices)
        else:
            raise ValueError(
                "it is not in FreeSurfer's format, nor named as GIFTI (.gii) or another"
            )
    require_at_most(MAX_VERTICES, header.vertices, "vertices")
    require_at_most(MAX_FACES, header.faces, "triangles")
    if size < header.end:
        raise InputError(
            f"is truncated: {header.vertices} vertices need {header.end} bytes, it has {size}."
        )
    return header
