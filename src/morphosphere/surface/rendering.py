"""Draw a mesh with a depth buffer, with no display and no graphics driver."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh

_AMBIENT = 0.45
_TO_LIGHT = unit(np.array([-0.25, 0.35, 1.0]))
_OVERSAMPLING = 2


def render(
    mesh: Mesh,
    colours: Floats,
    towards_eye: tuple[float, float, float],
    width: int,
    height: int,
    outline: Floats | None = None,
) -> Floats:
    """An orthographic RGB image (height, width, 3) on white, of vertex colours (n, 3).

    Superior is up; seen from above or below, anterior is up. The image is never mirrored.
    ``outline`` is a map (n,) whose zero level is drawn in black.
    """
    out = unit(np.array(towards_eye, float))
    right = unit(np.cross([0, 1, 0] if abs(out[2]) > 0.99 else [0, 0, 1], out))
    axes = np.array([right, np.cross(out, right), out])
    points = mesh.vertices @ axes.T
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    size = _OVERSAMPLING * np.array([width, height])
    points *= 0.96 * (size / (np.ptp(points[:, :2], axis=0) + 1e-30)).min()
    points[:, :2] = size / 2 + points[:, :2] * [1, -1]
    light = _AMBIENT + (1 - _AMBIENT) * np.abs(mesh.vertex_normals @ (_TO_LIGHT @ axes))
    lit = colours * light[:, None]
    channels = lit if outline is None else np.column_stack([lit, outline])
    image = np.ones((size[1], size[0], channels.shape[1]))
    image[..., 3:] = np.nan
    _draw(points, mesh.faces, np.ascontiguousarray(channels), image)
    if outline is not None:
        level, image = image[..., 3], image[..., :3]
        for axis in (0, 1):
            image[np.roll(level, 1, axis) * np.roll(level, -1, axis) < 0] = 0
    steps = range(_OVERSAMPLING)
    parts = [image[i::_OVERSAMPLING, j::_OVERSAMPLING] for i in steps for j in steps]
    return np.asarray(np.clip(sum(parts) / len(parts), 0, 1))


@kernel
def _draw(points: Floats, faces: Integers, colours: Floats, image: Floats) -> None:
    """Fill image (h, w, channels) from points (n, 3) holding pixel column, row and nearness."""
    height, width = image.shape[:2]
    nearest = np.full((height, width), -np.inf)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        xs, ys = (
            (points[a, 0], points[b, 0], points[c, 0]),
            (points[a, 1], points[b, 1], points[c, 1]),
        )
        area = (xs[1] - xs[0]) * (ys[2] - ys[0]) - (xs[2] - xs[0]) * (ys[1] - ys[0])
        if area == 0:
            continue
        for y in range(max(math.ceil(min(ys)), 0), min(math.floor(max(ys)) + 1, height)):
            for x in range(max(math.ceil(min(xs)), 0), min(math.floor(max(xs)) + 1, width)):
                on_a = ((xs[1] - x) * (ys[2] - y) - (xs[2] - x) * (ys[1] - y)) / area
                on_b = ((xs[2] - x) * (ys[0] - y) - (xs[0] - x) * (ys[2] - y)) / area
                on_c = 1 - on_a - on_b
                nearness = on_a * points[a, 2] + on_b * points[b, 2] + on_c * points[c, 2]
                if min(on_a, on_b, on_c) >= -1e-9 and nearness > nearest[y, x]:
                    nearest[y, x] = nearness
                    for k in range(colours.shape[1]):
                        blend = on_a * colours[a, k] + on_b * colours[b, k] + on_c * colours[c, k]
                        image[y, x, k] = blend
