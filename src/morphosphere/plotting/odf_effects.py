"""A picture of where two fields of ODFs or tensors differ, and in what way."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.diffusion.even_harmonics import evaluate_odf
from morphosphere.diffusion.tensor import tensor_matrices
from morphosphere.plotting.colours import ColourScale, as_image, write_with_scale
from morphosphere.plotting.odfs import close_up, drawn_over_voxels, window
from morphosphere.plotting.slices import slice_title, tiled, titled, windowed

_WINDOW, _PIXELS = (5, 5), 70
_MORE, _LESS = (0.95, 0.25, 0.15), (0.2, 0.5, 1.0)
_LONGEST_NAME = 24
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
    scale = ColourScale(0, float(sizes.max()) or 1, "inferno", "Statistic, in the top row")
    changes = [_change(fields, axis, peak) for axis in range(3)]
    largest = max(float(np.abs(values).max()) for _, values in changes) or 1
    low, high = (" ".join(name.split())[:_LONGEST_NAME] for name in names)
    tiles = [
        titled(
            _located(fields, axis, peak, scale), axis, slice_title(fields.low.affine, axis, peak)
        )
        for axis in range(3)
    ]
    for name, field in ((low, fields.low), (high, fields.high)):
        tiles += [
            titled(
                close_up(field, point, axis, _WINDOW, _PIXELS, tensors=fields.are_tensors),
                axis,
                name,
            )
            for axis in range(3)
        ]
    tiles += [
        titled(_lobes(part, values / largest, axis), axis, f"{high}: red is more, blue less")
        for axis, (part, values) in enumerate(changes)
    ]
    return write_with_scale(path, tiled(tiles, 3), scale)


def _located(fields: EffectFields, axis: int, peak: Floats, scale: ColourScale) -> Image.Image:
    """A whole slice, with a frame around the voxels that are drawn close up."""
    greys, sizes = (
        v.values.take(int(peak[axis]), axis) for v in (fields.background, fields.statistic)
    )
    shown = np.where(sizes > _VISIBLE * scale.high, sizes, np.nan)
    rgb = scale.colours(shown.ravel(), 0.85 * windowed(greys).reshape(-1, 1))
    side, part = _WINDOW[0] * _PIXELS, window(fields.statistic, axis, peak, _WINDOW)
    zoom = side / max(greys.shape)
    size = np.maximum(np.rint(zoom * np.array(greys.shape)), 1).astype(int)
    image = as_image(rgb.reshape(*greys.shape, 3).swapaxes(0, 1))
    image = image.resize(size.tolist(), Image.Resampling.NEAREST)
    first = np.delete(fields.statistic.indices_of(part.affine[:3, 3]), axis)
    frame = zoom * np.r_[first, first + np.delete(part.grid, axis)]
    ImageDraw.Draw(image).rectangle(frame.tolist(), outline="cyan", width=2)
    tile = Image.new("RGB", (side, side))
    tile.paste(image.transpose(Image.Transpose.FLIP_TOP_BOTTOM), tuple((side - size) // 2))
    return tile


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
