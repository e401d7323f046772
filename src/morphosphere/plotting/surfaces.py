"""Colour a surface, and lay its views out as a picture."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh, part_of
from morphosphere.surface.rendering import render

_WIDTH, _HEIGHT, _BAR_HEIGHT, _FOOTER, _TITLE_HEIGHT = 420, 300, 12, 62, 18
# Evenly spaced stops of viridis (CC0) and of ColorBrewer's RdBu, reversed.
_DARK_TO_BRIGHT = "440154 482475 414487 355f8d 2a788e 21918c 22a884 44bf70 7ad151 bddf26 fde725"
_BLUE_TO_RED = "053061 2065ab 4393c3 90c4dd d1e5f0 f7f6f6 fddbc7 f3a481 d6604d b1182b 67001f"
_FROM_LEFT, _FROM_RIGHT = (-1.0, 0.0, 0.0), (1.0, 0.0, 0.0)
_VIEWS = {
    "L": {"left, lateral": _FROM_LEFT, "left, medial": _FROM_RIGHT},
    "R": {"right, lateral": _FROM_RIGHT, "right, medial": _FROM_LEFT},
    None: {"from the left": _FROM_LEFT, "from the right": _FROM_RIGHT},
}


@dataclass(frozen=True)
class ColourScale:
    low: float
    high: float
    palette: str
    legend: str

    def colours(self, values: Floats, background: Floats | float = 0.8) -> Floats:
        """RGB (n, 3), with the background where values are NaN."""
        shares = (np.nan_to_num(values) - self.low) / (self.high - self.low)
        stops = np.array(list(bytes.fromhex(self.palette))).reshape(-1, 3) / 255
        places = np.linspace(0, 1, len(stops))
        coloured = np.column_stack([np.interp(shares, places, channel) for channel in stops.T])
        return np.where(np.isnan(values)[:, None], background, coloured)


class Panel(NamedTuple):
    """One small view on a sheet; from above, with the front at the top, unless told."""

    title: str
    mesh: Mesh
    colours: Floats
    eye: tuple[float, float, float] = (0.0, 0.0, 1.0)
    flagged: bool = False


def colour_scale(
    values: Floats, legend: str, *, signed: bool, limit: float | None = None
) -> ColourScale:
    """Blue to red about zero, or dark to bright; by default over the central 98% of the values."""
    if limit is not None and not 0 <= limit < np.inf:
        raise InputError(f"limit must be 0 or more, not {limit}.")
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [1, 99]) if len(known) else (0.0, 1.0)
    if signed:
        return signed_scale(limit or max(-low, high) or 1.0, legend)
    low, high = (0.0, limit) if limit else (low, high)
    return ColourScale(low, high if high > low else low + 1, _DARK_TO_BRIGHT, legend)


def signed_scale(limit: float, legend: str) -> ColourScale:
    return ColourScale(-limit, limit, _BLUE_TO_RED, legend)


def greys(dark: Booleans) -> Floats:
    return np.where(dark, 0.62, 0.85)[:, None] * np.ones(3)


def region_colours(labels: Labels, background: Floats) -> Floats:
    colours = background.copy()
    for key, region in labels.regions.items():
        if region.colour[3] > 0:
            colours[labels.keys == key] = region.colour[:3]
    return colours


def write_views(
    path: Path,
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
    for index, (name, eye) in enumerate(_VIEWS[hemi].items()):
        canvas.paste(
            as_image(render(mesh, colours, eye, width, height, outline)), (index * width, 0)
        )
        pen.text((index * width + 4 * zoom, 2 * zoom), name, "dimgray", font)
    return write_with_scale(path, canvas, scale, zoom=zoom)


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


def piece_panels(mesh: Mesh, colours: Floats, pieces: Labels) -> list[Panel]:
    """Each region on its own, from above and from below."""
    views = {"above": (0.0, 0.0, 1.0), "below": (0.0, 0.0, -1.0)}
    parts = {region.name: pieces.keys == key for key, region in pieces.regions.items()}
    # A structure's two sides come together.
    names = sorted(parts, key=lambda name: (name.removeprefix("left").removeprefix("right"), name))
    return [
        Panel(f"{name}, {view}", part_of(mesh, parts[name]), colours[parts[name]], eye)
        for name in names
        for view, eye in views.items()
        if parts[name][mesh.faces].all(axis=1).any()
    ]


def write_with_scale(
    path: Path, image: Image.Image, scale: ColourScale | None = None, *, zoom: int = 1
) -> Path:
    """A finished picture, over a colour bar if it has one."""
    canvas = Image.new(
        "RGB", (image.width, image.height + (zoom * _FOOTER if scale else 0)), "white"
    )
    canvas.paste(image)
    if scale:
        pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(zoom * 14)
        width, height = zoom * _WIDTH, zoom * _BAR_HEIGHT
        left, top = (canvas.width - width) // 2, image.height + 4 * zoom
        ramp = scale.colours(np.linspace(scale.low, scale.high, width))
        canvas.paste(as_image(np.tile(ramp, (height, 1, 1))), (left, top))
        for share in (0, 0.5, 1):
            text = f"{scale.low + share * (scale.high - scale.low):.3g}"
            pen.text((left + share * width, top + height + 2 * zoom), text, "black", font, "ma")
        legend = " ".join(scale.legend.split())
        pen.text((canvas.width / 2, top + height + 22 * zoom), legend, "black", font, "ma")
    canvas.save(path)
    return path


def as_image(rgb: Floats) -> Image.Image:
    return Image.fromarray(np.round(255 * rgb).astype(np.uint8))
