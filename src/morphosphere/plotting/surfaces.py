"""Colour a surface, and lay its views out as a picture."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh, part_of
from morphosphere.core.names import plain, side_and_rest
from morphosphere.core.remembering import remembered
from morphosphere.core.sides import SIDES
from morphosphere.plotting.colours import ColourScale, as_image, write_png
from morphosphere.plotting.views import named_views
from morphosphere.surface.rendering import render

_WIDTH, _HEIGHT, _TITLE_HEIGHT = 420, 300, 18


class Body(NamedTuple):
    """A hemisphere or structure in RAS, with RGB (n, 3). Its ``name`` is without its ``side``."""

    name: str
    side: str | None
    mesh: Mesh
    colours: Floats


class Panel(NamedTuple):
    """One small view on a sheet; from above, with the front at the top, unless told."""

    title: str
    mesh: Mesh
    colours: Floats
    eye: tuple[float, float, float] = (0.0, 0.0, 1.0)
    flagged: bool = False


def write_views(
    path: Path | str,
    mesh: Mesh,
    colours: Floats,
    hemi: str | None,
    scale: ColourScale | None,
    outline: Floats | None = None,
    *,
    zoom: int = 1,
) -> Path:
    """Two named views over a colour bar. ``outline`` is a map whose zero level is drawn."""
    width, height = zoom * _WIDTH, zoom * _HEIGHT
    canvas = Image.new("RGB", (2 * width, height), "white")
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(zoom * 14)
    views = (
        named_views(["lateral", "medial"], [hemi]) if hemi else named_views(["left", "right"], [])
    )
    for index, (name, eye, _) in enumerate(views):
        canvas.paste(
            as_image(render(mesh, colours, eye, width, height, outline)), (index * width, 0)
        )
        title = f"{SIDES[hemi]}, {name}" if hemi else name
        pen.text((index * width + 4 * zoom, 2 * zoom), title, "dimgray", font)
    return write_with_scale(Path(path), canvas, scale, zoom=zoom)


def write_sheet(
    path: Path,
    panels: list[Panel],
    columns: int,
    size: int,
    scale: ColourScale | None = None,
    *,
    zoom: int = 1,
) -> Path:
    """Panels in rows. Flagged ones are framed in red."""
    font = ImageFont.load_default(zoom * (13 if size > 160 else 11))
    size, title, margin = zoom * size, zoom * _TITLE_HEIGHT, zoom * 4
    columns, step = min(columns, len(panels)), size + title
    width = max(columns * size, zoom * (_WIDTH + 80) if scale else 0)
    canvas = Image.new("RGB", (width, -(-len(panels) // columns) * step), "white")
    pen = ImageDraw.Draw(canvas)
    for index, panel in enumerate(panels):
        left, top = (width - columns * size) // 2 + index % columns * size, index // columns * step
        view = render(panel.mesh, panel.colours, panel.eye, size - 2 * margin, size - 2 * margin)
        canvas.paste(as_image(view), (left + margin, top + title))
        pen.text(
            (left + size / 2, top + 3 * zoom), " ".join(panel.title.split()), "black", font, "ma"
        )
        if panel.flagged:
            pen.rectangle(
                (left + 1, top + 1, left + size - 2, top + step - 2), outline="red", width=2
            )
    return write_with_scale(path, canvas, scale, zoom=zoom)


def write_with_scale(
    path: Path, image: Image.Image, scale: ColourScale | None, *, zoom: int = 1
) -> Path:
    """Save a finished picture, over a colour bar if it has one."""
    if scale:
        from morphosphere.plotting.bars import colour_bar

        bar = colour_bar(scale, image.width, zoom)
        picture, image = image, Image.new("RGB", (image.width, image.height + bar.height), "white")
        image.paste(picture)
        image.paste(bar, (0, picture.height))
    return write_png(path, image, 100 * zoom)


def piece_panels(mesh: Mesh, colours: Floats, pieces: Labels) -> list[Panel]:
    """Each region on its own, from above and from below."""
    views = {"above": (0.0, 0.0, 1.0), "below": (0.0, 0.0, -1.0)}
    parts = {pieces.regions[key].name: part for key, part in piece_meshes(mesh, pieces).items()}
    # A structure's two sides come together.
    names = sorted(parts, key=lambda name: (side_and_rest(name)[1], name))
    return [
        Panel(f"{plain(name)}, {view}", parts[name][1], colours[parts[name][0]], eye)
        for name in names
        for view, eye in views.items()
    ]


@remembered(2)
def piece_meshes(mesh: Mesh, pieces: Labels) -> dict[int, tuple[Booleans, Mesh]]:
    """By key, the vertices and the mesh of each region that has a face."""
    masks = {key: pieces.keys == key for key in pieces.regions}
    return {
        key: (own, part_of(mesh, own))
        for key, own in masks.items()
        if own[mesh.faces].all(axis=1).any()
    }
