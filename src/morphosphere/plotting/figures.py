"""What matplotlib draws for other pictures, and the look of all that it draws."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from PIL import Image

from morphosphere.core.arrays import Floats
from morphosphere.core.names import raised
from morphosphere.plotting.colours import ColourScale, write_png

# Of figures for print. Two columns of a journal are 7.2 inches, or 183 mm, wide.
DPI, PAGE_WIDTH = 300, 7.2
_STRIP_DPI, _BAR_WIDTH, _STRIP_HEIGHT = 100, 420, 62
_POINTED_ENDS: dict[tuple[bool, bool], Literal["neither", "min", "max", "both"]] = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
_STYLE = {
    "pdf.fonttype": 42,
    "image.composite_image": False,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def house_style(font_size: float = 10) -> AbstractContextManager[None]:
    """Ignores the user's matplotlibrc, so that a picture is the same on every machine."""
    return matplotlib.style.context(["default", _STYLE | {"font.size": font_size}])


def save_figure(figure: Figure, path: Path, *, pdf: bool) -> Path:
    """As PNG at half of ``DPI``, and for print at ``print_paths``. Call it in the house style."""
    fine, vectors = print_paths(path)
    if pdf:
        figure.savefig(vectors, metadata={"CreationDate": None})
    # matplotlib would resample the pictures, which takes longer than all else.
    pictures: list[Any] = figure.images
    figure.images = []
    figure.set_facecolor("none")
    (canvas := FigureCanvasAgg(figure)).draw()
    marks = Image.fromarray(np.asarray(canvas.buffer_rgba()))
    image = Image.new("RGB", marks.size, "white")
    for picture in pictures:
        part = Image.fromarray(np.asarray(picture.get_array()))
        image.paste(part, (int(picture.ox), int(image.height - picture.oy - part.height)))
    image.paste(marks, mask=marks)
    write_png(fine, image, DPI)
    return write_png(path, image.reduce(2), DPI / 2)


def print_paths(path: Path) -> tuple[Path, Path]:
    """Where a figure's PNG and PDF for print lie."""
    return path.with_stem(f"{path.stem}_print"), path.with_suffix(".pdf")


def add_colour_bar(figure: Figure, box: Sequence[float] | Floats, scale: ColourScale) -> None:
    """``box`` is left, bottom, width and height, as shares of the figure."""
    bar = figure.colorbar(
        ScalarMappable(Normalize(scale.low, scale.high), scale.palette),
        figure.add_axes((box[0], box[1], box[2], box[3])),
        orientation="horizontal",
        ticks=MaxNLocator(6, steps=[1, 2, 5, 10]),
        format=StrMethodFormatter("{x:zg}"),
        extend=_POINTED_ENDS[scale.clips],
    )
    bar.set_label(raised(" ".join(scale.legend.split())))


@lru_cache(maxsize=32)
def colour_bar(scale: ColourScale, width: int, zoom: int) -> Image.Image:
    """A white strip with the bar over its legend. It is shared, so only copy it."""
    share = zoom * _BAR_WIDTH / width
    with house_style():
        figure = Figure((width / zoom / _STRIP_DPI, _STRIP_HEIGHT / _STRIP_DPI), zoom * _STRIP_DPI)
        add_colour_bar(figure, ((1 - share) / 2, 0.74, share, 0.2), scale)
        (canvas := FigureCanvasAgg(figure)).draw()
    return Image.fromarray(np.array(canvas.buffer_rgba()))
