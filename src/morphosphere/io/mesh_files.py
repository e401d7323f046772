"""Meshes in the formats of 3D Slicer, ParaView and MeshLab, read by VTK."""

import re
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.core.mesh import Mesh
from morphosphere.io import vtk_readers as vtk
from morphosphere.io.slicer import to_ras
from morphosphere.io.voxel_files import first_bytes

_HEAD = 4096
_POINTS = re.compile(rb'(?:\sPOINTS +|NumberOfPoints="|element vertex +|^OFF\s+)(\d+)')
_CELLS = re.compile(rb'(?:NumberOf(?:Polys|Cells)="|element face +|^OFF\s+\d+\s+)(\d+)')
_FRAME = re.compile(rb"\bSPACE *= *([A-Za-z]+)")
_ITK_TITLE, _FIRST_TITLE = b"File written by itk", b"fslvtkio"


def is_mesh_file(path: Path) -> bool:
    """Whether the name ends as one of these formats does."""
    return path.suffix.lower() in vtk.READERS


def lacks_vertex_order(path: Path) -> bool:
    """STL lists each triangle's corners anew, so its vertices have no numbers."""
    return path.suffix.lower() == ".stl"


def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    """The file's polygons as triangles. Points are RAS unless it names another frame, or ITK."""
    return read_mesh_and_maps(path, to_scanner=to_scanner)[0]


def read_mesh_and_maps(path: Path, *, to_scanner: bool = True) -> tuple[Mesh, dict[str, Floats]]:
    """The mesh, and the per-vertex arrays that it carries, by name."""
    require_size(MAX_UNPACKED_BYTES, path.stat().st_size)
    _check_counts(path, head := first_bytes(path, _HEAD))
    data = vtk.read_dataset(path)
    faces = [_triangles(cells) for cells in data.cells]
    if not sum(map(len, faces)):
        raise InputError("holds points but no faces, so it is no surface or is truncated.")
    mesh = Mesh(data.points, np.vstack(faces))
    frame = data.space or _frame(head, to_scanner=to_scanner)
    return mesh.with_vertices(to_ras(mesh.vertices, frame)), data.point_data


def _check_counts(path: Path, head: bytes) -> None:
    vertices, faces = (int(m[1]) if (m := one.search(head)) else 0 for one in (_POINTS, _CELLS))
    require_at_most(MAX_VERTICES, vertices, "vertices")
    require_at_most(MAX_FACES, faces, "faces")
    # Only binary STL has a zero byte in its count of triangles, each of which takes 50 bytes.
    if lacks_vertex_order(path) and head[83:84] == b"\0":
        faces = int.from_bytes(head[80:84], "little")
        if path.stat().st_size < 84 + 50 * faces:
            raise InputError(f"is truncated: it declares {faces} faces.")
    # VTK makes up the rows that a PLY file in text lacks.
    if re.match(rb"ply\s+format ascii", head):
        rows = path.read_bytes().partition(b"end_header")[2].strip().splitlines()
        last = rows[-1].split() if rows else [b"0"]
        if len(rows) < vertices + faces or (len(rows) == vertices + faces and len(last) < 4):
            raise InputError(f"is truncated: it declares {vertices} vertices and {faces} faces.")


def _triangles(cells: vtk.Cells) -> Integers:
    """Strips zigzag, polygons fan out from their first corner, and points and lines are left out.

    VTK's own filter chooses diagonals by length, and so would split white and pial differently.
    """
    kinds, starts, corners = cells
    is_face = np.isin(kinds, (vtk.TRIANGLE, vtk.STRIP, vtk.POLYGON, vtk.QUAD))
    if (kinds[~is_face] > vtk.LAST_LINE).any():
        raise InputError("holds solid or curved cells. Extract its surface as triangles.")
    if starts[0] or starts[-1] != len(corners) or (np.diff(starts) < 0).any():
        raise ValueError("its list of faces is damaged")
    counts = np.where(is_face, np.maximum(np.diff(starts) - 2, 0), 0)
    cell = np.repeat(np.arange(len(counts)), counts)
    step, in_strip = (
        np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell],
        kinds[cell] == vtk.STRIP,
    )
    places = np.column_stack([np.where(in_strip, step, 0), step + 1, step + 2])
    faces = corners[starts[cell, None] + places]
    faces = np.where((in_strip & (step % 2 == 1))[:, None], faces[:, ::-1], faces)
    # A strip turns a corner by repeating a vertex.
    return np.asarray(faces[~(in_strip & (faces == np.roll(faces, 1, axis=1)).any(axis=1))])


def _frame(head: bytes, *, to_scanner: bool) -> str:
    """A maker's habit tells where an anatomical surface lies, but not how a sphere is turned."""
    if named := _FRAME.search(head):
        return named[1].decode()
    if not to_scanner:
        return "RAS"
    if _FIRST_TITLE in head:
        raise InputError(
            "was written by FSL's FIRST, whose coordinates count from a corner of the image and "
            "may be mirrored. For scanner RAS, give its segmentation to label-mesh."
        )
    return "LPS" if _ITK_TITLE in head else "RAS"
