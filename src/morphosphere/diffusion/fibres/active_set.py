"""Non-negative least squares for many voxels that share one matrix, by Lawson and Hanson's method.

A column joins while the objective falls along it, and leaves when its weight reaches zero. Finding
all slopes is the dearest step, so each time several columns join from a shortlist. Vectors are cut
into runs of lanes, and the shortlist has the steepest column of each lane.
"""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.lanes import LANES, Lanes, as_lanes, lane_array, where
from morphosphere.diffusion.fibres.inverse_root import append, remove

_FLAT, _STILL_STEEP = 1e-10, 0.15
_STEPS_PER_COLUMN = 10


def nonnegative_weights(gram: Floats, products: Floats) -> tuple[Floats, Floats]:
    """Minimise w' gram w / 2 - p' w over w >= 0, for each row p of ``products`` (voxels, n).

    ``gram`` must be positive definite. Returns the weights and their slopes p - gram w, which at
    the optimum are zero where a weight is positive, and not above zero elsewhere.
    """
    weights, slopes, n = np.zeros(products.shape), _in_runs(products), len(gram)
    runs = slopes.shape[1]
    scratch = lane_array(n, runs), lane_array(3, runs), lane_array(n + 2), np.empty((2, n))
    _solve(_in_runs(gram), slopes, weights, *scratch, np.empty(n + LANES, np.uint32))
    return weights, slopes.reshape(-1, runs * LANES)[:, :n]


def sparse_product(weights: Floats, matrix: Floats) -> Floats:
    """``weights @ matrix``, for weights of which few are not zero."""
    product = np.zeros((len(weights), matrix.shape[1]))
    _add_rows(np.ascontiguousarray(weights), np.ascontiguousarray(matrix), product)
    return product


@kernel
def _add_rows(weights: Floats, matrix: Floats, product: Floats) -> None:
    for voxel in range(len(weights)):
        for row in range(len(matrix)):
            weight = weights[voxel, row]
            if weight != 0:
                for k in range(matrix.shape[1]):
                    product[voxel, k] += weight * matrix[row, k]


def _in_runs(rows: Floats) -> Floats:
    """(rows, runs, LANES), filled up with zeros."""
    result = lane_array(len(rows), runs := -(-rows.shape[1] // LANES))
    result.reshape(-1, runs * LANES)[:, : rows.shape[1]] = rows
    return result


@kernel
def _solve(
    gram: Floats,
    slopes: Floats,
    weights: Floats,
    root: Floats,
    vectors: Floats,
    listed: Floats,
    amounts: Floats,
    columns: Integers,
) -> None:
    """``slopes`` start as the products, and ``barred`` is -inf for the columns in use.

    Of the shortlist, ``listed`` has the slopes, the products, and the entries with each in use.
    """
    product, barred, spare = vectors[0], vectors[1], as_lanes(vectors)[2]
    own, goal, shortlist, used = amounts[0], amounts[1], columns[:LANES], columns[LANES:]
    for voxel in range(len(weights)):
        slope, count, flat = as_lanes(slopes)[voxel], 0, 0.0
        for run in range(len(slope)):
            as_lanes(product)[run], as_lanes(barred)[run] = slope[run], 0.0
        for _ in range(_STEPS_PER_COLUMN * len(gram)):
            _find_slopes(as_lanes(gram), as_lanes(product), used, own, count, slope)
            _list_steepest(slope, as_lanes(barred), shortlist, listed)
            most = listed[0, _steepest(listed)]
            flat = flat if count else _FLAT * most
            if not most > flat:
                break
            _gather(product, shortlist, listed[1])
            for i in range(count):
                _gather(gram[used[i]], shortlist, listed[2 + i])
            for _ in range(LANES):
                lane = _steepest(listed)
                if not listed[0, lane] > max(_STILL_STEEP * most, flat):
                    break
                used[count], own[count] = shortlist[lane], 0.0
                barred.flat[used[count]] = listed[1, lane] = -math.inf
                _gather(gram[used[count]], shortlist, listed[2 + count])
                append(root, count, listed[2:, lane], spare, goal)
                count += 1
                for i in range(count):
                    goal[i] = own[i] + goal[i] * listed[0, lane]
                for _ in range(count):
                    blocked = _approach(goal, count, own)
                    if blocked < 0:
                        break
                    remove(root, count, blocked, spare, goal)
                    count, barred.flat[used[blocked]] = count - 1, 0.0
                    used[blocked], own[blocked] = used[count], own[count]
                    as_lanes(listed)[2 + blocked] = as_lanes(listed)[2 + count]
                _find_listed_slopes(as_lanes(listed), own, count)
        for i in range(count):
            weights[voxel, used[i]] = own[i]


@inlined
def _find_slopes(
    gram: Lanes, product: Lanes, used: Integers, own: Floats, count: int, slope: Lanes
) -> None:
    for run in range(len(slope)):
        total = product[run]
        for i in range(count):
            total -= own[i] * gram[used[i], run]
        slope[run] = total


@inlined
def _find_listed_slopes(listed: Lanes, own: Floats, count: int) -> None:
    total = listed[1]
    for i in range(count):
        total -= own[i] * listed[2 + i]
    listed[0] = total


@inlined
def _list_steepest(slope: Lanes, barred: Lanes, shortlist: Integers, listed: Floats) -> None:
    chosen, best = 0.0, -math.inf
    for run in range(len(slope)):
        value = slope[run] + barred[run]
        chosen, best = where(value > best, run, chosen), where(value > best, value, best)
    as_lanes(listed)[0], as_lanes(listed)[1] = best, chosen
    for lane in range(LANES):
        shortlist[lane] = int(listed[1, lane]) * LANES + lane


@inlined
def _steepest(listed: Floats) -> int:
    place, best = 0, listed[0, 0]
    for lane in range(1, LANES):
        place, best = lane if listed[0, lane] > best else place, max(best, listed[0, lane])
    return place


@inlined
def _gather(runs: Floats, shortlist: Integers, chosen: Floats) -> None:
    for lane in range(LANES):
        chosen[lane] = runs.flat[shortlist[lane]]


@inlined
def _approach(goal: Floats, count: int, own: Floats) -> int:
    """Move towards the best weights of the columns in use. Returns which hit zero first, or -1."""
    blocked, step = -1, 1.0
    for i in range(count):
        if goal[i] < 0 and own[i] <= step * (own[i] - goal[i]):
            blocked, step = i, own[i] / (own[i] - goal[i])
    for i in range(count):
        own[i] = max(own[i] + step * (goal[i] - own[i]), 0.0)
    return blocked
