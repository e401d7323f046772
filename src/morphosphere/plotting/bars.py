"""The colour bar under a quick look. Loading matplotlib's figures would take longer than it all."""

from functools import lru_cache

import numpy as np
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw

from morphosphere.core.names import raised
from morphosphere.plotting.colours import ColourScale, as_image
from morphosphere.plotting.lettering import figure_font

TICK_FORMAT = "{x:zg}"
# In pixels, before any zoom.
_LENGTH, _TOP, _BOTTOM, _TICK, _NUMBERS, _LEGEND, _HEIGHT = 420, 4, 16, 21, 36, 55, 62
_FONT_SIZE = 14
# As a share of the bar between the limits.
_POINT = 0.05
# PIL does not smooth slanted lines, so the bar is drawn this many times too large.
_FINER = 3


def tick_locator() -> MaxNLocator:
    """It chooses the numbers on every bar."""
    return MaxNLocator(6, steps=[1, 2, 5, 10])


def bar_label(scale: ColourScale) -> str:
    """The legend on one line, with its powers raised."""
    return raised(" ".join(scale.legend.split()))


@lru_cache(maxsize=32)
def colour_bar(scale: ColourScale, width: int, zoom: int) -> Image.Image:
    """A white strip with the bar over its legend. It is shared, so only copy it."""
    inner = zoom * _LENGTH / (1 + _POINT * sum(scale.clips))
    left = (width - zoom * _LENGTH) / 2 + _POINT * inner * scale.clips[0]
    ticks = np.asarray(tick_locator().tick_values(scale.low, scale.high))
    shares = (ticks - scale.low) / (scale.high - scale.low)
    shown = np.abs(shares - 0.5) < 0.5 + 1e-9
    ticks, places = ticks[shown], left + inner * shares[shown]
    strip = Image.new("RGB", (width, zoom * _HEIGHT), "white")
    fine = _bar(scale, _FINER * width, _FINER * left, _FINER * inner, _FINER * zoom)
    for x in _FINER * places:
        ends = x, _FINER * zoom * _BOTTOM, x, fine.height
        ImageDraw.Draw(fine).line(ends, "black", _FINER * zoom)
    strip.paste(fine.reduce(_FINER))
    pen, font = ImageDraw.Draw(strip), figure_font(zoom * _FONT_SIZE)
    for tick, x in zip(ticks, places, strict=True):
        number = TICK_FORMAT.format(x=tick).replace("-", "\N{MINUS SIGN}")
        pen.text((x, zoom * _NUMBERS), number, "black", font, "ms")
    pen.text((left + inner / 2, zoom * _LEGEND), bar_label(scale), "black", font, "ms")
    return strip


def _bar(scale: ColourScale, width: int, left: float, inner: float, zoom: int) -> Image.Image:
    """The limits lie at ``left``, and ``inner`` pixels further."""
    size, right = (width, zoom * _TICK), left + inner
    values = scale.low + (np.arange(width) + 0.5 - left) / inner * (scale.high - scale.low)
    ramp = as_image(scale.colours(values)[None]).resize(size, Image.Resampling.NEAREST)
    top, bottom = zoom * _TOP, zoom * _BOTTOM
    below, above = (_POINT * inner * clips for clips in scale.clips)
    outline = [(left, top), (right, top), (right + above, (top + bottom) / 2)]
    outline += [(right, bottom), (left, bottom), (left - below, (top + bottom) / 2), (left, top)]
    ImageDraw.Draw(inside := Image.new("1", size)).polygon(outline, 1)
    bar = Image.composite(ramp, Image.new("RGB", size, "white"), inside)
    ImageDraw.Draw(bar).line(outline, "black", zoom)
    return bar
