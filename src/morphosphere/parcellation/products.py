"""A filter's matrix products on the CPU, without ever storing the gathered neighbourhoods.

Every sum runs in one fixed order, so the number of threads changes no bit, and nor does the
shape of the tiles.
"""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.compiled.cache import own_target
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.tiles import (
    copy,
    empty_tile,
    loaded,
    plus,
    plus_outer,
    starts_of,
    store,
    store_transposed,
)

Lanes = tuple[int, ...]
# So many vertices' values stay in the cache while all the weights pass over them.
_BLOCK = 128
_STRIDE = _BLOCK + 1
_CACHE_LINE = 64
_EIGHT, _NARROW, _WIDE = tuple(range(8)), (0,) * 16, (0,) * 32
# A tile's sums must fit the registers: 32 of 16 numbers with AVX-512, and 16 of 8 with AVX2.
_HAS_ROOM = own_target()[1] == "x86-64-v4" or "+avx512f" in own_target()[2]
_VERTICES, _CHANNELS = (_EIGHT, _EIGHT) if _HAS_ROOM else (_EIGHT[:6], _EIGHT[:4])


def gathered_product(
    values: Floats, table: Integers, weights: Floats, *, transposed: bool = False
) -> Floats:
    """The sum over t of ``values[table[:, t]] @ weights[t]``, or else of ``@ weights[t].T``."""
    outputs = weights.shape[1 if transposed else 2]
    weights = _padded(weights, len(_NARROW if transposed else _EIGHT), len(_NARROW))
    out = _filter(np.ascontiguousarray(values), table, weights, transposed)
    return out[: len(table), :outputs]


def weight_gradient(values: Floats, table: Integers, gradient: Floats) -> Floats:
    """``values[table[:, t]].T @ gradient`` for each tap t, (taps, in, out)."""
    out = _correlate(_padded(values, 1, len(_EIGHT)), table, _padded(gradient, 1, len(_NARROW)))
    return out[:, : values.shape[1], : gradient.shape[1]]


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
def _fill(strip: Floats, weights: Floats, transposed: bool, column: int, lanes: Lanes) -> None:
    """Lay the weights of a tile's outputs side by side, (taps, inputs, lanes)."""
    taps, height, width = weights.shape
    if not transposed:
        for row in range(taps * height):
            copy(weights, row * width + column, strip, row * len(lanes), lanes)
        return
    for tap in range(taps):
        for lane in range(0, len(lanes), len(_EIGHT)):
            source = (tap * height + column + lane) * width
            for channel in range(0, width, len(_NARROW)):
                part = loaded(weights, _EIGHT, _NARROW, source + channel, width)
                target = (tap * width + channel) * len(lanes) + lane
                store_transposed(part, strip, target, len(lanes))


@kernel
def _filter(values: Floats, table: Integers, weights: Floats, transposed: bool) -> Floats:
    """A tuple's length is part of its type, so a step is compiled for each width of tile."""
    if _HAS_ROOM and weights.shape[1 if transposed else 2] % len(_WIDE) == 0:
        return _filter_by(values, table, weights, transposed, _WIDE)
    return _filter_by(values, table, weights, transposed, _NARROW)


@inlined
def _filter_by(
    values: Floats, table: Integers, weights: Floats, transposed: bool, lanes: Lanes
) -> Floats:
    (taps, height, width), inputs = weights.shape, values.shape[1]
    padded, outputs = (width, height) if transposed else (height, width)
    strip = _empty(values, taps * padded * len(lanes))
    out = _empty(values, (len(table) + len(_VERTICES)) * outputs)
    for column in range(0, outputs, len(lanes)):
        _fill(strip, weights, transposed, column, lanes)
        for vertex in range(0, len(table), len(_VERTICES)):
            tile = empty_tile(out, _VERTICES, lanes)
            for tap in range(taps):
                first = vertex * taps + tap
                starts = starts_of(table, first, taps, table.size - 1, inputs, _VERTICES)
                for channel in range(inputs):
                    at = (tap * padded + channel) * len(lanes)
                    tile = plus_outer(tile, values, starts, channel, strip, at)
            store(tile, out, vertex * outputs + column, outputs)
    return out.reshape(-1, outputs)


@kernel
def _correlate(values: Floats, table: Integers, gradient: Floats) -> Floats:
    if _HAS_ROOM and gradient.shape[1] % len(_WIDE) == 0:
        return _correlate_by(values, table, gradient, _WIDE)
    return _correlate_by(values, table, gradient, _NARROW)


@inlined
def _correlate_by(values: Floats, table: Integers, gradient: Floats, lanes: Lanes) -> Floats:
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
                _by_columns(values, table[first + row, tap], left, row, _CHANNELS)
            for column in range(0, outputs, len(lanes)):
                for channel in range(0, inputs, len(_CHANNELS)):
                    tile = empty_tile(out, _CHANNELS, lanes)
                    for row in range(count):
                        shift = channel * _STRIDE + row * len(_CHANNELS)
                        at = column * _STRIDE + row * len(lanes)
                        tile = plus_outer(tile, left, _CHANNELS, shift, right, at)
                    at = (tap * inputs + channel) * outputs + column
                    if first:
                        tile = plus(tile, loaded(out, _CHANNELS, lanes, at, outputs))
                    store(tile, out, at, outputs)
    return out.reshape(taps, inputs, outputs)


@inlined
def _by_columns(source: Floats, vertex: int, out: Floats, row: int, lanes: Lanes) -> None:
    width = source.shape[1]
    for column in range(0, width, len(lanes)):
        copy(source, vertex * width + column, out, column * _STRIDE + row * len(lanes), lanes)
