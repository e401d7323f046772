"""Slices of a volume, laid out as a picture with the subject's left on the left."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Floats, Integers

_SIDE_LETTERS = ("PA", "LR", "LR")
_TILE, _TITLE_HEIGHT = 300, 20


def slice_title(affine: Floats, axis: int, voxel: Floats | Integers) -> str:
    """Where the slice through a voxel of an upright volume lies."""
    return f"{'xyz'[axis]} = {(affine @ [*voxel, 1])[axis]:.0f} mm"


def slice_tile(rgb: Floats, voxel_size: Floats, axis: int, title: str) -> Image.Image:
    """One slice (across, up, 3) of an upright volume, to scale, with its sides named."""
    extent = np.delete(voxel_size, axis) * rgb.shape[:2]
    size = np.maximum(np.rint(_TILE * extent / extent.max()), 1).astype(int)
    pixels = np.rint(255 * np.clip(rgb, 0, 1)).astype(np.uint8).transpose(1, 0, 2)[::-1]
    image = Image.fromarray(pixels).resize(tuple(size.tolist()), Image.Resampling.NEAREST)
    tile = Image.new("RGB", (_TILE, _TILE))
    tile.paste(image, tuple(((_TILE - size) // 2).tolist()))
    return titled(tile, axis, title)


def titled(image: Image.Image, axis: int, title: str) -> Image.Image:
    canvas = Image.new("RGB", (image.width, image.height + _TITLE_HEIGHT))
    canvas.paste(image, (0, _TITLE_HEIGHT))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    texts = (_SIDE_LETTERS[axis][0], title, _SIDE_LETTERS[axis][1])
    for text, x, anchor in zip(texts, (8, image.width / 2, image.width - 8), "lmr", strict=True):
        pen.text((x, 2), text, "white", font, anchor + "a")
    return canvas


def tiled(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    (width, height), columns = tiles[0].size, min(columns, len(tiles))
    canvas = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height))
    for index, tile in enumerate(tiles):
        canvas.paste(tile, (index % columns * width, index // columns * height))
    return canvas


def saved(path: Path, image: Image.Image) -> Path:
    image.save(path)
    return path
