"""Newton's method on one vertex at a time. The strain is convex in any single vertex."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, cross, direction, dot, plus, row, set_row, times
from morphosphere.surface.mapping.halfedges import following, preceding, turned
from morphosphere.surface.mapping.strain import (
    Rest,
    cotangents_from,
    face_terms,
    squares_gradient,
)

_MOST_HALVINGS = 12


@inlined
def _tangents(point: Vector) -> tuple[Vector, Vector]:
    first = direction(cross(point, (1.0, 0.0, 0.0) if abs(point[0]) < 0.6 else (0.0, 1.0, 0.0)))
    return first, cross(point, first)


@inlined
def _fan_energy(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, edge: int, a: Vector
) -> float:
    """The energy of the faces around the edge's tail, were it at ``a``."""
    total, spoke = 0.0, edge
    while True:
        b, c = row(points, tails[following(spoke)]), row(points, tails[preceding(spoke)])
        cotangents = cotangents_from(rest, spoke)
        total += face_terms(a, b, c, cotangents, rest.volumes[spoke // 3], rest.bulk)[0]
        spoke = turned(opposite, spoke)
        if spoke == edge:
            return total


@inlined
def _fan_model(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, edge: int
) -> tuple[float, float, float, Vector]:
    """The energy around the edge's tail, with its gradient (x, y) and Hessian (xx, xy, yy)."""
    a = row(points, tails[edge])
    first, second = _tangents(a)
    total = x = y = xx = xy = yy = 0.0
    spoke = edge
    while True:
        b, c = row(points, tails[following(spoke)]), row(points, tails[preceding(spoke)])
        cotangents, volume = cotangents_from(rest, spoke), rest.volumes[spoke // 3]
        energy, by_squares, by_volume = face_terms(a, b, c, cotangents, volume, rest.bulk)
        pull = times(by_squares, squares_gradient(a, b, c, cotangents[1], cotangents[2]))
        pull_x, pull_y = dot(pull, first), dot(pull, second)
        push_x, push_y = dot(cross(b, c), first), dot(cross(b, c), second)
        total += energy
        x += pull_x + by_volume * push_x
        y += pull_y + by_volume * push_y
        spring = 2 * by_squares * (cotangents[1] + cotangents[2])
        mixed_x = ((rest.bulk - by_volume) * push_x - pull_x) * by_squares / volume
        mixed_y = ((rest.bulk - by_volume) * push_y - pull_y) * by_squares / volume
        xx += spring + 2 * mixed_x * push_x
        xy += mixed_x * push_y + mixed_y * push_x
        yy += spring + 2 * mixed_y * push_y
        spoke = turned(opposite, spoke)
        if spoke == edge:
            return total, x, y, (xx, xy, yy)


@inlined
def _inverse(matrix: Vector) -> Vector:
    xx, xy, yy = matrix
    return times(1 / (xx * yy - xy * xy), (yy, -xy, xx))


@kernel
def relax_tail(points: Floats, tails: Integers, opposite: Integers, rest: Rest, edge: int) -> None:
    """Move an edge's tail by one Newton step, halved until it lowers the energy."""
    energy, x, y, hessian = _fan_model(points, tails, opposite, rest, edge)
    xx, xy, yy = _inverse(hessian)
    point = row(points, tails[edge])
    first, second = _tangents(point)
    step = plus(times(-xx * x - xy * y, first), times(-xy * x - yy * y, second))
    for _ in range(_MOST_HALVINGS):
        trial = direction(plus(point, step))
        if _fan_energy(points, tails, opposite, rest, edge, trial) <= energy:
            set_row(points, tails[edge], trial)
            return
        step = times(0.5, step)


@kernel
def relax(points: Floats, tails: Integers, opposite: Integers, rest: Rest) -> None:
    """Relax each of the unit points (n, 3) once, in place."""
    visited = np.zeros(len(points), np.bool_)
    for edge in range(len(tails)):
        if not visited[tails[edge]]:
            visited[tails[edge]] = True
            relax_tail(points, tails, opposite, rest, edge)


@kernel
def compliances(points: Floats, tails: Integers, opposite: Integers, rest: Rest) -> Floats:
    """How far each vertex alone gives way to a force, (n, 3, 3)."""
    matrices = np.zeros((len(points), 3, 3))
    visited = np.zeros(len(points), np.bool_)
    for edge in range(len(tails)):
        vertex = tails[edge]
        if not visited[vertex]:
            visited[vertex] = True
            xx, xy, yy = _inverse(_fan_model(points, tails, opposite, rest, edge)[3])
            first, second = _tangents(row(points, vertex))
            for axis in range(3):
                x, y = xx * first[axis] + xy * second[axis], xy * first[axis] + yy * second[axis]
                for other in range(3):
                    matrices[vertex, axis, other] = x * first[other] + y * second[other]
    return matrices
