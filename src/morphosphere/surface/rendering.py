"""Draw a mesh with a depth buffer, with no display and no graphics driver."""

import math
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.connectivity import connectivity_of
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import remembered
from morphosphere.core.vectors import Vector, dot, minus, plus, row, times

_AMBIENT = 0.45
_TO_LIGHT = unit(np.array([-0.25, 0.35, 1.0]))
_BLACK = -2

# Where each pixel's list ends, the vertices in those lists, their shares, and the share of white.
_Mixtures = tuple[Integers, Integers, Floats, Floats]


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

    ``outline`` is a map (n,) whose zero level is drawn in black. Inside ``remembering``, pictures
    of one view of a mesh share all the work but the colouring.
    """
    view = mesh, tuple(towards_eye), width, height, oversampling
    light, mixtures = _plain_sight(*view) if outline is None else _sight(*view, outline)
    lit = np.multiply(colours[:, :3], light[:, None], out=np.empty((len(light), 3)))
    return _mixed(*mixtures, lit).reshape(height, width, 3)


def _sight(
    mesh: Mesh, eye: Any, width: int, height: int, step: int, outline: Floats | None = None
) -> tuple[Floats, _Mixtures]:
    """All that does not depend on the colours: each vertex's light, and each pixel's mixture."""
    axes = camera(eye)
    points, faces = _on_screen(mesh, axes, step * width, step * height), _in_view(mesh, axes[2])
    light = _AMBIENT + (1 - _AMBIENT) * np.abs(mesh.vertex_normals @ (_TO_LIGHT @ axes))
    seen = _nearest_faces(points, faces, step * height, step * width)
    if outline is not None:
        level = _interpolated(
            points, faces, seen, np.ascontiguousarray(outline, np.float64).ravel()
        )
        for axis in (0, 1):
            seen[np.roll(level, 1, axis) * np.roll(level, -1, axis) < 0] = _BLACK
    return light, _mixtures(points, faces, seen, step)


# Enough for every straight view of each subcortical structure.
_plain_sight = remembered(128)(_sight)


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
        # The shares of b and c, and the nearness, are linear in a pixel's offset from a.
        u, v = minus(b, a), minus(c, a)
        scale = 1 / (u[0] * v[1] - v[0] * u[1])
        across = times(scale, (v[1], -u[1], v[1] * u[2] - u[1] * v[2]))
        down = times(scale, (-v[0], u[0], u[0] * v[2] - v[0] * u[2]))
        columns = _pixels_between(a[0], b[0], c[0], width)
        first = plus((0.0, 0.0, a[2]), times(columns.start - a[0], across))
        for y in _pixels_between(a[1], b[1], c[1], height):
            on = plus(first, times(y - a[1], down))
            for x in columns:
                at = natural(y), natural(x)
                before = nearest[at]
                is_inside = (on[0] >= -1e-9) & (on[1] >= -1e-9) & (on[0] + on[1] <= 1 + 1e-9)
                shows = is_inside & (on[2] > before)
                # Storing in either case spares a branch that cannot be predicted.
                nearest[at] = on[2] if shows else before
                seen[at] += shows * (face - seen[at])
                on = plus(on, across)
    return seen


@kernel
def _interpolated(points: Floats, faces: Integers, seen: Integers, values: Floats) -> Floats:
    """The value that each pixel shows, or NaN."""
    image = np.full(seen.shape, np.nan)
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            face = seen[y, x]
            if face >= 0:
                a, b, c = _corners(points, faces, face)
                own = values[faces[face, 0]], values[faces[face, 1]], values[faces[face, 2]]
                image[y, x] = dot(_shares(a, b, c, x, y), own)
    return image


@kernel
def _mixtures(points: Floats, faces: Integers, seen: Integers, step: int) -> _Mixtures:
    """Of the pixels that are each the mean over a square of ``step`` of those ``seen``."""
    height, width, share = seen.shape[0] // step, seen.shape[1] // step, 1 / step**2
    ends, whites = np.empty(height * width, np.int32), np.zeros(height * width, np.float32)
    vertices, shares = np.empty(3 * seen.size, np.int32), np.empty(3 * seen.size, np.float32)
    # Where each vertex was last listed, so that a pixel lists it once.
    places = np.full(len(points), -1, np.int32)
    end = 0
    for line in range(height):
        for column in range(width):
            start = end
            for y in range(line * step, (line + 1) * step):
                for x in range(column * step, (column + 1) * step):
                    face = seen[y, x]
                    if face < 0:
                        whites[line * width + column] += share * (face != _BLACK)
                    else:
                        a, b, c = _corners(points, faces, face)
                        on = _shares(a, b, c, x, y)
                        for k in range(3):
                            vertex = faces[face, k]
                            end = _list(vertex, share * on[k], start, end, places, vertices, shares)
            ends[line * width + column] = end
    return ends, vertices[:end], shares[:end], whites


@inlined
def _list(
    vertex: int,
    share: float,
    start: int,
    end: int,
    places: Integers,
    vertices: Integers,
    shares: Floats,
) -> int:
    """Add to a vertex's share in the list from ``start`` to ``end``, and give its new end."""
    is_new = places[vertex] < start
    place = end if is_new else places[vertex]
    places[vertex], vertices[place], shares[end] = place, vertex, 0
    shares[place] += share
    return end + int(is_new)


@kernel
def _mixed(
    ends: Integers, vertices: Integers, shares: Floats, whites: Floats, colours: Floats
) -> Floats:
    """RGB (pixels, 3)."""
    image, start = np.empty((len(ends), 3)), 0
    for pixel in range(len(ends)):
        red = green = blue = np.float64(whites[pixel])
        for place in range(start, ends[pixel]):
            own, share = row(colours, vertices[place]), shares[place]
            red, green, blue = red + share * own[0], green + share * own[1], blue + share * own[2]
        for channel, value in enumerate((red, green, blue)):
            image[pixel, channel] = min(max(value, 0.0), 1.0)
        start = ends[pixel]
    return image
