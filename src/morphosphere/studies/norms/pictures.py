"""Draw many scans' z maps on one surface or image."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.core.names import plain
from morphosphere.core.remembering import remembering
from morphosphere.io import images, surfaces
from morphosphere.io.files import naming
from morphosphere.io.tables import write_table
from morphosphere.plotting.colours import ColourScale, greys, signed_scale
from morphosphere.plotting.overlays import write_overlay
from morphosphere.plotting.surfaces import (
    Panel,
    piece_meshes,
    piece_panels,
    write_sheet,
    write_views,
)
from morphosphere.plotting.views import STRAIGHT_VIEWS
from morphosphere.studies.listed_files import read_listed

# The colours go on beyond the threshold, so that findings differ in them.
_BEYOND = 1.5
_MOSTLY = 0.5


class Canvas(NamedTuple):
    """Reads a map, and draws such values into a file; NaN stays grey."""

    read: Callable[[Path], Floats]
    draw: Callable[[Path, Floats, ColourScale], Path]


def on_surface(surface: Path, shading: Path | None, pieces: Path | None) -> Canvas:
    """From both sides or, with ``pieces``, each structure from above and below.

    Findings may lie on any side of a structure, so it is turned to show its strongest.
    """
    mesh, side = surfaces.read_surface(surface, topology="any"), surfaces.hemisphere(surface)
    size = mesh.n_vertices
    depth = surfaces.read_single_map(shading, size, side) if shading else np.zeros(size)
    ground = greys(depth > 0)
    parts = surfaces.read_labels(pieces, size) if pieces else None

    def draw(path: Path, values: Floats, scale: ColourScale) -> Path:
        if parts is None:
            return write_views(path, mesh, scale.colours(values, ground), side, scale)
        colours = scale.colours(values, ground)
        panels = piece_panels(mesh, colours, parts)
        if np.isnan(values).mean() > _MOSTLY:
            panels = list(_facing_peaks(mesh, values, colours, parts)) or panels
        return write_sheet(path, panels, 8, 160 if len(panels) > 4 else 300, scale)

    return Canvas(lambda path: surfaces.read_single_map(path, size, side), draw)


def _facing_peaks(mesh: Mesh, values: Floats, colours: Floats, parts: Labels) -> Iterator[Panel]:
    for key, (own, piece) in piece_meshes(mesh, parts).items():
        if np.isfinite(values[own]).any():
            normal = mesh.vertex_normals[own][np.nanargmax(np.abs(values[own]))]
            view = max(STRAIGHT_VIEWS.values(), key=lambda view: float(normal @ view.eye))
            title = f"{plain(parts.regions[key].name)}, {view.title}"
            yield Panel(title, piece, colours[own], view.eye)


def on_image(background: Path) -> Canvas:
    """Cut through the peak or, where most is NaN, through each finding."""
    ground = images.read_image(background).upright()

    def read(path: Path) -> Floats:
        with naming(path):
            own = images.on_grid(
                images.read_image(path), ground.grid, ground.affine, background.name
            )
        return np.where(own.values == 0, np.nan, own.values)

    def draw(path: Path, values: Floats, scale: ColourScale) -> Path:
        visible = np.isfinite(values)
        clusters = bool(visible[ground.values != 0].mean() < _MOSTLY)
        return write_overlay(path, ground, np.nan_to_num(values), visible, scale, clusters=clusters)

    return Canvas(read, draw)


@remembering()
def write_pictures(
    out_dir: Path, table: Path, canvases: Sequence[Canvas], threshold: float, one_sided: bool
) -> Path:
    """Returns the table that lists them. A scan is named as its first map is."""
    legends = {"all": "z", "findings": f"z, where it is beyond the threshold of {threshold:g}"}
    rows: dict[str, tuple[str, str]] = {}
    for row in (row for row in read_listed(table, "path")[1] if row.get("path")):
        scan = row.file("path").name.partition(".")[0].removesuffix("_z")
        for canvas, column, end in zip(
            canvases, ("path", "path_right"), ("", "_right"), strict=False
        ):
            z = canvas.read(row.file(column))
            z = np.maximum(z, 0) if one_sided else z
            maps = {"all": z, "findings": np.where(np.abs(z) > threshold, z, np.nan)}
            for kind in (kind for kind, values in maps.items() if np.isfinite(values).any()):
                scale = signed_scale(_BEYOND * threshold, legends[kind]).showing(maps[kind])
                path = canvas.draw(out_dir / f"{scan}_{kind}{end}.png", maps[kind], scale)
                rows[path.name] = scan, kind
    cells = ([*about, name] for name, about in rows.items())
    return write_table(out_dir / "pictures.tsv", ["scan", "shows", "path"], cells)
