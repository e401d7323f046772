"""Pictures of ODFs and tensors. Red is left-right, green front-back and blue up-down."""

from pathlib import Path

import numpy as np
from PIL import Image

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.diffusion.glyphs import glyph_mesh
from morphosphere.diffusion.measures import generalised_fa
from morphosphere.diffusion.tensor import anisotropy, tensor_matrices
from morphosphere.interfaces.slices import saved, slice_tile, slice_title, tiled, titled
from morphosphere.surface.rendering import render

_WINDOW, _GLYPH_PIXELS = (32, 20), 38
_THIN = 8
_EYES = ((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, 1.0))
_SLICES = ((2, 0.3), (2, 0.5), (2, 0.65), (2, 0.8), (1, 0.35), (1, 0.55), (0, 0.35), (0, 0.5))


def write_colours(path: Path, tensors: Volume) -> Path:
    """Slices whose colour is the main axis and whose brightness is FA."""
    tensors = tensors.upright()
    places = _places(tensors.values[..., 0] != 0)
    slices = list(_SLICES)
    if min(tensors.grid) < _THIN:
        slices = [(int(np.argmin(tensors.grid)), share) for share in (0.1, 0.5, 0.9)]
    tiles, box = {}, tuple(map(slice, places.min(axis=0), places.max(axis=0) + 1))
    for axis, share in slices:
        voxel = places.mean(axis=0)
        voxel[axis] = index = int(np.quantile(places[:, axis], share, method="nearest"))
        plane = tensors.values[box].take(index - box[axis].start, axis)
        values, vectors = np.linalg.eigh(tensor_matrices(plane))
        rgb = 1.3 * np.abs(vectors[..., 2]) * anisotropy(values)[..., None]
        title = slice_title(tensors.affine, axis, voxel)
        tiles[axis, index] = slice_tile(rgb, tensors.voxel_size, axis, title)
    return saved(path, tiled(list(tiles.values()), 4))


def write_glyphs(path: Path, odfs: Volume, centre: list[float] | None) -> Path:
    """Part of a coronal slice, or of the only kind that a thin slab has, over its GFA."""
    odfs = odfs.upright()
    inside = odfs.values[..., 0] > 0
    axis = int(np.argmin(odfs.grid)) if min(odfs.grid) < _THIN else 1
    middle = _middle(odfs, inside, axis, centre)
    sizes = np.insert(_WINDOW, axis, 1)
    first = np.clip(middle - sizes // 2, 0, np.maximum(odfs.grid - sizes, 0))
    box = tuple(map(slice, first, first + sizes))
    places, shown = _places(inside[box]), odfs.values[box][inside[box]].astype(float)
    spacing = odfs.voxel_size / np.delete(odfs.voxel_size, axis).min()
    glyphs, colours = glyph_mesh(shown, odfs.axes, places * spacing)
    ground, greys = _ground(inside[box].shape, spacing, axis, places, generalised_fa(shown))
    scene = Mesh(
        np.vstack([ground.vertices, glyphs.vertices]),
        np.vstack([ground.faces, glyphs.faces + ground.n_vertices]),
    )
    width, height = np.rint(_GLYPH_PIXELS * np.delete(inside[box].shape * spacing, axis))
    rgb = render(scene, np.vstack([greys, colours]), _EYES[axis], int(width), int(height))
    image = Image.fromarray(np.rint(255 * rgb).astype(np.uint8))
    return saved(path, titled(image, axis, slice_title(odfs.affine, axis, middle)))


def _places(inside: Booleans) -> Integers:
    if not inside.any():
        raise InputError("there is nothing to draw: the image is zero there.")
    return np.argwhere(inside)


def _middle(odfs: Volume, inside: Booleans, axis: int, centre: list[float] | None) -> Integers:
    """By default a little above the brain's centre, where callosal and rising fibres cross."""
    if centre is None:
        shares = (0.5, 0.5, 0.72 if axis == 1 else 0.5)
        columns = zip(_places(inside).T, shares, strict=True)
        return np.array([np.quantile(column, s, method="nearest") for column, s in columns])
    if len(centre) != 3:
        raise InputError(f"centre takes x, y and z, not {len(centre)} numbers.")
    voxel = np.rint(np.linalg.solve(odfs.affine, [*centre, 1])[:3])
    if not ((voxel >= 0) & (voxel < odfs.grid)).all():
        raise InputError(f"the centre {centre} lies outside the image.")
    return np.asarray(voxel, int)


def _ground(
    grid: tuple[int, ...], spacing: Floats, axis: int, places: Integers, brightness: Floats
) -> tuple[Mesh, Floats]:
    """A grey square behind each voxel."""
    corners = np.insert([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], axis, 0, axis=1)
    cells, greys = np.argwhere(np.ones(grid)), np.zeros(grid)
    greys[tuple(places.T)] = 0.12 + 0.6 * (brightness - brightness.min())
    vertices = ((cells[:, None] + corners) * spacing - _EYES[axis]).reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]]
    return Mesh(vertices, faces.reshape(-1, 3)), np.repeat(greys.ravel(), 12).reshape(-1, 3)
