"""Keep the inverse of a small positive definite matrix, as its rows and columns come and go.

The inverse is ``root`` times its transpose, as in Goldfarb and Idnani's method. Unlike a Cholesky
factor, this needs no triangular solves, whose steps wait for one another. ``root`` is a
``lane_array`` (rows, runs), so a lane holds an entry of a row, and not a voxel.
"""

import math

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined
from morphosphere.core.lanes import LANES, Lanes, as_lanes, lane_sum


@inlined
def append(root: Floats, count: int, entries: Floats, spare: Lanes, column: Floats) -> None:
    """Add a row of count + 1 ``entries``. ``column`` becomes the new inverse's last."""
    rows, (last, lane) = as_lanes(root), divmod(count, LANES)
    for i in range(0 if lane else count):
        rows[i, last] = 0.0
    for run in range(last + 1):
        total = 0.0
        for i in range(count):
            total += entries[i] * rows[i, run]
        spare[run], rows[count, run] = total, 0.0
    column[count] = inverse = 1.0 / (entries[count] - _dot(spare, spare, last))
    root[count, last, lane] = scale = math.sqrt(inverse)
    for i in range(count):
        overlap = _dot(rows[i], spare, last)
        column[i], root[i, last, lane] = -overlap * inverse, -overlap * scale


@inlined
def remove(root: Floats, count: int, place: int, spare: Lanes, solution: Floats) -> None:
    """Put the last of ``count`` rows in another's place, and bring a solution up to date.

    A reflection turns the row that leaves into the last axis, which is then dropped.
    """
    rows, (last, lane) = as_lanes(root), divmod(count - 1, LANES)
    end, excess = root[place, last, lane], solution[place]
    for run in range(last + 1):
        spare[run], rows[place, run] = rows[place, run], rows[count - 1, run]
    solution[place], square = solution[count - 1], _dot(spare, spare, last)
    length = math.copysign(math.sqrt(square), end)
    excess, scale = excess / square, 1.0 / (square + length * end)
    for i in range(count - 1):
        overlap = _dot(rows[i], spare, last)
        solution[i] -= overlap * excess
        share = (overlap + length * root[i, last, lane]) * scale
        for run in range(last + 1):
            rows[i, run] -= share * spare[run]
        root[i, last, lane] = 0.0


@inlined
def _dot(first: Lanes, second: Lanes, last: int) -> float:
    total = first[0] * second[0]
    for run in range(1, last + 1):
        total += first[run] * second[run]
    return lane_sum(total)
