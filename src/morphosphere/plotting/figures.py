"""What matplotlib draws for other pictures, and the look of all that it draws."""

from contextlib import AbstractContextManager
from functools import lru_cache

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

_DPI, _BAR_WIDTH, _STRIP_HEIGHT = 100, 420, 62
_STYLE = {
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def house_style(font_size: float = 10) -> AbstractContextManager[None]:
    """Ignores the user's matplotlibrc, so that a picture is the same on every machine."""
    return matplotlib.style.context(["default", _STYLE | {"font.size": font_size}])


@lru_cache(maxsize=8)
def colour_bar(
    low: float, high: float, palette: str, legend: str, width: int, zoom: int
) -> Image.Image:
    """A white strip with the bar of a colour map over a legend. It is shared, so only copy it."""
    share = zoom * _BAR_WIDTH / width
    with house_style():
        figure = Figure((width / zoom / _DPI, _STRIP_HEIGHT / _DPI), zoom * _DPI)
        axes = figure.add_axes(((1 - share) / 2, 0.74, share, 0.2))
        colours = ScalarMappable(Normalize(low, high), palette)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
        bar = figure.colorbar(colours, axes, orientation="horizontal", ticks=ticks, format="%g")
        bar.set_label(" ".join(legend.split()))
        (canvas := FigureCanvasAgg(figure)).draw()
    return Image.fromarray(np.array(canvas.buffer_rgba()))
