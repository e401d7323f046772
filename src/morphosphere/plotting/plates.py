"""Lay pictures out as one figure for a paper, with titles, direction marks and a colour bar.

Lengths are in the pixels of the version for print.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from PIL import Image

from morphosphere.core.arrays import Floats
from morphosphere.core.names import shortened
from morphosphere.plotting.colours import ColourScale
from morphosphere.plotting.figures import DPI, PAGE_WIDTH, add_colour_bar, house_style, save_figure

_HEAD, _NAME_LINE, _GAP, _BAR, _BAR_WIDTH = 116, 36, 24, 160, 750
_ARM, _LETTER_GAP, _LETTER_WIDTH = 16, 17, 17
_LETTERS = ("LR", "PA", "IS")
# An axis that points nearly at the eye has no direction on the page.
_LEAST_LENGTH = 0.3


class Tile(NamedTuple):
    """``frame`` (2, 3) has the directions in RAS of the picture's right and its top, if known.

    ``names`` are written above and below it, each with a line to its pixel (column, row).
    """

    image: Image.Image
    title: str
    frame: Floats | None
    names: Mapping[str, tuple[float, float]] = MappingProxyType({})


def tile_width(columns: int) -> int:
    """That of each picture, if so many fill the width of a page."""
    return round(PAGE_WIDTH * DPI) // columns - _GAP


def write_plate(
    path: Path, tiles: Sequence[Tile], columns: int, scale: ColourScale | None, *, pdf: bool
) -> Path:
    """Pictures at one scale, in rows. ``save_figure`` says what is written for print."""
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    step = max(tile.image.width for tile in tiles) + _GAP
    width = max(len(rows[0]) * step, _BAR_WIDTH + 10 * _GAP if scale else 0)
    lines = max(_lines_of_names(tile, step) for tile in tiles)
    heights = [_HEAD + max(t.image.height for t in row) + 2 * lines * _NAME_LINE for row in rows]
    height = sum(heights) + (_BAR if scale else 0) + _GAP
    with house_style(font_size=8):
        figure, top = Figure((width / DPI, height / DPI), DPI), height
        for row, own in zip(rows, heights, strict=True):
            for index, tile in enumerate(row):
                left = (width - len(rows[0]) * step) // 2 + index * step
                _add_head(figure, tile, left, top, step)
                _add_picture(figure, tile, (left, top - own, step, own - _HEAD), lines)
            top -= own
        if scale:
            box = np.array([(width - _BAR_WIDTH) / 2, _BAR - _GAP, _BAR_WIDTH, 30])
            add_colour_bar(figure, box / [width, height, width, height], scale)
        return save_figure(figure, path, pdf=pdf)


def _add_head(figure: Figure, tile: Tile, left: int, top: int, width: int) -> None:
    """The title, and a cross whose letters say where the head's six directions lie."""
    # The cross comes first, so that it is not taken for the next picture's.
    centre = np.array([left + _HEAD / 2, top - _HEAD / 2])
    start = _GAP if tile.frame is None else _HEAD + _GAP / 2
    room = int(width - start) // _LETTER_WIDTH
    title = "\n".join(shortened(line, room) for line in tile.title.split("\n", 1))
    _write(figure, (left + start, centre[1]), title, ha="left", va="center", fontsize=7)
    if tile.frame is None:
        return
    for letters, towards in zip(_LETTERS, tile.frame.T, strict=True):
        if (length := np.linalg.norm(towards)) > _LEAST_LENGTH:
            _line(figure, centre - _ARM * towards, centre + _ARM * towards)
            for letter, sign in zip(letters, (-1, 1), strict=True):
                place = centre + sign * towards * (_ARM + _LETTER_GAP / length)
                _write(figure, place, letter, fontsize=6)


def _add_picture(figure: Figure, tile: Tile, box: tuple[int, int, int, int], lines: int) -> None:
    """In the middle of the box (left, bottom, width, height), between its names."""
    (left, bottom, width, height), image = box, tile.image
    x, y = left + (width - image.width) // 2, bottom + (height - image.height) // 2
    figure.figimage(np.asarray(image), x, y, zorder=-1)
    by_height = sorted(tile.names, key=lambda name: tile.names[name][1])
    middle = len(by_height) // 2
    for names, edge, outward in (
        (by_height[:middle], y + image.height, 1),
        (by_height[middle:], y, -1),
    ):
        for index, name in enumerate(sorted(names, key=lambda name: tile.names[name][0])):
            across = left + _GAP + (index + 0.5) * (width - 2 * _GAP) / len(names)
            level = edge + outward * (index % lines) * _NAME_LINE
            column, row = tile.names[name]
            _line(figure, (across, level), (x + column, y + image.height - row), marker=".")
            _write(figure, (across, level + outward * _NAME_LINE / 2), name, fontsize=6.5)


def _lines_of_names(tile: Tile, width: int) -> int:
    """As many lines on either side of the picture as keep neighbouring names apart."""
    if not tile.names:
        return 0
    abreast = -(-len(tile.names) // 2)
    return -(-abreast * _LETTER_WIDTH * max(map(len, tile.names)) // (width - 2 * _GAP))


def _write(figure: Figure, place: Any, text: str, **style: Any) -> None:
    style = {"ha": "center", "va": "center_baseline", **style}
    figure.text(place[0] / DPI, place[1] / DPI, text, transform=figure.dpi_scale_trans, **style)


def _line(figure: Figure, start: Any, end: Any, marker: str = "") -> None:
    x, y = np.transpose([start, end]) / DPI
    style: dict[str, Any] = {"marker": marker, "markevery": [1], "markersize": 3, "mew": 0.4}
    # Unseen on dark colours, a line would seem to end at the first structure that it meets.
    style["path_effects"] = [withStroke(linewidth=1.4, foreground="white")] if marker else []
    figure.add_artist(Line2D(x, y, lw=0.4, color="0.2", transform=figure.dpi_scale_trans, **style))
