"""Hemispheres or structures in their anatomical places, as one figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh, joined
from morphosphere.core.names import shortened, sided_name
from morphosphere.plotting.colours import ColourScale, as_image
from morphosphere.plotting.orientation import lies_in_ras, overlap
from morphosphere.plotting.plates import Tile, tile_width, write_plate
from morphosphere.plotting.surfaces import Body
from morphosphere.plotting.views import ALONG_AXES, Viewpoint, named_views, usual_views
from morphosphere.surface.rendering import camera, render, visible_faces

_MOST_NAMES, _LONGEST_NAME = 8, 24
# Names are placed on a picture this many times coarser. A mere sliver of a structure gets none.
_COARSER, _LEAST_SHARE = 6, 0.02
_GAP_MM = 4.0

_Shot = tuple[Sequence[Body], Viewpoint]


def write_anatomy(
    path: Path | str,
    bodies: Sequence[Body],
    scale: ColourScale | None = None,
    views: Sequence[str] | None = None,
    *,
    apart: bool = False,
    pdf: bool = False,
) -> Path:
    """A PNG, and beside it one for print. ``apart`` gives each body views of its own.

    Bodies that evidently do not lie in RAS are seen along their own axes, without direction marks.
    """
    ordered = sorted(bodies, key=lambda body: (body.name, body.side or ""))
    groups: list[Sequence[Body]] = [[body] for body in ordered if apart]
    if in_ras := lies_in_ras(bodies):
        shots = [s for own in groups or [side_by_side(bodies)] for s in _shots(own, views, apart)]
    elif views:
        raise InputError(
            "these structures do not lie in RAS, so it is not known where a view is. Say where "
            "their x, y and z point, as in --axes LPS."
        )
    else:
        shots = [
            (own, view) for own in groups or [bodies] for view in ALONG_AXES[: 2 if apart else 6]
        ]
    columns = 2 if len(shots) == 4 else 3 if len(shots) in (3, 5, 6, 9) else 4
    width = tile_width(2 if len(shots) < 3 else max(columns, 3))
    extents = np.array(
        [np.ptp(camera(v.eye)[:2] @ _whole(own).vertices.T, axis=1) for own, v in shots]
    )
    # All views share one magnification.
    heights = np.maximum(width * extents[:, 1] / (extents.max() or 1), _COARSER).astype(int)
    tiles = [_tile(*shot, width, height) for shot, height in zip(shots, heights, strict=True)]
    tiles = tiles if in_ras else [tile._replace(frame=None) for tile in tiles]
    return write_plate(Path(path), tiles, columns, scale, pdf=pdf)


def _shots(bodies: Sequence[Body], names: Sequence[str] | None, apart: bool) -> list[_Shot]:
    sides = {body.side for body in bodies if body.side}
    return [
        ([body for body in bodies if view.side in (None, body.side)], view)
        for view in named_views(names or usual_views(sides)[: 2 if apart else None], sides)
    ]


def _whole(bodies: Sequence[Body]) -> Mesh:
    return joined([body.mesh for body in bodies])


def side_by_side(bodies: Sequence[Body]) -> Sequence[Body]:
    """Inflated hemispheres and spheres both lie about the origin. Each goes to its own side."""
    sides = [[body for body in bodies if body.side == side] for side in "LR"]
    if not all(sides):
        return bodies
    left, right = (_whole(own).vertices for own in sides)
    if not overlap(left, right):
        return bodies
    shifts = {"L": -_GAP_MM / 2 - left[:, 0].max(), "R": _GAP_MM / 2 - right[:, 0].min(), None: 0}
    moved = (b.mesh.with_vertices(b.mesh.vertices + shifts[b.side] * np.eye(3)[0]) for b in bodies)
    return [body._replace(mesh=mesh) for body, mesh in zip(bodies, moved, strict=True)]


def _tile(bodies: Sequence[Body], view: Viewpoint, width: int, height: int) -> Tile:
    mesh, colours = _whole(bodies), np.vstack([body.colours for body in bodies])
    image = as_image(render(mesh, colours, view.eye, width, height, oversampling=1))
    names, sides = {body.name for body in bodies}, {body.side for body in bodies}
    name, side = (own.pop() if len(own) == 1 else None for own in (names, sides))
    what = sided_name(side, name or "") if side or not bodies[1:] else ""
    title = f"{what}\n{view.title}" if name else f"{what} {view.title}"
    places = {}
    if bodies[1:] and view in ALONG_AXES:
        places = _places(
            [b._replace(name=sided_name(b.side, b.name)) for b in bodies], view, image.size
        )
    elif not name:
        places = _places(bodies, view, image.size)
    title = title.strip()
    return Tile(image, title[0].upper() + title[1:], camera(view.eye)[:2], places)


def _places(
    bodies: Sequence[Body], view: Viewpoint, size: tuple[int, int]
) -> dict[str, tuple[float, float]]:
    """A pixel well inside each of the structures that show most. A name is given once."""
    faces = visible_faces(_whole(bodies), view.eye, size[0] // _COARSER, size[1] // _COARSER)
    ends = np.cumsum([len(body.mesh.faces) for body in bodies])
    owners = np.where(faces < 0, -1, np.searchsorted(ends, faces, "right"))
    counts = np.bincount(owners[owners >= 0], minlength=len(bodies))
    places: dict[str, tuple[float, float]] = {}
    for index in np.argsort(-counts, kind="stable"):
        name = shortened(bodies[index].name, _LONGEST_NAME)
        is_seen = counts[index] > _LEAST_SHARE * counts.sum()
        if is_seen and name not in places and len(places) < _MOST_NAMES:
            depth = ndimage.distance_transform_edt(np.pad(owners == index, 1))[1:-1, 1:-1]
            place = np.unravel_index(depth.argmax(), depth.shape)[::-1]
            column, row = (np.array(place) + 0.5) * size / depth.shape[::-1]
            places[name] = (column, row)
    return places
