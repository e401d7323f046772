"""Draw a mesh with a depth buffer, with no display and no graphics driver."""

import math

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, unit
from morphosphere.core.connectivity import connectivity_of
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.vectors import Vector, dot, row

_AMBIENT = 0.45
_TO_LIGHT = unit(np.array([-0.25, 0.35, 1.0]))


def camera(towards_eye: tuple[float, float, float]) -> Floats:
    """The picture's right, its top and the eye, as rows. They are right-handed: no mirror image.

    Superior is up; seen from above or below, anterior is up.
    """
    out = unit(np.array(towards_eye, float))
    right = unit(np.cross([0, 1, 0] if abs(out[2]) > 0.99 else [0, 0, 1], out))
    return np.array([right, np.cross(out, right), out])


def render(
    mesh: Mesh,
    colours: Floats,
    towards_eye: tuple[float, float, float],
    width: int,
    height: int,
    outline: Floats | None = None,
    *,
    oversampling: int = 2,
) -> Floats:
    """An orthographic RGB image (height, width, 3) on white, of vertex colours (n, 3).

    ``outline`` is a map (n,) whose zero level is drawn in black.
    """
    axes = camera(towards_eye)
    points = _on_screen(mesh, axes, oversampling * width, oversampling * height)
    light = _AMBIENT + (1 - _AMBIENT) * np.abs(mesh.vertex_normals @ (_TO_LIGHT @ axes))
    faces = _in_view(mesh, axes[2])
    seen = _nearest_faces(points, faces, oversampling * height, oversampling * width)
    is_black = np.zeros(seen.shape, bool)
    if outline is not None:
        levels = np.ascontiguousarray(outline, np.float64).reshape(-1, 1)
        level = _shaded(points, faces, seen, levels, is_black, np.nan, 1)[..., 0]
        for axis in (0, 1):
            is_black |= np.roll(level, 1, axis) * np.roll(level, -1, axis) < 0
    lit = np.ascontiguousarray(colours * light[:, None], np.float64)
    return _shaded(points, faces, seen, lit, is_black, 1.0, oversampling).clip(0, 1)


def visible_faces(
    mesh: Mesh, towards_eye: tuple[float, float, float], width: int, height: int
) -> Integers:
    """The face that each pixel (height, width) of ``render`` shows, or -1."""
    points = _on_screen(mesh, camera(towards_eye), width, height)
    return _nearest_faces(points, mesh.faces, height, width)


def _on_screen(mesh: Mesh, axes: Floats, width: int, height: int) -> Floats:
    """Each vertex's column, row and nearness (n, 3), with the mesh as large as fits."""
    points, size = axes @ mesh.vertices.T, np.array([[width], [height]])
    least, most = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    points -= (least + most) / 2
    points *= 0.96 * (size / ((most - least)[:2] + 1e-30)).min()
    points[:2] = size / 2 + points[:2] * [[1], [-1]]
    return np.ascontiguousarray(points.T)


def _in_view(mesh: Mesh, towards_eye: Floats) -> Integers:
    """One closed surface hides the half of its faces that are turned away."""
    if not connectivity_of(mesh).is_sphere:
        return mesh.faces
    return mesh.faces.compress(mesh.area_vectors @ (mesh.volume * towards_eye) >= 0, axis=0)


@inlined
def _corners(points: Floats, faces: Integers, face: int) -> tuple[Vector, Vector, Vector]:
    return row(points, faces[face, 0]), row(points, faces[face, 1]), row(points, faces[face, 2])


@inlined
def _shares(a: Vector, b: Vector, c: Vector, x: int, y: int) -> Vector:
    """A pixel's barycentric weights. They are not finite if the triangle is seen on edge."""
    scale = 1 / ((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]))
    on_a = ((b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)) * scale
    on_b = ((c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)) * scale
    return on_a, on_b, 1 - on_a - on_b


@inlined
def _pixels_between(first: float, second: float, third: float, count: int) -> range:
    least, most = min(first, second, third), max(first, second, third)
    return range(max(math.ceil(least), 0), min(math.floor(most) + 1, count))


@kernel
def _nearest_faces(points: Floats, faces: Integers, height: int, width: int) -> Integers:
    """The face that each pixel shows, or -1. Points (n, 3) hold pixel column, row and nearness."""
    nearest, seen = np.full((height, width), -np.inf), np.full((height, width), -1, np.int32)
    for face in range(len(faces)):
        a, b, c = _corners(points, faces, face)
        for y in _pixels_between(a[1], b[1], c[1], height):
            for x in _pixels_between(a[0], b[0], c[0], width):
                on = _shares(a, b, c, x, y)
                nearness, before = dot(on, (a[2], b[2], c[2])), nearest[y, x]
                shows = (on[0] >= -1e-9) & (on[1] >= -1e-9) & (on[2] >= -1e-9) & (nearness > before)
                # Storing in either case spares a branch that cannot be predicted.
                nearest[y, x] = nearness if shows else before
                seen[y, x] += shows * (face - seen[y, x])
    return seen


@kernel
def _shaded(
    points: Floats,
    faces: Integers,
    seen: Integers,
    colours: Floats,
    is_black: Booleans,
    background: float,
    step: int,
) -> Floats:
    """The colours (n, channels) that the pixels show, as means over squares of ``step`` pixels."""
    image = np.zeros((seen.shape[0] // step, seen.shape[1] // step, colours.shape[1]))
    share = 1 / step**2
    for y in range(seen.shape[0]):
        for column in range(image.shape[1]):
            for x in range(column * step, (column + 1) * step):
                face = seen[y, x]
                if face < 0:
                    for k in range(colours.shape[1]):
                        image[y // step, column, k] += share * background * (not is_black[y, x])
                elif not is_black[y, x]:
                    a, b, c = _corners(points, faces, face)
                    on = _shares(a, b, c, x, y)
                    i, j, m = faces[face, 0], faces[face, 1], faces[face, 2]
                    for k in range(colours.shape[1]):
                        blend = dot(on, (colours[i, k], colours[j, k], colours[m, k]))
                        image[y // step, column, k] += share * blend
    return image
