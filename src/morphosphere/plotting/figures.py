"""What matplotlib draws for other pictures, and the look of all that it draws."""

from contextlib import AbstractContextManager

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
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


def with_colour_bar(
    image: Image.Image, low: float, high: float, palette: str, legend: str, zoom: int
) -> Image.Image:
    """The picture over a white strip with the bar of a colour map, and a legend."""
    width, share = image.width / zoom, zoom * _BAR_WIDTH / image.width
    with house_style():
        figure = Figure((width / _DPI, _STRIP_HEIGHT / _DPI), zoom * _DPI)
        axes = figure.add_axes(((1 - share) / 2, 0.74, share, 0.2))
        colours = ScalarMappable(Normalize(low, high), palette)
        bar = figure.colorbar(colours, axes, orientation="horizontal", format="%g")
        bar.set_label(" ".join(legend.split()))
        (canvas := FigureCanvasAgg(figure)).draw()
    joined = Image.new("RGB", (image.width, image.height + zoom * _STRIP_HEIGHT), "white")
    joined.paste(image)
    joined.paste(Image.fromarray(np.asarray(canvas.buffer_rgba())), (0, image.height))
    return joined
