"""Legacy VTK polydata, for 3D Slicer and ParaView."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.core.mesh import Mesh

# Slicer takes a mesh for LPS unless its title line says otherwise.
_HEADER = "# vtk DataFile Version 3.0\nmorphosphere SPACE=RAS\nBINARY\nDATASET POLYDATA\n"
_START = re.compile(rb"# vtk DataFile(.*?)[\r\n]\s*(ASCII|BINARY)\s", re.IGNORECASE | re.DOTALL)
_LONGEST_START = 2048
_LONGEST_NAME = 255
_BINARY_TYPES = {"float": ">f4", "double": ">f8", "vtktypeint32": ">i4", "vtktypeint64": ">i8"}


def is_vtk(path: Path) -> bool:
    return path.suffix.lower() == ".vtk"


def read_mesh(path: Path, *, to_scanner: bool) -> Mesh:
    """Triangles, in text or binary. Points are taken as RAS unless the title says SPACE=LPS."""
    require_size(MAX_UNPACKED_BYTES, path.stat().st_size)
    content = path.read_bytes()
    if not (start := _START.search(content, 0, _LONGEST_START)):
        raise ValueError("it does not start as a legacy VTK file does")
    title, binary = start[1], start[2].upper() == b"BINARY"
    points = _keyword(content, rb"POINTS[ \t]+(\d+)[ \t]+(\w+)")
    cells = _keyword(content, rb"POLYGONS[ \t]+(\d+)[ \t]+(\d+)")
    if not points or not cells:
        raise InputError("holds no POINTS and POLYGONS, where a triangle mesh is needed.")
    require_at_most(MAX_VERTICES, int(points[1]), "vertices")
    require_at_most(MAX_FACES, int(cells[1]), "polygons")

    def numbers(after: re.Match[bytes], count: int, kind: bytes) -> NDArray[Any]:
        if binary:
            return np.frombuffer(content, _BINARY_TYPES[kind.decode().lower()], count, after.end())
        return np.array(content[after.end() :].split(None, count)[:count], float).reshape(count)

    vertices = numbers(points, 3 * int(points[1]), points[2]).reshape(-1, 3)
    count, size = int(cells[1]), int(cells[2])
    # From version 5, corners are listed apart from where each polygon starts.
    if corners := _keyword(content, rb"CONNECTIVITY[ \t]+(\w+)"):
        listed, width, count = numbers(corners, size, corners[1]), 3, count - 1
    else:
        listed, width = numbers(cells, size, b"vtktypeint32"), 4
    if size != width * count:
        raise InputError("has polygons that are not triangles. Triangulate it.")
    flip = [-1, -1, 1] if to_scanner and b"SPACE=LPS" in title else 1
    return Mesh(vertices * flip, listed.reshape(count, width)[:, -3:].astype(np.int64))


def write_vtk(
    path: Path, mesh: Mesh, point_data: Mapping[str, Floats] = MappingProxyType({})
) -> Path:
    """Write a mesh in scanner RAS, with named per-vertex arrays (n,) or (n, components)."""
    cells = np.column_stack([np.full(len(mesh.faces), 3), mesh.faces])
    parts = [
        _HEADER.encode(),
        _section(f"POINTS {mesh.n_vertices} float", mesh.vertices.astype(">f4").tobytes()),
        _section(f"POLYGONS {len(cells)} {cells.size}", cells.astype(">i4").tobytes()),
    ]
    if point_data:
        parts.append(f"POINT_DATA {mesh.n_vertices}\nFIELD FieldData {len(point_data)}\n".encode())
        parts += [_field(name, values, mesh.n_vertices) for name, values in point_data.items()]
    path.write_bytes(b"".join(parts))
    return path


def _keyword(content: bytes, pattern: bytes) -> re.Match[bytes] | None:
    """A line that opens a section. The match ends where the section's data start."""
    return re.search(rb"(?<=\s)%s[ \t]*(?:\r\n?|\n)" % pattern, content, re.IGNORECASE)


def _section(title: str, content: bytes) -> bytes:
    return b"%s\n%s\n" % (title.encode(), content)


def _field(name: str, values: Floats, n_vertices: int) -> bytes:
    word = quote(name, safe="")
    if not 0 < len(word) <= _LONGEST_NAME:
        raise InputError(f"a map's name needs 1 to {_LONGEST_NAME} characters, unlike {name!r}.")
    if len(values) != n_vertices:
        raise InputError(
            f"{name} has {len(values)} values, but the surface has {n_vertices} vertices."
        )
    columns = np.asarray(values, ">f4").reshape(n_vertices, -1)
    return _section(f"{word} {columns.shape[1]} {n_vertices} float", columns.tobytes())
