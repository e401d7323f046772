"""Plain charts of lines. Loading matplotlib's figures would take ten times as long as drawing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from morphosphere.core.arrays import Floats
from morphosphere.plotting.lettering import figure_font

# PIL does not smooth slanted lines, so a chart is drawn this many times too large.
_FINER = 3
_FONT_SIZE, _TICK, _DOT, _DASH, _KEY, _KEY_LINE = (_FINER * x for x in (14, 5, 4, 4, 28, 21))
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = (_FINER * x for x in (360, 76, 14, 10, 48))


class ChartAxis(NamedTuple):
    """``ticks`` has the text at each place."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]


class ChartLine(NamedTuple):
    """One with a ``name`` is in the legend. ``dotted`` marks its points."""

    x: Floats
    y: Floats
    colour: str
    name: str | None = None
    dashed: bool = False
    dotted: bool = False


def line_chart(
    across: ChartAxis, up: ChartAxis, lines: Sequence[ChartLine], width: int, *, rising: bool
) -> Image.Image:
    """The legend lies at the left: above ``rising`` lines, and otherwise below them."""
    image = Image.new("RGB", (_FINER * width, _HEIGHT), "white")
    pen, font = ImageDraw.Draw(image), figure_font(_FONT_SIZE)
    right, bottom = image.width - _RIGHT, _HEIGHT - _BOTTOM

    def column(x: Floats | float) -> Floats:
        return np.asarray(_LEFT + (x - across.low) / (across.high - across.low) * (right - _LEFT))

    def row(y: Floats | float) -> Floats:
        return np.asarray(bottom + (y - up.low) / (up.high - up.low) * (_TOP - bottom))

    for line in lines:
        _draw(pen, line._replace(x=column(line.x), y=row(line.y)))
    named = [line for line in lines if line.name]
    first = _TOP + _KEY_LINE // 2 if rising else bottom - len(named) * _KEY_LINE
    for rank, line in enumerate(named):
        ends, height = _LEFT + 2 * _TICK + np.array([0.0, _KEY]), first + rank * _KEY_LINE
        _draw(pen, line._replace(x=ends, y=np.full(2, height), dotted=False))
        pen.text((ends[1] + 2 * _TICK, height), str(line.name), "black", font, "lm")
    pen.line([(_LEFT, _TOP), (_LEFT, bottom), (right, bottom)], "black", _FINER)
    for value, text in across.ticks.items():
        pen.line((x := float(column(value)), bottom, x, bottom + _TICK), "black", _FINER)
        pen.text((x, bottom + 2 * _TICK), text, "black", font, "mt")
    for value, text in up.ticks.items():
        pen.line((_LEFT - _TICK, y := float(row(value)), _LEFT, y), "black", _FINER)
        pen.text((_LEFT - 2 * _TICK, y), text, "black", font, "rm")
    pen.text(((_LEFT + right) / 2, _HEIGHT - _FINER), across.title, "black", font, "md")
    strip = Image.new("RGB", (bottom + _TOP, _KEY_LINE), "white")
    ImageDraw.Draw(strip).text((strip.width / 2, _FINER), up.title, "black", font, "ma")
    image.paste(strip.transpose(Image.Transpose.ROTATE_90))
    return image.reduce(_FINER)


def _draw(pen: ImageDraw.ImageDraw, line: ChartLine) -> None:
    """Its points are in pixels. Those that are not finite are left out."""
    points = np.column_stack([line.x, line.y])
    points = points[np.isfinite(points).all(axis=1)]
    if not line.dashed:
        pen.line(points.ravel().tolist(), line.colour, 2 * _FINER, "curve")
    elif len(points):
        along = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
        ends = np.arange(0, along[-1], 2 * _DASH)[:, None] + [0, _DASH]
        for dash in np.stack([np.interp(ends, along, own) for own in points.T], axis=-1):
            pen.line(dash.ravel().tolist(), line.colour, _FINER)
    for point in points if line.dotted else ():
        pen.ellipse([*(point - _DOT), *(point + _DOT)], line.colour)
