"""A table of maps on several meshes, with a row for each mesh of each scan."""

import os
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.stats.people import Visit
from morphosphere.studies.design.listing import Listing

MESH, _STRUCTURE = "mesh", "structure"


def by_mesh(listing: Listing) -> tuple[Listing, dict[str, str]]:
    """Give every row all of its scan's maps. Also returns the meshes' files by name, in that order.

    A mesh is named by the column ``structure``, or else by its file.
    """
    table, visits = listing.source.table, listing.source.visits
    if not listing.has_ids or table.find("path_right"):
        raise InputError(
            "with a column mesh, the table needs a row for each mesh of each scan, with "
            "participant_id and path, and no path_right."
        )
    named = table[_STRUCTURE] if table.find(_STRUCTURE) else [None] * len(table)
    files: dict[str, str] = {}
    maps: dict[tuple[Visit, str], str | None] = {}
    rows = zip(visits, table[MESH], named, table["path"], table.places, strict=True)
    for visit, mesh, given, path, place in rows:
        if not mesh:
            raise InputError(f"{place}: the mesh is missing.")
        name, mesh = given or _name_of(mesh), os.path.normpath(mesh)
        if files.setdefault(name, mesh) != mesh:
            raise InputError(
                f"{place}: {mesh} and {files[name]} are both named {name}. Everyone's maps of a "
                f"structure must lie on one mesh; a column {_STRUCTURE} tells two structures apart."
            )
        if maps.setdefault((visit, name), path) != path:
            raise InputError(
                f"{place}: {visit} has two maps of {name}. Tell the scans apart by session_id."
            )
    files = dict(sorted(files.items()))
    scans = [tuple(maps.get((visit, name)) for name in files) for visit in visits]
    return listing._replace(scans=scans), files


def _name_of(mesh: str) -> str:
    """lh.white keeps its ending, and left-caudate.surf.gii loses both."""
    name = Path(mesh).name
    for ending in (".gz", ".gii", ".surf", ".vtk", ".vtp", ".ply", ".obj", ".stl", ".off"):
        name = name.removesuffix(ending)
    return name
