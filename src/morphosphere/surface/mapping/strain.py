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
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.vectors import Vector, cross, dot, minus, plus, row, set_row, times
from morphosphere.surface.mapping.halfedges import tail_of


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
    squares: float, determinant: float, volume: float, bulk: float
) -> tuple[float, float, float]:
    """From Q and det(a, b, c), a face's energy and its derivatives with respect to them."""
    inverse = 1 / determinant
    by_squares = volume * inverse
    pressure = by_squares * (squares + bulk * volume)
    return pressure + bulk * (determinant - 2 * volume), by_squares, bulk - pressure * inverse


def strain(points: Floats, faces: Integers, rest: Rest) -> tuple[float, Floats]:
    """The energy of unit points (n, 3) and, if that is finite, its gradient (n, 3) in space."""
    gradient = np.zeros(points.shape)
    return _add_strain(gradient, points, faces.ravel(), *rest), gradient


@kernel
def _add_strain(
    gradient: Floats,
    points: Floats,
    tails: Integers,
    cotangents: Floats,
    volumes: Floats,
    bulk: float,
) -> float:
    total = 0.0
    for face in range(len(volumes)):
        edge = natural(3 * face)
        i, j, k = tail_of(tails, edge), tail_of(tails, edge + 1), tail_of(tails, edge + 2)
        a, b, c = row(points, i), row(points, j), row(points, k)
        ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
        by_a, by_b, by_c = cross(b, bc), cross(c, ca), cross(a, ab)
        determinant = dot(by_c, bc)
        if not determinant > 0:
            return np.inf
        pull_bc, pull_ca = times(cotangents[edge], bc), times(cotangents[edge + 1], ca)
        pull_ab = times(cotangents[edge + 2], ab)
        squares = dot(pull_ab, ab) + dot(pull_bc, bc) + dot(pull_ca, ca)
        energy, by_squares, by_volume = face_terms(squares, determinant, volumes[face], bulk)
        total += energy
        _add(gradient, i, 2 * by_squares, minus(pull_ca, pull_ab), by_volume, by_a)
        _add(gradient, j, 2 * by_squares, minus(pull_ab, pull_bc), by_volume, by_b)
        _add(gradient, k, 2 * by_squares, minus(pull_bc, pull_ca), by_volume, by_c)
    return total


@inlined
def _add(sums: Floats, index: int, x: float, first: Vector, y: float, second: Vector) -> None:
    set_row(sums, index, plus(plus(row(sums, index), times(x, first)), times(y, second)))
