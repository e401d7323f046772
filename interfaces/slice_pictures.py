"""A picture of a scan's slices with the outlines of its labels."""

import colorsys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.volume import Volume
from morphosphere.segmentation.rasters import Raster, upright

_PANEL = 300
_MARGIN_MM = 20
_VIEWS = ("sagittal, front at right", "coronal, left at left", "axial, left at left")


def write_slices(path: Path, image: Volume, labels: Volume, numbers: Integers) -> Path:
    """Through the labels and their surroundings, in the plane where each view shows most."""
    image, labels = upright(image), upright(labels)
    marked = labels.values if labels.values.any() else np.ones(labels.grid, bool)
    whole = Raster(marked, labels.affine)
    box = whole.box_around(whole.grid.positions(marked), _MARGIN_MM)
    axes = [axis for axis in range(3) if image.grid[axis] == 1] or [0, 1, 2]
    canvas = Image.new("RGB", (len(axes) * _PANEL, _PANEL))
    for column, axis in enumerate(axes):
        others = tuple(np.delete(range(3), axis))
        level = np.count_nonzero(marked[box], axis=others).argmax()
        grey, drawn = (one.values[box].take(level, axis) for one in (image, labels))
        size = np.array(grey.shape) * image.voxel_size[list(others)]
        panel = _outlined(grey, drawn, numbers, np.ceil(size * _PANEL / size.max()).astype(int))
        canvas.paste(
            panel, (column * _PANEL + (_PANEL - panel.width) // 2, (_PANEL - panel.height) // 2)
        )
        ImageDraw.Draw(canvas).text(
            (column * _PANEL + 4, 2),
            _VIEWS[axis],
            "white",
            ImageFont.load_default(12),
            stroke_width=1,
            stroke_fill="black",
        )
    canvas.save(path, compress_level=3)
    return path


def _outlined(grey: Floats, labels: Integers, numbers: Integers, size: Integers) -> Image.Image:
    pixels = np.ix_(*(np.arange(n) * old // n for n, old in zip(size, grey.shape, strict=True)))
    grey = np.nan_to_num(grey, posinf=0, neginf=0)
    low, high = np.percentile(grey, [1, 99])
    rgb = np.repeat(np.clip((grey[pixels] - low) / (high - low or 1), 0, 1)[..., None], 3, axis=-1)
    labels = labels[pixels]
    edge = np.any([labels != np.roll(labels, step, axis) for step in (1, -1) for axis in (0, 1)], 0)
    for index, number in enumerate(numbers):
        rgb[edge & (labels == number)] = colorsys.hsv_to_rgb(0.08 + index * 0.382 % 1, 0.85, 1)
    return Image.fromarray(np.round(255 * np.rot90(rgb)).astype(np.uint8))
