"""3-vectors as tuples, for use inside kernels, where small arrays would be allocated."""

import math
from typing import Any

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined

Vector = tuple[float, float, float]


@inlined
def row(points: Floats, index: int) -> Vector:
    """One of the points (n, 3)."""
    return points[index, 0], points[index, 1], points[index, 2]


@inlined
def set_row(points: Floats, index: int, value: Vector) -> None:
    """Overwrite one of the points (n, 3)."""
    points[index, 0], points[index, 1], points[index, 2] = value


@inlined
def plus(a: Vector, b: Vector) -> Vector:
    """a + b."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    """a - b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(factor: float, a: Vector) -> Vector:
    """A vector scaled by a number."""
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    """a x b, by the right-hand rule."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    """The Euclidean norm."""
    return math.sqrt(dot(a, a))


@inlined
def direction(a: Vector) -> Vector:
    """Scaled to length 1. A zero vector gives NaN."""
    return times(1.0 / length(a), a)


@inlined
def inner(first: Any, second: Any) -> Any:
    """The scalar product of two arrays of any length, which may hold lanes."""
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
