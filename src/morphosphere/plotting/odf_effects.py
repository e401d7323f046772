"""A picture of where two fields of ODFs or tensors differ, and in what way."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.core.names import shortened
from morphosphere.core.volume import Volume
from morphosphere.diffusion.even_harmonics import evaluate_odf
from morphosphere.diffusion.tensor import tensor_matrices
from morphosphere.plotting.colours import ColourScale
from morphosphere.plotting.odfs import close_up, drawn_over_voxels, window
from morphosphere.plotting.overlays import on_black, overlaid, slice_frame
from morphosphere.plotting.plates import Tile, tile_width, write_plate
from morphosphere.plotting.slices import slice_title, windowed

_WINDOW, _PIXELS = (5, 5), tile_width(4) // 5
_MORE, _LESS = (0.95, 0.25, 0.15), (0.2, 0.5, 1.0)
# The statistic is drawn where it reaches this share of its peak.
_VISIBLE = 0.1


class EffectFields(NamedTuple):
    """The fits at both ends, a statistic that is never negative, and an image to draw it on.

    All lie on one upright grid.
    """

    low: Volume
    high: Volume
    statistic: Volume
    background: Volume
    are_tensors: bool


def write_effect_picture(path: Path, fields: EffectFields, names: list[str]) -> Path:
    """From three sides: the statistic about its peak, both fields there, and their difference."""
    sizes, tested = fields.statistic.values, fields.low.support().values
    peak = np.array(np.unravel_index(np.where(tested, sizes, -1).argmax(), sizes.shape), float)
    point = fields.statistic.points_at(peak)
    scale = ColourScale(0, float(sizes.max()) or 1, "inferno", "Statistic, in the first column")
    changes = [_change(fields, axis, peak) for axis in range(3)]
    largest = max(float(np.abs(values).max()) for _, values in changes) or 1
    tiles = []
    for axis, (part, values) in enumerate(changes):
        low, high = (
            close_up(field, point, axis, _WINDOW, _PIXELS, tensors=fields.are_tensors)
            for field in (fields.low, fields.high)
        )
        row = [
            (_located(fields, axis, peak, scale), slice_title(fields.low.affine, axis, peak)),
            *zip((low, high), names, strict=True),
            (
                _lobes(part, values / largest, axis),
                f"{shortened(names[1], 20)}\nred: more, blue: less",
            ),
        ]
        tiles += [Tile(image, title, slice_frame(axis)) for image, title in row]
    return write_plate(path, tiles, 4, scale, pdf=False)


def _located(fields: EffectFields, axis: int, peak: Floats, scale: ColourScale) -> Image.Image:
    """A whole slice, with a frame around the voxels that are drawn close up."""
    statistic = fields.statistic
    shown = np.where(statistic.values > _VISIBLE * scale.high, statistic.values, np.nan)
    greys = statistic.with_values(0.85 * windowed(fields.background.values))
    image, part = overlaid(greys, shown, scale, axis, peak), window(statistic, axis, peak, _WINDOW)
    first = statistic.indices_of(part.affine[:3, 3])
    shares = np.delete([first, first + part.grid] / np.array(statistic.grid), axis, axis=1)
    (left, bottom), (right, top) = shares * image.size
    frame = (left, image.height - top, right, image.height - bottom)
    ImageDraw.Draw(image).rectangle(frame, outline="cyan", width=3)
    return on_black(image)


def _change(fields: EffectFields, axis: int, peak: Floats) -> tuple[Volume, Floats]:
    """A close-up's voxels, and the change of the ODF or the diffusivity in each direction."""
    low, high = (window(field, axis, peak, _WINDOW) for field in (fields.low, fields.high))
    tested, directions = low.support(), icosphere(3).vertices
    change = (high.values - low.values)[tested.values].astype(float)
    if fields.are_tensors:
        return tested, row_dot(directions @ tensor_matrices(change), directions)
    return tested, evaluate_odf(change, directions)


def _lobes(tested: Volume, values: Floats, axis: int) -> Image.Image:
    """All voxels share one scale, so that the glyphs are large where the change is."""
    sphere, places = icosphere(3), np.argwhere(tested.values)
    vertices = places[:, None] + 0.5 * np.abs(values)[..., None] * sphere.vertices
    faces = sphere.faces + sphere.n_vertices * np.arange(len(values))[:, None, None]
    glyphs = Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3))
    colours = np.where(values.reshape(-1, 1) > 0, _MORE, _LESS)
    return drawn_over_voxels(tested, glyphs, colours, np.zeros(len(places)), axis, _PIXELS)
