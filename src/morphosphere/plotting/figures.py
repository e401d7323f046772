"""The look of all that matplotlib draws, and how it is saved."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from PIL import Image

from morphosphere.core.arrays import Floats
from morphosphere.plotting.bars import TICK_FORMAT, bar_label, tick_locator
from morphosphere.plotting.colours import ColourScale, write_png

# Of figures for print. Two columns of a journal are 7.2 inches, or 183 mm, wide.
DPI, PAGE_WIDTH = 300, 7.2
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
        ticks=tick_locator(),
        format=StrMethodFormatter(TICK_FORMAT),
        extend=_POINTED_ENDS[scale.clips],
    )
    bar.set_label(bar_label(scale))
