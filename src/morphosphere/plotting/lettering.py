"""matplotlib's font and its kind of ticks, for pictures that do not wait for it to load."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageFont

from morphosphere.core.arrays import Floats

_MOST_TICKS = 7


def figure_font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, with its size in pixels."""
    package: Any = find_spec("matplotlib")
    face = Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(face, size)


def round_ticks(low: float, high: float) -> Floats:
    """A few multiples of 1, 2 or 5 times a power of ten, between two limits."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / _MOST_TICKS))
    step = steps[(high - low) / steps <= _MOST_TICKS][0]
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step)
