"""The energy of a spherical triangle that is stretched from its rest shape.

With principal stretches s and t, and J = st, the energy per unit of rest area is

    s/t + t/s + bulk * (J + 1/J - 2)

and infinite unless J > 0. For corners a, b, c on the unit sphere, J = det(a, b, c) / v, where v
is twice the rest area, and s/t + t/s = Q / det(a, b, c), where Q sums each squared edge times
the cotangent of the rest angle that faces it.
"""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.vectors import Vector, cross, dot, minus, plus, row, set_row, times
from morphosphere.surface.mapping.halfedges import following, preceding


class Rest(NamedTuple):
    """The cotangent at each corner (3m,), twice each face's area (m,), and the weight of area."""

    cotangents: Floats
    volumes: Floats
    bulk: float


def rest_shapes(mesh: Mesh, volumes: Floats, bulk: float, rounding: float = 0.0) -> Rest:
    """Take the angles from a mesh, and the sizes from ``volumes``."""
    return Rest(rounded_cotangents(mesh.vertices, mesh.faces, rounding).ravel(), volumes, bulk)


@kernel
def rounded_cotangents(vertices: Floats, faces: Integers, rounding: float) -> Floats:
    """Corner cotangents (m, 3), after adding ``rounding`` times their mean to the squared edges.

    That blends each face with an equilateral one, and so bounds the cotangents of a sliver.
    """
    cotangents = np.empty(faces.shape)
    for face in range(len(faces)):
        a, b = row(vertices, faces[face, 0]), row(vertices, faces[face, 1])
        c = row(vertices, faces[face, 2])
        ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
        extra = rounding * (dot(ab, ab) + dot(bc, bc) + dot(ca, ca)) / 6 + 1e-100
        at_a, at_b, at_c = extra - dot(ab, ca), extra - dot(ab, bc), extra - dot(bc, ca)
        twice_area = np.sqrt(at_a * at_b + at_b * at_c + at_c * at_a)
        set_row(cotangents, face, times(1 / twice_area, (at_a, at_b, at_c)))
    return cotangents


@inlined
def face_terms(
    a: Vector, b: Vector, c: Vector, cotangents: Vector, volume: float, bulk: float
) -> tuple[float, float, float]:
    """A face's energy, and its derivatives with respect to Q and to det(a, b, c)."""
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    determinant = dot(a, cross(ca, ab))
    if not determinant > 0:
        return np.inf, 0.0, 0.0
    by_squares = volume / determinant
    pressure = by_squares * (
        dot(cotangents, (dot(bc, bc), dot(ca, ca), dot(ab, ab))) + bulk * volume
    )
    energy = pressure + bulk * (determinant - 2 * volume)
    return energy, by_squares, bulk - pressure / determinant


@inlined
def squares_gradient(a: Vector, b: Vector, c: Vector, at_b: float, at_c: float) -> Vector:
    """The derivative of Q with respect to corner a."""
    return plus(times(2 * at_c, minus(a, b)), times(2 * at_b, minus(a, c)))


@inlined
def cotangents_from(rest: Rest, edge: int) -> Vector:
    """A face's cotangents, starting at the tail of one of its half-edges."""
    return rest.cotangents[edge], rest.cotangents[following(edge)], rest.cotangents[preceding(edge)]


@kernel
def strain(points: Floats, faces: Integers, rest: Rest) -> tuple[float, Floats]:
    """The energy of unit points (n, 3), and its gradient (n, 3) in space."""
    total, gradient = 0.0, np.zeros(points.shape)
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = row(points, i), row(points, j), row(points, k)
        at_a, at_b = rest.cotangents[3 * face], rest.cotangents[3 * face + 1]
        at_c = rest.cotangents[3 * face + 2]
        energy, by_squares, by_volume = face_terms(
            a, b, c, (at_a, at_b, at_c), rest.volumes[face], rest.bulk
        )
        total += energy
        _add(gradient, i, by_squares, squares_gradient(a, b, c, at_b, at_c), by_volume, cross(b, c))
        _add(gradient, j, by_squares, squares_gradient(b, c, a, at_c, at_a), by_volume, cross(c, a))
        _add(gradient, k, by_squares, squares_gradient(c, a, b, at_a, at_b), by_volume, cross(a, b))
    return total, gradient


@inlined
def _add(sums: Floats, index: int, x: float, first: Vector, y: float, second: Vector) -> None:
    set_row(sums, index, plus(row(sums, index), plus(times(x, first), times(y, second))))
