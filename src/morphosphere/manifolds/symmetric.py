"""Functions of symmetric matrices. Those of 3 x 3 are compiled, since images hold millions."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, dot, row

# Matrices are diagonalised _LANES at a time, each entry in its own row of one work array at a
# fixed offset, which lets the compiler use vector instructions.
_LANES = 128
_XX, _YY, _ZZ, _XY, _XZ, _YZ, _AXES = (entry * _LANES for entry in range(7))
_IDENTITY = np.eye(3)
_MOST_SWEEPS = 12
_NEGLIGIBLE = 1e-32


def packed(matrices: Floats) -> Floats:
    """Upper triangles row by row, with sqrt(2) off the diagonal, which keeps the norm."""
    rows, columns, _, factors = _layout(matrices.shape[-1])
    return np.asarray(matrices[..., rows, columns] * factors)


def unpacked(triangles: Floats) -> Floats:
    """The inverse of ``packed``."""
    *_, places, factors = _layout(math.isqrt(2 * triangles.shape[-1]))
    return np.asarray((triangles / factors).take(places, axis=-1))


@cache
def _layout(size: int) -> tuple[Integers, Integers, Integers, Floats]:
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places, np.where(rows == columns, 1, math.sqrt(2))


def symmetrised(matrices: Floats) -> Floats:
    """The mean of each matrix and its transpose."""
    return (matrices + matrices.mT) / 2


def eigen(matrices: Floats, frames: Floats | None = None) -> tuple[Floats, Floats]:
    """Eigenvalues, in no order, and eigenvectors (columns) of A; or of F A F, for symmetric F."""
    if matrices.shape[-1] != 3:
        return np.linalg.eigh(matrices if frames is None else frames @ matrices @ frames)
    frames = _IDENTITY if frames is None else frames
    own = np.arange(matrices.size // 9).reshape(matrices.shape[:-2])
    other = np.arange(frames.size // 9).reshape(frames.shape[:-2])
    zeros = own * 0 + other * 0
    first, second = (np.ascontiguousarray(a, float).reshape(-1, 9) for a in (matrices, frames))
    values, vectors = _eigen(first, second, np.ravel(own + zeros), np.ravel(other + zeros))
    batch = zeros.shape
    return values.reshape(*batch, 3), vectors.reshape(*batch, 3, 3)


def composed(values: Floats, vectors: Floats) -> Floats:
    """The packed matrices that have these eigenvalues and eigenvectors."""
    if values.shape[-1] != 3:
        return packed((vectors * values[..., None, :]) @ vectors.mT)
    flat = _composed(values.reshape(-1, 3), vectors.reshape(-1, 3, 3))
    return flat.reshape(*values.shape[:-1], 6)


def applied(
    function: Callable[[Floats], Floats], matrices: Floats, frames: Floats | None = None
) -> Floats:
    """Packed f(A), or f(F A F): the function acts on the eigenvalues."""
    values, vectors = eigen(matrices, frames)
    return composed(function(values), vectors)


def faults(matrices: Floats, rounding: float) -> tuple[Floats, Booleans, Booleans]:
    """Symmetrised matrices, which of them were asymmetric, and which are not positive definite."""
    size, batch = matrices.shape[-1], matrices.shape[:-2]
    flat = np.ascontiguousarray(matrices).reshape(-1, size, size)
    tidy, asymmetric, indefinite = _faults(flat, rounding)
    return tidy.reshape(matrices.shape), asymmetric.reshape(batch), indefinite.reshape(batch)


@kernel
def _faults(matrices: Floats, rounding: float) -> tuple[Floats, Booleans, Booleans]:
    """Definite means that every pivot of L D L' stands clear of its own rounding error."""
    count, size, _ = matrices.shape
    tidy, factor = np.empty_like(matrices), np.empty((size, size))
    asymmetric, indefinite = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for m in range(count):
        for i in range(size):
            for j in range(i + 1):
                lower, upper = matrices[m, i, j], matrices[m, j, i]
                if (lower - upper) ** 2 > rounding**2 * abs(matrices[m, i, i] * matrices[m, j, j]):
                    asymmetric[m] = True
                rest = tidy[m, i, j] = tidy[m, j, i] = (lower + upper) / 2
                for k in range(j):
                    rest -= factor[i, k] * factor[k, j]
                factor[i, j] = rest
                if j < i:
                    factor[j, i] = rest / factor[j, j]
            if not factor[i, i] > 1e-12 * abs(matrices[m, i, i]):
                indefinite[m] = True
    return tidy, asymmetric, indefinite


