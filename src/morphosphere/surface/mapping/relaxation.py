"""Newton's method on one vertex at a time. The strain is convex in any single vertex."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import (
    Vector,
    cross,
    direction,
    dot,
    minus,
    plus,
    row,
    set_row,
    times,
)
from morphosphere.surface.mapping.halfedges import (
    across,
    face_of,
    following,
    preceding,
    tail_of,
)
from morphosphere.surface.mapping.strain import Rest, face_terms

# Along a line, a face's energy is linear but for a multiple of 1 / det. So a Newton step lowers the
# energy if no face loses half of its area.
_MOST_LOSS = 0.45


@inlined
def _tangents(point: Vector) -> tuple[Vector, Vector]:
    """A right-handed frame with the unit point (Duff et al., 2017)."""
    x, y, z = point
    sign = np.copysign(1.0, z)
    scale = -1 / (sign + z)
    mixed = x * y * scale
    return (1 + sign * x * x * scale, sign * mixed, -sign * x), (mixed, sign + y * y * scale, -y)


@inlined
def _seen_from(point: Vector, first: Vector, second: Vector, other: Vector) -> Vector:
    """How far another unit point lies along each tangent, and its squared distance."""
    offset = minus(other, point)
    return dot(offset, first), dot(offset, second), dot(offset, offset)


@inlined
def _fan_model(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, edge: int, openings: Floats
) -> tuple[float, float, Vector, int]:
    """The gradient (x, y) and Hessian (xx, xy, yy) at the edge's tail, and its valence.

    ``openings`` gets a row for each face there: the gradient of the logarithm of its area.
    """
    a = row(points, tail_of(tails, edge))
    first, second = _tangents(a)
    x = y = xx = xy = yy = 0.0
    spoke, count = edge, 0
    bx, by, ab = _seen_from(a, first, second, row(points, tail_of(tails, following(edge))))
    while True:
        back = preceding(spoke)
        cx, cy, ac = _seen_from(a, first, second, row(points, tail_of(tails, back)))
        bz, cz = 1 - ab / 2, 1 - ac / 2
        at_b, at_c = rest.cotangents[following(spoke)], rest.cotangents[back]
        bc = (cx - bx, cy - by, cz - bz)
        squares = rest.cotangents[spoke] * dot(bc, bc) + at_b * ac + at_c * ab
        push_x, push_y, determinant = cross((bx, by, bz), (cx, cy, cz))
        _, by_squares, by_volume = face_terms(
            squares, determinant, rest.volumes[face_of(spoke)], rest.bulk
        )
        pull_x, pull_y = (
            2 * by_squares * (at_c * bx + at_b * cx),
            2 * by_squares * (at_c * by + at_b * cy),
        )
        x += by_volume * push_x - pull_x
        y += by_volume * push_y - pull_y
        open_x, open_y = push_x * (1 / determinant), push_y * (1 / determinant)
        openings[natural(count), 0], openings[natural(count), 1] = open_x, open_y
        mixed_x = (rest.bulk - by_volume) * push_x + pull_x
        mixed_y = (rest.bulk - by_volume) * push_y + pull_y
        spring = by_squares * (at_b + at_c)
        xx += spring + mixed_x * open_x
        xy += mixed_x * open_y + mixed_y * open_x
        yy += spring + mixed_y * open_y
        bx, by, ab = cx, cy, ac
        spoke, count = across(opposite, back), count + 1
        if spoke == edge:
            return x, y, (2 * xx, xy, 2 * yy), count


@inlined
def _inverse(matrix: Vector) -> Vector:
    xx, xy, yy = matrix
    return times(1 / (xx * yy - xy * xy), (yy, -xy, xx))


@inlined
def relax_tail(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, edge: int, openings: Floats
) -> None:
    """Move an edge's tail by a Newton step, or a safe part of it. ``openings`` is scratch."""
    x, y, hessian, count = _fan_model(points, tails, opposite, rest, edge, openings)
    xx, xy, yy = _inverse(hessian)
    x, y = -xx * x - xy * y, -xy * x - yy * y
    loss = _MOST_LOSS
    for face in range(count):
        loss = max(loss, -x * openings[face, 0] - y * openings[face, 1])
    point = row(points, tail_of(tails, edge))
    first, second = _tangents(point)
    step = plus(times(x, first), times(y, second))
    set_row(points, tail_of(tails, edge), direction(plus(times(loss / _MOST_LOSS, point), step)))


@inlined
def _leaving(tails: Integers, count: int) -> Integers:
    """A half-edge that leaves each vertex."""
    edges = np.empty(count, np.int32)
    for edge in range(len(tails)):
        edges[tail_of(tails, edge)] = edge
    return edges


@kernel
def relax(points: Floats, tails: Integers, opposite: Integers, rest: Rest) -> None:
    """Relax each of the unit points (n, 3) once, in place."""
    openings = np.empty((len(points), 2))
    for edge in _leaving(tails, len(points)):
        relax_tail(points, tails, opposite, rest, natural(edge), openings)


@kernel
def compliances(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, caution: float = 0.0
) -> Floats:
    """How far each vertex alone gives way to a force, (n, 3, 3).

    The strain is blind to scale, so a vertex of a tiny or thin face would move as far as any, and
    fold it. ``caution`` adds a spring of that much over the square of its height in each face.
    """
    matrices, openings = np.empty((len(points), 3, 3), np.float32), np.empty((len(points), 2))
    for vertex, edge in enumerate(_leaving(tails, len(points))):
        _, _, hessian, count = _fan_model(points, tails, opposite, rest, natural(edge), openings)
        for face in range(count):
            x, y = openings[face, 0], openings[face, 1]
            hessian = plus(hessian, times(caution * (x * x + y * y), (1.0, 0.0, 1.0)))
        xx, xy, yy = _inverse(hessian)
        first, second = _tangents(row(points, vertex))
        for axis in range(3):
            x, y = xx * first[axis] + xy * second[axis], xy * first[axis] + yy * second[axis]
            for other in range(3):
                matrices[vertex, axis, other] = x * first[other] + y * second[other]
    return matrices
