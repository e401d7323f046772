"""Non-negative least squares for many voxels that share one matrix, by Lawson and Hanson's method.

A column joins while the objective falls along it, and leaves when its weight reaches zero. The
Cholesky factor of the columns in use is updated, never made anew.
"""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel

_FLAT = 1e-8
_STEPS_PER_COLUMN = 10


def nonnegative_weights(gram: Floats, products: Floats) -> Floats:
    """Minimise w' gram w / 2 - p' w over w >= 0, for each row p of ``products`` (voxels, n).

    ``gram`` must be positive definite. At the optimum, the slope p - gram w is zero where a weight
    is positive, and not above zero elsewhere.
    """
    weights, n = np.zeros(products.shape), len(gram)
    scratch = np.empty((n, n)), np.empty((4, n)), np.empty(n, np.int64)
    _solve(gram, np.ascontiguousarray(products, np.float64), weights, *scratch)
    return weights


@kernel
def _solve(
    gram: Floats,
    products: Floats,
    weights: Floats,
    factor: Floats,
    vectors: Floats,
    used: Integers,
) -> None:
    """``reduced`` is the solution of factor @ reduced = the products of the columns in use."""
    own, reduced, goal, slope = vectors[0], vectors[1], vectors[2], vectors[3]
    for voxel in range(len(products)):
        product, count = products[voxel], 0
        _find_slopes(gram, product, used, own, count, slope)
        flat = _FLAT * slope[_steepest(slope)]
        for _ in range(_STEPS_PER_COLUMN * len(gram)):
            column = _steepest(slope)
            if not slope[column] > max(flat, 0.0):
                break
            _join(gram[column], product[column], column, factor, reduced, used, count)
            own[count] = 0.0
            count += 1
            for _ in range(count):
                blocked = _approach(factor, reduced, count, goal, own)
                if blocked < 0:
                    break
                _leave(blocked, factor, reduced, used, own, count)
                count -= 1
            _find_slopes(gram, product, used, own, count, slope)
        for i in range(count):
            weights[voxel, used[i]] = own[i]


@inlined
def _steepest(slope: Floats) -> int:
    column, most = 0, slope[0]
    for j in range(len(slope)):
        if slope[j] > most:
            column, most = j, slope[j]
    return column


@inlined
def _find_slopes(
    gram: Floats, product: Floats, used: Integers, own: Floats, count: int, slope: Floats
) -> None:
    for j in range(len(slope)):
        slope[j] = product[j]
    for i in range(0, count, 2):
        other = min(i + 1, count - 1)
        first, second = gram[used[i]], gram[used[other]]
        a, b = own[i], own[other] if other > i else 0.0
        for j in range(len(slope)):
            slope[j] = slope[j] - a * first[j] - b * second[j]
    for i in range(count):
        slope[used[i]] = 0.0


@inlined
def _join(
    row: Floats,
    product: float,
    column: int,
    factor: Floats,
    reduced: Floats,
    used: Integers,
    count: int,
) -> None:
    last, pivot = factor[count], row[column]
    for i in range(count):
        total = row[used[i]]
        for k in range(i):
            total -= factor[i, k] * last[k]
        last[i] = total / factor[i, i]
        pivot -= last[i] * last[i]
        product -= last[i] * reduced[i]
    last[count] = math.sqrt(pivot)
    reduced[count], used[count] = product / last[count], column


@inlined
def _approach(factor: Floats, reduced: Floats, count: int, goal: Floats, own: Floats) -> int:
    """Move towards the best weights of the columns in use. Returns which hit zero first, or -1."""
    for i in range(count):
        goal[i] = reduced[i]
    for i in range(count - 1, -1, -1):
        goal[i] = known = goal[i] / factor[i, i]
        for k in range(i):
            goal[k] -= factor[i, k] * known
    blocked, step = -1, 1.0
    for i in range(count):
        if goal[i] < 0 and own[i] <= step * (own[i] - goal[i]):
            blocked, step = i, own[i] / (own[i] - goal[i])
    for i in range(count):
        own[i] = max(own[i] + step * (goal[i] - own[i]), 0.0)
    return blocked


@inlined
def _leave(
    place: int, factor: Floats, reduced: Floats, used: Integers, own: Floats, count: int
) -> None:
    """Without its row the factor has entries above the diagonal, which rotations remove."""
    for i in range(place, count - 1):
        used[i], own[i] = used[i + 1], own[i + 1]
        for k in range(i + 2):
            factor[i, k] = factor[i + 1, k]
    for j in range(place, count - 1):
        length = math.sqrt(factor[j, j] ** 2 + factor[j, j + 1] ** 2)
        cosine, sine = factor[j, j] / length, factor[j, j + 1] / length
        for i in range(j, count - 1):
            a, b = factor[i, j], factor[i, j + 1]
            factor[i, j], factor[i, j + 1] = cosine * a + sine * b, cosine * b - sine * a
        a, b = reduced[j], reduced[j + 1]
        reduced[j], reduced[j + 1] = cosine * a + sine * b, cosine * b - sine * a
