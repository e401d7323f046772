"""Read surface data in any supported format into this package's conventions."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.core.sizes import require_real_size, require_thickness
from morphosphere.core.sphere import folded_faces, unit_sphere
from morphosphere.core.topology import closed_surface, require_same_faces
from morphosphere.io import archives, freesurfer, gifti, hcp, mesh_files, surface_names
from morphosphere.io.files import reading
from morphosphere.io.surface_names import measure_name as measure_name

_LARGEST_SHIFT_MM = 2.0
_MOST_FOLDED = 0.05


def hemisphere(*paths: Path | None, given: str | None = None, ordered: bool = True) -> str | None:
    """The side, L or R, that the metadata or names give of files that are used together.

    Refuses a mix of both sides. Files that are ``ordered`` must also share their vertices.
    """
    files = [path for path in paths if path]
    side = _one_side({path: _stored_side(path) for path in files}, given)
    if ordered:
        vertex_order(*files)
    return side


def vertex_order(*paths: Path | None) -> str | None:
    """The template whose vertices the files have, if any says so. Refuses a mix.

    Different templates may have as many vertices.
    """
    files = [path for path in paths if path]
    if not all(map(_is_surface, files)):
        for path in files:
            _require_numbered(path)
    orders = {_own_order(path): path for path in files}
    if len(named := [f"{path} is on {order}" for order, path in orders.items() if order]) > 1:
        raise InputError(
            f"templates are mixed: {named[0]} but {named[1]}, so their vertices are in different "
            "orders. Resample one to the other's template."
        )
    return next(filter(None, orders), None)


def _own_order(path: Path) -> str | None:
    noted = None
    if gifti.is_gifti(path):
        with reading(path, "surface data"):
            noted = gifti.vertex_order(path)
    return noted or surface_names.vertex_order(path)


def _require_numbered(surface: Path) -> None:
    if mesh_files.lacks_vertex_order(surface):
        raise InputError(
            f"{surface} is an STL file, which does not number its vertices, so no map can be "
            "matched to them. Give the surface that the map was made on. For a map that was "
            "made from this file, that is the result of `morphosphere import-surface`."
        )


def vertex_count(path: Path, hemi: str | None = None) -> int | None:
    """Check a surface's or map's header, and its side if one is given, and give its length."""
    with reading(path, "a surface or map"):
        if gifti.is_gifti(path):
            count, side = gifti.vertices_and_side(path)
        else:
            count, side = freesurfer.vertex_count(path), None
    _one_side({path: side}, hemi)
    return count


def read_surface(
    path: Path | str, *, topology: Literal["sphere", "closed", "any"] = "sphere"
) -> Mesh:
    """A FreeSurfer, GIFTI, VTK, OBJ, PLY, OFF or STL surface in scanner RAS and mm.

    It must be closed and of genus 0 ("sphere") or just "closed", and is then wound outward.
    With "any", it is taken as it is.
    """
    path = Path(path)
    with reading(path, "a surface", text=_is_text(path)):
        mesh = _mesh(path, to_scanner=True)
        require_real_size(mesh)
        if topology == "any":
            return mesh
        return closed_surface(mesh, allow_handles=topology == "closed")


def read_partner(path: Path, first_path: Path, first: Mesh, second: Mesh | None = None) -> Mesh:
    """A pial surface that must share the vertex order and frame of ``first``, the white one.

    ``second`` is the file's surface, if it has been read and placed already.
    """
    second = second or read_surface(path, topology="any")
    require_same_faces(first, second, str(first_path), str(path))
    gaps = second.vertices - first.vertices
    shift, spread = math.hypot(*(axis.mean() for axis in gaps.T)), _root_mean_square(gaps)
    misplaced = shift > max(_LARGEST_SHIFT_MM, 0.7 * spread)
    if not misplaced and _is_freesurfer(path) and _is_freesurfer(first_path):
        stored = [_mesh(one, to_scanner=False).vertices for one in (path, first_path)]
        misplaced = spread > 1.02 * _root_mean_square(stored[0] - stored[1])
    if misplaced:
        raise InputError(
            f"{path} lies {shift:.1f} mm off {first_path}, so they are in different frames. "
            "One of them may have lost its volume geometry when it was rewritten."
        )
    return Mesh(second.vertices, first.faces)


def read_sphere(path: Path | str, of: Mesh | None = None) -> Mesh:
    """A spherical map, with radius 1 about the origin; ``of`` is the surface that it must fit."""
    path = Path(path)
    with reading(path, "a sphere", text=_is_text(path)):
        sphere = closed_surface(unit_sphere(_mesh(path, to_scanner=False)))
        if of is not None:
            require_same_faces(of, sphere, "the surface", "this sphere")
        if (folded := folded_faces(sphere)).mean() > _MOST_FOLDED:
            raise InputError(
                f"{folded.sum()} of its {len(folded)} triangles are folded, so it is not a "
                "one-to-one map. Make one with `morphosphere sphere-map`."
            )
        return sphere


def read_map(path: Path | str, n_vertices: int | None = None, hemi: str | None = None) -> Floats:
    """Per-vertex values (n,) or (n, columns) from GIFTI, FreeSurfer, MGH, NIfTI or CIFTI.

    Infinities become NaN. Curvature and sulcal depth from HCP or CIFTI get FreeSurfer's sign.
    """
    path = Path(path)
    with reading(path, "a per-vertex map"), np.errstate(invalid="ignore"):
        if hcp.is_cifti(path):
            values = hcp.read_values(path, hemi)
        else:
            values = (gifti if gifti.is_gifti(path) else freesurfer).read_values(path)
        _require_length(len(values), n_vertices)
        values[np.isinf(values)] = np.nan
        if np.isnan(values).all():
            raise InputError(f"all its {values.size:,} values are NaN or infinite.")
        if surface_names.is_thickness(path):
            require_thickness(values)
    return -values if hcp.has_reversed_sign(path) else values


def read_single_map(
    path: Path | str, n_vertices: int | None = None, hemi: str | None = None
) -> Floats:
    """As ``read_map``, for a file that must hold one value per vertex."""
    path = Path(path)
    values = read_map(path, n_vertices, hemi)
    if values.ndim != 1:
        raise InputError(f"{path} holds {values.shape[1]} maps, where one is needed.")
    return values


def read_mask(path: Path | str, n_vertices: int, hemi: str | None = None) -> Booleans:
    """The vertices that a FreeSurfer ``.label`` lists, or where a map is positive."""
    path = Path(path)
    if path.suffix.lower() == ".label":
        with reading(path, "a FreeSurfer label", text=True):
            mask = freesurfer.read_label(path, n_vertices)
    else:
        mask = read_single_map(path, n_vertices, hemi) > 0
    if not mask.any():
        raise InputError(f"{path} selects no vertex.")
    return mask


def read_labels(path: Path | str, n_vertices: int | None = None, hemi: str | None = None) -> Labels:
    """A parcellation from a FreeSurfer ``.annot``, a GIFTI label file or a ``.dlabel.nii``."""
    path = Path(path)
    with reading(path, "a parcellation"):
        if hcp.is_cifti(path):
            labels = hcp.read_labels(path, hemi)
        else:
            labels = (gifti.read_labels if gifti.is_gifti(path) else freesurfer.read_annotation)(
                path
            )
        _require_length(len(labels.keys), n_vertices)
        return labels


def _root_mean_square(vectors: Floats) -> float:
    return float(np.sqrt(np.square(vectors).sum() / len(vectors)))


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".label" or mesh_files.is_mesh_file(path)


def _is_surface(path: Path) -> bool:
    """Surfaces need no numbering to be matched, since their triangles are compared."""
    return mesh_files.is_mesh_file(path) or path.name.endswith(".surf.gii")


def _is_freesurfer(path: Path) -> bool:
    return not (gifti.is_gifti(path) or mesh_files.is_mesh_file(path))


def _stored_side(path: Path) -> str | None:
    if path.suffix == ".npz":
        return archives.hemisphere(path)
    with reading(path, "surface data", text=_is_text(path)):
        return gifti.vertices_and_side(path)[1] if gifti.is_gifti(path) else None


def _one_side(stored: Mapping[Path, str | None], given: str | None) -> str | None:
    sides = {given: "the hemisphere asked for"} if given else {}
    for path, side in stored.items():
        named = surface_names.side(path)
        if side and named and side != named:
            raise InputError(
                f"{path} is named for hemisphere {named}, but its metadata say {side}. "
                "Correct whichever is wrong."
            )
        if known := side or named:
            sides.setdefault(known, str(path))
    if len(sides) > 1:
        raise InputError(f"hemispheres are mixed: {sides['L']} is left but {sides['R']} is right.")
    return next(iter(sides), None)


def _mesh(path: Path, *, to_scanner: bool) -> Mesh:
    if mesh_files.is_mesh_file(path):
        return mesh_files.read_mesh(path, to_scanner=to_scanner)
    read = gifti.read_mesh if gifti.is_gifti(path) else freesurfer.read_mesh
    return read(path, to_scanner=to_scanner)


def _require_length(length: int, n_vertices: int | None) -> None:
    if n_vertices is not None and length != n_vertices:
        raise InputError(f"has {length} values, but the surface has {n_vertices} vertices.")