@kernel
def _eigen(
    matrices: Floats, frames: Floats, matrix_of: Integers, frame_of: Integers
) -> tuple[Floats, Floats]:
    """Cyclic Jacobi rotations, which keep small eigenvalues accurate. Inputs are rows of nine."""
    count = len(matrix_of)
    values, vectors, work = np.empty((count, 3)), np.empty((count, 9)), np.zeros(15 * _LANES)
    for start in range(0, count, _LANES):
        lanes = min(_LANES, count - start)
        for lane in range(lanes):
            _load(work, lane, matrices, matrix_of[start + lane], frames, frame_of[start + lane])
        for _ in range(_MOST_SWEEPS):
            turned = _rotate(work, _XX, _YY, _XY, _XZ, _YZ, 0, 1)
            turned += _rotate(work, _XX, _ZZ, _XZ, _XY, _YZ, 0, 2)
            turned += _rotate(work, _YY, _ZZ, _YZ, _XY, _XZ, 1, 2)
            if not turned:
                break
        for lane in range(lanes):
            for entry in range(3):
                values[start + lane, entry] = work[entry * _LANES + lane]
            for entry in range(9):
                vectors[start + lane, entry] = work[_AXES + entry * _LANES + lane]
    return values, vectors


@inlined
def _load(work: Floats, lane: int, matrices: Floats, m: int, frames: Floats, f: int) -> None:
    a, b, c = _rows(matrices, m)
    x, y, z = _rows(frames, f)
    ax = dot(a, x), dot(b, x), dot(c, x)
    ay = dot(a, y), dot(b, y), dot(c, y)
    az = dot(a, z), dot(b, z), dot(c, z)
    work[_XX + lane], work[_YY + lane] = dot(x, ax), dot(y, ay)
    work[_ZZ + lane], work[_XY + lane] = dot(z, az), dot(x, ay)
    work[_XZ + lane], work[_YZ + lane] = dot(x, az), dot(y, az)
    for entry in range(9):
        work[_AXES + entry * _LANES + lane] = entry % 4 == 0


@inlined
def _rows(a: Floats, m: int) -> tuple[Vector, Vector, Vector]:
    return (a[m, 0], a[m, 1], a[m, 2]), (a[m, 3], a[m, 4], a[m, 5]), (a[m, 6], a[m, 7], a[m, 8])


@inlined
def _rotate(work: Floats, pp: int, qq: int, pq: int, pr: int, qr: int, p: int, q: int) -> int:
    """Zero the entry pq in every lane, and count the lanes that turned by more than a trace.

    A lane that is done is left exactly as it is, so no result depends on its neighbours.
    """
    turned = 0
    for lane in range(_LANES):
        off, first, second = work[pq + lane], work[pp + lane], work[qq + lane]
        live = off * off > _NEGLIGIBLE * abs(first * second)
        half_gap = (second - first) / 2
        radius = math.sqrt(half_gap * half_gap + off * off)
        tangent = off / (half_gap + math.copysign(radius, half_gap)) if live else 0.0
        cosine = 1 / math.sqrt(1 + tangent * tangent)
        sine = tangent * cosine
        turned += live
        work[pp + lane], work[qq + lane] = first - tangent * off, second + tangent * off
        work[pq + lane] = 0.0 if live else off
        _turn(work, pr + lane, qr + lane, cosine, sine)
        for line in range(3):
            start = _AXES + 3 * line * _LANES + lane
            _turn(work, start + p * _LANES, start + q * _LANES, cosine, sine)
    return turned


@inlined
def _turn(work: Floats, first: int, second: int, cosine: float, sine: float) -> None:
    a, b = work[first], work[second]
    work[first], work[second] = cosine * a - sine * b, sine * a + cosine * b


@kernel
def _composed(values: Floats, vectors: Floats) -> Floats:
    result, root = np.empty((len(values), 6)), math.sqrt(2)
    for m in range(len(values)):
        a, b, c = row(values, m)
        x = vectors[m, 0, 0], vectors[m, 0, 1], vectors[m, 0, 2]
        y = vectors[m, 1, 0], vectors[m, 1, 1], vectors[m, 1, 2]
        z = vectors[m, 2, 0], vectors[m, 2, 1], vectors[m, 2, 2]
        scaled_x, scaled_y = (a * x[0], b * x[1], c * x[2]), (a * y[0], b * y[1], c * y[2])
        result[m, 0], result[m, 3] = dot(scaled_x, x), dot(scaled_y, y)
        result[m, 1], result[m, 2] = root * dot(scaled_x, y), root * dot(scaled_x, z)
        result[m, 4] = root * dot(scaled_y, z)
        result[m, 5] = a * z[0] ** 2 + b * z[1] ** 2 + c * z[2] ** 2
    return result
