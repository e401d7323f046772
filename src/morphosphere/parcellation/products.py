"""A filter's matrix products on the CPU, without ever storing the gathered neighbourhoods.

Every sum runs in one fixed order, so the number of threads changes no bit.
"""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.tiles import (
    ROWS,
    copy,
    empty_tile,
    loaded,
    plus,
    plus_outer,
    store,
    store_transposed,
)

Lanes = tuple[int, ...]
# So many vertices' values stay in the cache while all the weights pass over them.
_BLOCK = 128
_STRIDE = _BLOCK + 1
_CACHE_LINE = 64
_EIGHT, _NARROW = tuple(range(ROWS)), (0,) * 16


def gathered_product(
    values: Floats, table: Integers, weights: Floats, *, transposed: bool = False
) -> Floats:
    """The sum over t of ``values[table[:, t]] @ weights[t]``, or else of ``@ weights[t].T``."""
    lanes = _lanes(outputs := weights.shape[1 if transposed else 2])
    multiples = (len(lanes), len(_NARROW)) if transposed else (ROWS, len(lanes))
    weights = _padded(weights, *multiples)
    out = _filter(np.ascontiguousarray(values), table, weights, transposed, lanes)
    return out[: len(table), :outputs]


def weight_gradient(values: Floats, table: Integers, gradient: Floats) -> Floats:
    """``values[table[:, t]].T @ gradient`` for each tap t, (taps, in, out)."""
    inputs, lanes = values.shape[1], _lanes(outputs := gradient.shape[1])
    out = _correlate(_padded(values, 1, ROWS), table, _padded(gradient, 1, len(lanes)), lanes)
    return out[:, :inputs, :outputs]


def _lanes(outputs: int) -> Lanes:
    """A tuple's length is part of its type, so a kernel is compiled for each width of tile."""
    return 2 * _NARROW if _rounded(outputs, 16) % 32 == 0 else _NARROW


def _rounded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _padded(array: Floats, rows: int, columns: int) -> Floats:
    """With zeros, until the last two axes are multiples of these."""
    *others, height, width = array.shape
    if not (height % rows or width % columns):
        return np.ascontiguousarray(array)
    padded = np.zeros((*others, _rounded(height, rows), _rounded(width, columns)), array.dtype)
    padded[..., :height, :width] = array
    return padded


@inlined
def _empty(like: Floats, size: int) -> Floats:
    """It starts on a cache line, or every vector that is read from it would span two."""
    spare = np.empty(size + _CACHE_LINE, like.dtype)
    first = -np.int64(spare.ctypes.data) % _CACHE_LINE // like.itemsize
    return spare[first : first + size]


@inlined
def _starts(table: Integers, first: int, tap: int, inputs: int) -> Lanes:
    """Where eight vertices' neighbours begin among the values. The last vertex fills up."""
    last = len(table) - 1
    return (
        inputs * table[first, tap], inputs * table[min(first + 1, last), tap],
        inputs * table[min(first + 2, last), tap], inputs * table[min(first + 3, last), tap],
        inputs * table[min(first + 4, last), tap], inputs * table[min(first + 5, last), tap],
        inputs * table[min(first + 6, last), tap], inputs * table[min(first + 7, last), tap],
    )  # fmt: skip


@inlined
def _fill(strip: Floats, weights: Floats, transposed: bool, column: int, lanes: Lanes) -> None:
    """Lay the weights of a tile's outputs side by side, (taps, inputs, lanes)."""
    taps, height, width = weights.shape
    if not transposed:
        for row in range(taps * height):
            copy(weights, row * width + column, strip, row * len(lanes), lanes)
        return
    for tap in range(taps):
        for lane in range(0, len(lanes), ROWS):
            source = (tap * height + column + lane) * width
            for channel in range(0, width, len(_NARROW)):
                part = loaded(weights, _NARROW, source + channel, width)
                target = (tap * width + channel) * len(lanes) + lane
                store_transposed(part, strip, target, len(lanes))


@kernel
def _filter(
    values: Floats, table: Integers, weights: Floats, transposed: bool, lanes: Lanes
) -> Floats:
    (taps, height, width), inputs = weights.shape, values.shape[1]
    padded, outputs = (width, height) if transposed else (height, width)
    strip = _empty(values, taps * padded * len(lanes))
    out = _empty(values, (len(table) + ROWS) * outputs)
    for column in range(0, outputs, len(lanes)):
        _fill(strip, weights, transposed, column, lanes)
        for vertex in range(0, len(table), ROWS):
            tile = empty_tile(out, lanes)
            for tap in range(taps):
                starts = _starts(table, vertex, tap, inputs)
                for channel in range(inputs):
                    at = (tap * padded + channel) * len(lanes)
                    tile = plus_outer(tile, values, starts, channel, strip, at)
            store(tile, out, vertex * outputs + column, outputs)
    return out.reshape(-1, outputs)


@kernel
def _correlate(values: Floats, table: Integers, gradient: Floats, lanes: Lanes) -> Floats:
    """A block of each factor is first copied by columns, since rows far apart evict each other."""
    taps, inputs, outputs = table.shape[1], values.shape[1], gradient.shape[1]
    left, right = _empty(values, _STRIDE * inputs), _empty(values, _STRIDE * outputs)
    out = _empty(values, taps * inputs * outputs)
    for first in range(0, len(table), _BLOCK):
        count = min(_BLOCK, len(table) - first)
        for row in range(count):
            _by_columns(gradient, first + row, right, row, lanes)
        for tap in range(taps):
            for row in range(count):
                _by_columns(values, table[first + row, tap], left, row, _EIGHT)
            for column in range(0, outputs, len(lanes)):
                for channel in range(0, inputs, ROWS):
                    tile = empty_tile(out, lanes)
                    for row in range(count):
                        shift = channel * _STRIDE + row * ROWS
                        at = column * _STRIDE + row * len(lanes)
                        tile = plus_outer(tile, left, _EIGHT, shift, right, at)
                    at = (tap * inputs + channel) * outputs + column
                    if first:
                        tile = plus(tile, loaded(out, lanes, at, outputs))
                    store(tile, out, at, outputs)
    return out.reshape(taps, inputs, outputs)


@inlined
def _by_columns(source: Floats, vertex: int, out: Floats, row: int, lanes: Lanes) -> None:
    width = source.shape[1]
    for column in range(0, width, len(lanes)):
        copy(source, vertex * width + column, out, column * _STRIDE + row * len(lanes), lanes)
