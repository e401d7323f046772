"""Pictures of ODFs and tensors. Red is left-right, green front-back and blue up-down."""

from pathlib import Path

import numpy as np
from PIL import Image

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.diffusion.even_harmonics import UNIT_MASS
from morphosphere.diffusion.glyphs import glyph_mesh, tensor_odfs
from morphosphere.diffusion.measures import generalised_fa
from morphosphere.diffusion.tensor import anisotropy, tensor_matrices
from morphosphere.plotting.colours import as_image, write_png
from morphosphere.plotting.slices import THIN, cuts, slice_tile, slice_title, tiled, titled
from morphosphere.surface.rendering import render

_WINDOW, _GLYPH_PIXELS = (32, 20), 38
# Glyphs larger than this are for print, which shows no jagged edges.
_FINE_PIXELS = 100
_EYES = ((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, 1.0))
_SLICES = ((2, 0.3), (2, 0.5), (2, 0.65), (2, 0.8), (1, 0.35), (1, 0.55), (0, 0.35), (0, 0.5))


def write_colours(path: Path | str, tensors: Volume | NibabelImage) -> Path:
    """Slices whose colour is the main axis and whose brightness is FA."""
    path = Path(path)
    tensors = as_volume(tensors)
    tensors, tiles = tensors.upright(), []
    inside = tensors.support().values
    chosen = cuts(inside, _SLICES)
    box = bounding_box(inside)
    for axis, voxel in chosen:
        plane = tensors.values[box].take(int(voxel[axis]) - box[axis].start, axis)
        values, vectors = np.linalg.eigh(tensor_matrices(plane))
        rgb = 1.3 * np.abs(vectors[..., 2]) * anisotropy(values)[..., None]
        title = slice_title(tensors.affine, axis, voxel)
        tiles.append(slice_tile(rgb, tensors.voxel_size, axis, title))
    return write_png(path, tiled(tiles, 4))


def write_glyphs(path: Path | str, odfs: Volume | NibabelImage, centre: list[float] | None) -> Path:
    """Part of a coronal slice, or of the only kind that a thin slab has, over its GFA or density.

    By default a little above the brain's centre, where callosal and rising fibres cross.
    """
    path = Path(path)
    odfs = as_volume(odfs)
    odfs = odfs.upright()
    inside = odfs.values[..., 0] > 0
    axis, middle = cuts(inside, [(1, 0.5)])[-1]
    if centre is not None:
        if len(centre) != 3 or not Volume(inside, odfs.affine).covers(np.array([centre]))[0]:
            raise InputError(f"centre must be the x, y and z of a voxel with an ODF, not {centre}.")
        middle = odfs.indices_of(np.array(centre))
    elif min(odfs.grid) >= THIN:
        middle[2] = cuts(inside, [(2, 0.72)])[0][1][2]
    image = _glyphs(window(odfs, axis, middle, _WINDOW), axis, _GLYPH_PIXELS)
    return write_png(path, titled(image, axis, slice_title(odfs.affine, axis, middle)))


def close_up(
    field: Volume,
    point: Floats,
    axis: int,
    size: tuple[int, int],
    pixels: int,
    *,
    tensors: bool = False,
) -> Image.Image:
    """A few glyphs about a point, in one slice of an upright field."""
    part = window(field, axis, field.indices_of(point), size)
    if tensors:
        part = part.support().filled(tensor_odfs(part.within(part.support())))
    return _glyphs(part, axis, pixels)


def window(field: Volume, axis: int, middle: Floats, size: tuple[int, int]) -> Volume:
    """A few voxels about an index, in one slice."""
    sizes = np.insert(size, axis, 1)
    first = np.clip(np.rint(middle).astype(int) - sizes // 2, 0, np.maximum(field.grid - sizes, 0))
    return field.cropped(tuple(map(slice, first, first + sizes)))


def _glyphs(odfs: Volume, axis: int, pixels: int) -> Image.Image:
    inside = odfs.with_values(odfs.values[..., 0] > 0)
    places, shown = np.argwhere(inside.values), odfs.values[inside.values].astype(float)
    # Fibre ODFs that keep their density share one scale, so that faint ones look faint.
    densities = shown[:, 0] / UNIT_MASS
    has_density = bool((np.abs(densities - 1) > 0.01).any())
    full = np.quantile(densities, 0.9) if has_density else 0.0
    glyphs, colours = glyph_mesh(shown, odfs.axes, places * _spacing(odfs, axis), full)
    brightness = 0.6 * np.minimum(densities / full, 1) if full else generalised_fa(shown)
    return drawn_over_voxels(inside, glyphs, colours, brightness, axis, pixels)


def _spacing(field: Volume, axis: int) -> Floats:
    return np.asarray(field.voxel_size / np.delete(field.voxel_size, axis).min())


def drawn_over_voxels(
    mask: Volume, glyphs: Mesh, colours: Floats, brightness: Floats, axis: int, pixels: int
) -> Image.Image:
    """Glyphs in front of one slice of a mask, whose voxels are grey by their ``brightness``."""
    spacing = _spacing(mask, axis)
    ground, greys = _ground(mask.grid, spacing, axis, np.argwhere(mask.values), brightness)
    scene = Mesh(
        np.vstack([ground.vertices, glyphs.vertices]),
        np.vstack([ground.faces, glyphs.faces + ground.n_vertices]),
    )
    width, height = np.rint(pixels * np.delete(mask.grid * spacing, axis))
    colours, size = np.vstack([greys, colours]), (int(width), int(height))
    oversampling = 1 if pixels > _FINE_PIXELS else 2
    return as_image(render(scene, colours, _EYES[axis], *size, oversampling=oversampling))


def _ground(
    grid: tuple[int, ...], spacing: Floats, axis: int, places: Integers, brightness: Floats
) -> tuple[Mesh, Floats]:
    """A grey square behind each voxel."""
    corners = np.insert([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], axis, 0, axis=1)
    cells, greys = np.argwhere(np.ones(grid)), np.zeros(grid)
    greys[tuple(places.T)] = 0.12 + 0.6 * (brightness - brightness.min(initial=1))
    vertices = ((cells[:, None] + corners) * spacing - _EYES[axis]).reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]]
    return Mesh(vertices, faces.reshape(-1, 3)), np.repeat(greys.ravel(), 12).reshape(-1, 3)
