"""Turn values and regions into colours.

matplotlib is slow to import and writes to the home folder, so it is loaded only when needed.
"""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import putchunk

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.io.gzip_writing import zlib_stream

_INCH = 0.0254


@dataclass(frozen=True)
class ColourScale:
    """Values from ``low`` to ``high`` in one of matplotlib's colour maps, named by ``palette``.

    ``clips`` says whether any that are shown lie below and above it. Its bar then ends in a point.
    """

    low: float
    high: float
    palette: str
    legend: str
    clips: tuple[bool, bool] = (False, False)

    def showing(self, values: Floats) -> "ColourScale":
        """The same scale, for a picture of these values."""
        # A limit that was a map's largest value has been rounded since.
        slack = 1e-6 * max(abs(self.low), abs(self.high))
        below, above = (values < self.low - slack).any(), (values > self.high + slack).any()
        return replace(self, clips=(bool(below), bool(above)))

    def colours(self, values: Floats, background: Floats | float = 0.8) -> Floats:
        """RGB (n, 3), with the background where values are NaN."""
        from matplotlib import colormaps

        shares = (np.nan_to_num(values) - self.low) / (self.high - self.low)
        coloured = colormaps[self.palette](shares.clip(0, 1))[:, :3]
        return np.where(np.isnan(values)[:, None], background, coloured)


def colour_scale(
    values: Floats, legend: str, *, signed: bool, limit: float | None = None
) -> ColourScale:
    """Blue to red about zero, or dark to bright; by default over the central 98% of the values."""
    if limit is not None and not 0 <= limit < np.inf:
        raise InputError(f"limit must be 0 or more, not {limit}.")
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [1, 99]) if len(known) else (0.0, 1.0)
    if signed:
        return signed_scale(limit or max(-low, high) or 1.0, legend).showing(values)
    low, high = (0.0, limit) if limit else (low, high)
    return ColourScale(low, high if high > low else low + 1, "viridis", legend).showing(values)


def signed_scale(limit: float, legend: str) -> ColourScale:
    """Blue at minus the limit, through white, to red at the limit."""
    return ColourScale(-limit, limit, "RdBu_r", legend)


def greys(dark: Booleans) -> Floats:
    """RGB (n, 3) of an uncoloured surface, darker where marked, as in sulci."""
    return np.where(dark, 0.62, 0.85)[:, None] * np.ones(3)


def region_colours(labels: Labels, background: Floats) -> Floats:
    """RGB (n, 3) from the label table. Transparent regions keep the background."""
    colours = background.copy()
    for key, region in labels.regions.items():
        if region.colour[3] > 0:
            colours[labels.keys == key] = region.colour[:3]
    return colours


def write_png(path: Path, image: Image.Image, dpi: float = 100) -> Path:
    """In RGB. PIL would try four filters on each row, and take longer than the drawing."""
    pixels = np.asarray(image.convert("RGB")).reshape(image.height, -1)
    # Each row starts with the number of its filter: 1 is the difference from the pixel before.
    rows = np.ones((len(pixels), 1 + pixels.shape[1]), np.uint8)
    rows[:, 1:4], rows[:, 4:] = pixels[:, :3], pixels[:, 3:] - pixels[:, :-3]
    per_metre = round(dpi / _INCH)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        putchunk(file, b"IHDR", struct.pack(">2I5B", *image.size, 8, 2, 0, 0, 0))
        putchunk(file, b"pHYs", struct.pack(">2IB", per_metre, per_metre, 1))
        putchunk(file, b"IDAT", zlib_stream(rows))
        putchunk(file, b"IEND")
    return path


def as_image(rgb: Floats) -> Image.Image:
    """From (rows, columns, 3) between 0 and 1."""
    levels = 255.0 * rgb
    return Image.fromarray(np.rint(levels, out=levels).astype(np.uint8))
