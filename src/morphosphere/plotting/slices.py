"""Slices of a volume, laid out as a picture with the subject's left on the left."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.plotting.colours import as_image

THIN = 8
_SIDE_LETTERS = ("PA", "LR", "LR")
_TILE, _TITLE_HEIGHT = 300, 20


def windowed(values: Floats, percent: float = 0.2) -> Floats:
    """Greys from 0 to 1, with that percentage of the values black and as many white."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = np.percentile(values, [percent, 100 - percent])
    return np.asarray(((values - low) / (high - low or 1)).clip(0, 1))


def slice_title(affine: Floats, axis: int, voxel: Floats | Integers) -> str:
    """Where the slice through a voxel of an upright volume lies."""
    return f"{'xyz'[axis]} = {(affine @ [*voxel, 1])[axis]:z.0f} mm"


def slice_tile(
    rgb: Floats, voxel_size: Floats, axis: int, title: str, width: int = _TILE
) -> Image.Image:
    """One slice (across, up, 3) of an upright volume, to scale, with its sides named."""
    extent = np.delete(voxel_size, axis) * rgb.shape[:2]
    size = np.maximum(np.rint(width * extent / extent.max()), 1).astype(int)
    image = as_image(np.rot90(rgb.clip(0, 1))).resize(size.tolist(), Image.Resampling.NEAREST)
    tile = Image.new("RGB", (width, width))
    tile.paste(image, tuple(((width - size) // 2).tolist()))
    return titled(tile, axis, title)


def titled(image: Image.Image, axis: int, title: str) -> Image.Image:
    """Put a strip above a slice, with its title and the letters of its two sides."""
    canvas = Image.new("RGB", (image.width, image.height + _TITLE_HEIGHT))
    canvas.paste(image, (0, _TITLE_HEIGHT))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    texts = (_SIDE_LETTERS[axis][0], title, _SIDE_LETTERS[axis][1])
    for text, x, anchor in zip(texts, (8, image.width / 2, image.width - 8), "lmr", strict=True):
        pen.text((x, 2), text, "white", font, anchor + "a")
    return canvas


def tiled(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    """Lay pictures out in rows, on black."""
    width, height = max(tile.width for tile in tiles), max(tile.height for tile in tiles)
    columns = min(columns, len(tiles))
    canvas = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height))
    for index, tile in enumerate(tiles):
        canvas.paste(tile, (index % columns * width, index // columns * height))
    return canvas


def cuts(inside: Booleans, shares: Sequence[tuple[int, float]]) -> list[tuple[int, Floats]]:
    """For each axis and share of a mask's voxels, the axis and a voxel that its slice holds."""
    places, found = np.argwhere(inside), {}
    if not len(places):
        raise InputError("there is nothing to draw: the image is zero there.")
    if min(inside.shape) < THIN:
        shares = [(int(np.argmin(inside.shape)), share) for share in (0.1, 0.5, 0.9)]
    for axis, share in shares:
        voxel = places.mean(axis=0)
        voxel[axis] = np.quantile(places[:, axis], share, method="nearest")
        found[axis, voxel[axis]] = (axis, voxel)
    return list(found.values())
