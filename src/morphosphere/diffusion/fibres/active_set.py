"""Non-negative least squares for many voxels that share one matrix, by Lawson and Hanson's method.

A column joins while the objective falls along it, and leaves when its weight reaches zero. The
Cholesky factor of the columns in use is updated, never made anew. Finding all slopes is the dearest
step, so each time several columns join from a shortlist.
"""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel

_FLAT = 1e-8
_SHORTLIST, _STILL_STEEP = 8, 0.3
_STEPS_PER_COLUMN = 10


def nonnegative_weights(gram: Floats, products: Floats) -> Floats:
    """Minimise w' gram w / 2 - p' w over w >= 0, for each row p of ``products`` (voxels, n).

    ``gram`` must be positive definite. At the optimum, the slope p - gram w is zero where a weight
    is positive, and not above zero elsewhere.
    """
    weights, n = np.zeros(products.shape), len(gram)
    scratch = np.empty((n, n)), np.empty((4, n)), np.empty((2, n), np.uint32)
    _solve(gram, np.ascontiguousarray(products, np.float64), weights, *scratch)
    return weights


@kernel
def _solve(
    gram: Floats,
    products: Floats,
    weights: Floats,
    factor: Floats,
    vectors: Floats,
    columns: Integers,
) -> None:
    """``reduced`` is the solution of factor @ reduced = the products of the columns in use."""
    own, reduced, goal, slope = vectors[0], vectors[1], vectors[2], vectors[3]
    used, shortlist = columns[0], columns[1, :_SHORTLIST]
    for voxel in range(len(products)):
        product, count, flat = products[voxel], 0, 0.0
        for _ in range(_STEPS_PER_COLUMN * len(gram)):
            _find_slopes(gram, product, used, own, count, slope)
            most = _list_steepest(slope, shortlist)
            flat = flat if count else _FLAT * most
            if not most > flat:
                break
            for _ in range(len(shortlist)):
                column, steepest = _steepest(gram, product, used, own, count, shortlist)
                if not steepest > max(_STILL_STEEP * most, flat):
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
        for i in range(count):
            weights[voxel, used[i]] = own[i]


@inlined
def _list_steepest(slope: Floats, shortlist: Integers) -> float:
    """The steepest column of each of some runs. Returns the greatest slope."""
    most = 0.0
    for place in range(len(shortlist)):
        start = place * len(slope) // len(shortlist)
        column, best = start, slope[start]
        for j in range(start, (place + 1) * len(slope) // len(shortlist)):
            value = slope[np.uint32(j)]
            column, best = j if value > best else column, max(best, value)
        shortlist[place], most = column, max(most, best)
    return most


@inlined
def _steepest(
    gram: Floats, product: Floats, used: Integers, own: Floats, count: int, shortlist: Integers
) -> tuple[int, float]:
    column, most = shortlist[0], 0.0
    for j in shortlist:
        slope = product[j]
        for i in range(count):
            slope -= own[i] * gram[used[i], j]
        if slope > most:
            column, most = j, slope
    return column, most


@inlined
def _find_slopes(
    gram: Floats, product: Floats, used: Integers, own: Floats, count: int, slope: Floats
) -> None:
    for j in range(len(slope)):
        slope[j] = product[j]
    for i in range(0, count - 3, 4):
        p, q, r, s = gram[used[i]], gram[used[i + 1]], gram[used[i + 2]], gram[used[i + 3]]
        a, b, c, d = own[i], own[i + 1], own[i + 2], own[i + 3]
        for j in range(len(slope)):
            slope[j] -= a * p[j] + b * q[j] + c * r[j] + d * s[j]
    for i in range(count - count % 4, count):
        p, a = gram[used[i]], own[i]
        for j in range(len(slope)):
            slope[j] -= a * p[j]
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
    """Rows wait for one another, and would wait longer for a division than for a product."""
    last, pivot = factor[count], row[column]
    for i in range(count):
        total = row[used[i]]
        for k in range(i):
            total -= factor[i, k] * last[k]
        last[i] = total * (1.0 / factor[i, i])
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
        goal[i] = known = goal[i] * (1.0 / factor[i, i])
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
