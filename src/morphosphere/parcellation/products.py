"""A filter's matrix products on the CPU, without ever storing the gathered neighbourhoods.

Every sum runs in one fixed order, so the number of threads changes no bit.
"""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.tiles import ROWS, empty_tile, plus_outer, store

Lanes = tuple[int, ...]
# So many vertices' values stay in the cache while all the weights pass over them.
_BLOCK = 512


def gathered_product(values: Floats, table: Integers, weights: Floats) -> Floats:
    """The sum over t of ``values[table[:, t]] @ weights[t]``, for weights (taps, in, out)."""
    lanes = _lanes(outputs := weights.shape[2])
    out = np.empty((_rounded(len(table), ROWS), _rounded(outputs, len(lanes))), values.dtype)
    _filter(np.ascontiguousarray(values), table, _padded(weights, len(lanes)), out, lanes)
    return out[: len(table), :outputs]


def weight_gradient(values: Floats, table: Integers, gradient: Floats) -> Floats:
    """``values[table[:, t]].T @ gradient`` for each tap t, (taps, in, out)."""
    inputs, lanes = values.shape[1], _lanes(outputs := gradient.shape[1])
    gradient = _padded(gradient, len(lanes))
    out = np.empty((table.shape[1], _rounded(inputs, ROWS), gradient.shape[1]), values.dtype)
    _correlate(np.ascontiguousarray(values), table, gradient, out, lanes)
    return out[:, :inputs, :outputs]


def _lanes(outputs: int) -> Lanes:
    """A tuple's length is part of its type, so a kernel is compiled for each width of tile."""
    return (0,) * (32 if _rounded(outputs, 16) % 32 == 0 else 16)


def _rounded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _padded(array: Floats, multiple: int) -> Floats:
    if spare := -array.shape[-1] % multiple:
        array = np.concatenate([array, np.zeros((*array.shape[:-1], spare), array.dtype)], axis=-1)
    return np.ascontiguousarray(array)


@inlined
def _eight(first: int, last: int) -> Lanes:
    """The next eight numbers, stopping at the last."""
    return (
        first, min(first + 1, last), min(first + 2, last), min(first + 3, last),
        min(first + 4, last), min(first + 5, last), min(first + 6, last), min(first + 7, last),
    )  # fmt: skip


@inlined
def _starts(table: Integers, rows: Lanes, tap: int, inputs: int) -> Lanes:
    a, b, c, d, e, f, g, h = rows
    return (
        inputs * table[a, tap], inputs * table[b, tap], inputs * table[c, tap],
        inputs * table[d, tap], inputs * table[e, tap], inputs * table[f, tap],
        inputs * table[g, tap], inputs * table[h, tap],
    )  # fmt: skip


@kernel
def _filter(values: Floats, table: Integers, weights: Floats, out: Floats, lanes: Lanes) -> None:
    taps, inputs, outputs = weights.shape
    strip = np.empty((taps, inputs, len(lanes)), weights.dtype)
    for column in range(0, outputs, len(lanes)):
        for tap in range(taps):
            for channel in range(inputs):
                source, target = weights[tap, channel, column:], strip[tap, channel]
                for lane in range(len(lanes)):
                    target[lane] = source[lane]
        for vertex in range(0, len(table), ROWS):
            tile, rows = empty_tile(out, lanes), _eight(vertex, len(table) - 1)
            for tap in range(taps):
                starts = _starts(table, rows, tap, inputs)
                for channel in range(inputs):
                    at = (tap * inputs + channel) * len(lanes)
                    tile = plus_outer(tile, values, starts, channel, strip, at)
            store(tile, out, vertex * outputs + column, outputs)


@kernel
def _correlate(
    values: Floats, table: Integers, gradient: Floats, out: Floats, lanes: Lanes
) -> None:
    taps, padded, outputs = out.shape
    inputs, part = values.shape[1], np.empty((ROWS, len(lanes)), out.dtype)
    out[:] = 0
    for first in range(0, len(table), _BLOCK):
        for column in range(0, outputs, len(lanes)):
            for tap in range(taps):
                for channel in range(0, padded, ROWS):
                    tile, channels = empty_tile(out, lanes), _eight(channel, inputs - 1)
                    for vertex in range(first, min(first + _BLOCK, len(table))):
                        shift, at = inputs * table[vertex, tap], vertex * outputs + column
                        tile = plus_outer(tile, values, channels, shift, gradient, at)
                    store(tile, part, 0, len(lanes))
                    for row in range(ROWS):
                        target = out[tap, channel + row, column:]
                        for lane in range(len(lanes)):
                            target[lane] += part[row, lane]
