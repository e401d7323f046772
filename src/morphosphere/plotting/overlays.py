"""A map over an image, cut where it shows something."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.plotting.colours import ColourScale, as_image
from morphosphere.plotting.plates import Tile, tile_width, write_plate
from morphosphere.plotting.slices import cuts, slice_title

_MOST_CLUSTERS, _LEAST_ROWS = 4, 3
# The marks that point at a peak keep this far from it, as shares of a tile.
_MARK = (0.03, 0.08)


def write_overlay(
    path: Path | str,
    ground: Volume,
    values: Floats,
    visible: Booleans,
    scale: ColourScale,
    *,
    clusters: bool = False,
    pdf: bool = False,
) -> Path:
    """Colours over an upright volume in grey: three cuts through the peak, then axial slices.

    With ``clusters``, each of the strongest sets of visible voxels has its own three cuts.
    """
    greys = np.nan_to_num(ground.values)
    if not greys.any():
        raise InputError("there is nothing to draw on: the background is zero.")
    peaks = _peaks(values, visible)[: _MOST_CLUSTERS if clusters else 1]
    chosen = [
        (axis, peak, f"Cluster {number}" if clusters else "Peak")
        for number, peak in enumerate(peaks, 1)
        for axis in range(3)
    ]
    shares = np.linspace(0, 1, 2 + 3 * max(_LEAST_ROWS - len(peaks), 0))[1:-1]
    if len(shares):
        chosen += [(*cut, "") for cut in cuts(greys != 0, [(2, share) for share in shares])]
    greys = 0.85 * np.clip(greys / np.percentile(np.abs(greys[greys != 0]), 99), 0, 1)
    box = bounding_box((greys != 0) | visible, 2)
    shown, part = np.where(visible, values, np.nan)[box], ground.with_values(greys).cropped(box)
    tiles = []
    for axis, voxel, name in chosen:
        title = f"{name}\n{slice_title(ground.affine, axis, voxel)}".strip()
        within = voxel - [side.start for side in box]
        image = overlaid(part, shown, scale, axis, within, marked=bool(name))
        tiles.append(Tile(on_black(image), title, slice_frame(axis)))
    return write_plate(Path(path), tiles, 3, scale.showing(shown), pdf=pdf)


def slice_frame(axis: int) -> Floats:
    """The right and the top of an upright volume's slice."""
    return np.delete(np.eye(3), axis, axis=0)


def on_black(image: Image.Image) -> Image.Image:
    """A slice in the middle of a square."""
    square = Image.new("RGB", (tile_width(4),) * 2)
    square.paste(image, ((square.width - image.width) // 2, (square.height - image.height) // 2))
    return square


def overlaid(
    greys: Volume,
    values: Floats,
    scale: ColourScale,
    axis: int,
    voxel: Floats,
    *,
    marked: bool = False,
) -> Image.Image:
    """The slice through a voxel. All slices of a volume have one magnification; NaN stays grey."""
    grey, plane = (a.take(round(voxel[axis]), axis) for a in (greys.values, values))
    rgb = scale.colours(plane.ravel(), grey.reshape(-1, 1)).reshape(*grey.shape, 3)
    extent = greys.voxel_size * greys.grid
    size = np.maximum(np.rint(tile_width(4) * np.delete(extent, axis) / extent.max()), 1)
    image = as_image(np.rot90(rgb)).resize(size.astype(int).tolist(), Image.Resampling.NEAREST)
    if marked:
        across, up = (np.delete(voxel, axis) + 0.5) / grey.shape
        for line in _marks(size * [across, 1 - up]):
            ImageDraw.Draw(image).line(line, "magenta", 3)
    return image


def _marks(centre: Floats) -> Iterator[list[float]]:
    for direction in np.vstack([np.eye(2), -np.eye(2)]):
        yield (centre + tile_width(4) * np.outer(_MARK, direction)).ravel().tolist()


def _peaks(values: Floats, visible: Booleans) -> list[Floats]:
    """Of the voxels of one sign that share faces, as a model's clusters do; strongest first."""
    sizes = np.abs(values)
    found: list[tuple[int, ...]] = []
    for sign in (1, -1):
        numbers, count = ndimage.label(visible & (sign * values > 0))
        found += ndimage.maximum_position(sizes, numbers, range(1, count + 1)) if count else []
    return [np.array(peak, float) for peak in sorted(found, key=lambda peak: -sizes[peak])]
