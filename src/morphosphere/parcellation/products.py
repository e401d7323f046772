"""A filter's matrix products on the CPU, without ever storing the gathered neighbourhoods.

Every sum runs in one fixed order, so the number of threads changes no bit.
"""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.compiled.cache import own_target
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.tiles import (
    add_to,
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
_EIGHT, NARROW = tuple(range(8)), (0,) * 16
# A tile's sums must fit the registers: 32 of 16 numbers with AVX-512, and 16 of 8 with AVX2.
HAS_ROOM = own_target()[1] == "x86-64-v4" or "+avx512f" in own_target()[2]
VERTICES, _CHANNELS = (_EIGHT, _EIGHT) if HAS_ROOM else (_EIGHT[:6], _EIGHT[:4])
WIDE = 2 * NARROW if HAS_ROOM else NARROW


def gathered_product(
    values: Floats, weights: Floats, table: Integers, *, transposed: bool = False
) -> Floats:
    """The sum over t of ``values[table[:, t]] @ weights[t]``, or else of ``@ weights[t].T``."""
    outputs = weights.shape[1 if transposed else 2]
    weights = _padded(weights, len(NARROW if transposed else _EIGHT), len(NARROW))
    out = _filter(values, table, weights, transposed)
    return out[: len(table), :outputs]


def scattered_product(values: Floats, weights: Floats, table: Integers, count: int) -> Floats:
    """Of ``count`` rows, each ``table[v, t]`` gains ``values[v] @ weights[t]``."""
    ends = np.append(table, -1)
    out = _scatter(values, ends, _padded(weights, 1, len(NARROW)), count)
    return out[:, : weights.shape[2]]


def weight_gradient(
    values: Floats, gradient: Floats, table: Integers, *, scattered: bool = False
) -> Floats:
    """By the weights (taps, in, out) of ``gathered_product``, or else of ``scattered_product``."""
    factors = _padded(values, 1, len(_EIGHT)), _padded(gradient, 1, len(NARROW))
    out = _correlate(*factors, table, scattered)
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
def aligned(like: Floats, size: int) -> Floats:
    """Empty. It starts on a cache line, or every vector that is read from it would span two."""
    spare = np.empty(size + _CACHE_LINE, like.dtype)
    first = -np.int64(spare.ctypes.data) % _CACHE_LINE // like.itemsize
    return spare[first : first + size]


@inlined
def zeros(like: Floats, rows: int, columns: int) -> Floats:
    """They start on a cache line."""
    out = aligned(like, rows * columns)
    for place in range(len(out)):
        out[place] = 0
    return out.reshape(rows, columns)


@inlined
def fill_strip(strip: Floats, weights: Floats, transposed: bool, column: int, lanes: Lanes) -> None:
    """Lay the weights of a tile's outputs side by side, (taps, inputs, lanes)."""
    taps, height, width = weights.shape
    if not transposed:
        for row in range(taps * height):
            copy(weights, row * width + column, strip, row * len(lanes), lanes)
        return
    for tap in range(taps):
        for lane in range(0, len(lanes), len(_EIGHT)):
            source = (tap * height + column + lane) * width
            for channel in range(0, width, len(NARROW)):
                part = loaded(weights, _EIGHT, NARROW, source + channel, width)
                target = (tap * width + channel) * len(lanes) + lane
                store_transposed(part, strip, target, len(lanes))


@kernel
def _filter(values: Floats, table: Integers, weights: Floats, transposed: bool) -> Floats:
    """A tuple's length is part of its type, so a step is compiled for each width of tile."""
    if HAS_ROOM and weights.shape[1 if transposed else 2] % len(WIDE) == 0:
        return _filter_by(values, table, weights, transposed, WIDE)
    return _filter_by(values, table, weights, transposed, NARROW)


@inlined
def _filter_by(
    values: Floats, table: Integers, weights: Floats, transposed: bool, lanes: Lanes
) -> Floats:
    (taps, height, width), inputs = weights.shape, values.shape[1]
    padded, outputs = (width, height) if transposed else (height, width)
    strip = aligned(values, taps * padded * len(lanes))
    out = aligned(values, (len(table) + len(VERTICES)) * outputs)
    for column in range(0, outputs, len(lanes)):
        fill_strip(strip, weights, transposed, column, lanes)
        for vertex in range(0, len(table), len(VERTICES)):
            tile = empty_tile(out, VERTICES, lanes)
            for tap in range(taps):
                first = vertex * taps + tap
                starts = starts_of(table, first, taps, table.size - 1, inputs, VERTICES)
                for channel in range(inputs):
                    at = (tap * padded + channel) * len(lanes)
                    tile = plus_outer(tile, values, starts, channel, strip, at)
            store(tile, out, vertex * outputs + column, outputs)
    return out.reshape(-1, outputs)


@kernel
def _scatter(values: Floats, table: Integers, weights: Floats, count: int) -> Floats:
    if HAS_ROOM and weights.shape[2] % len(WIDE) == 0:
        return _scatter_by(values, table, weights, count, WIDE)
    return _scatter_by(values, table, weights, count, NARROW)


@inlined
def _scatter_by(
    values: Floats, table: Integers, weights: Floats, count: int, lanes: Lanes
) -> Floats:
    """The table is flat and ends in -1, which is where the last tile's spare rows go."""
    (taps, inputs, outputs), own = weights.shape, np.arange(len(values))
    strip, out = aligned(values, taps * inputs * len(lanes)), zeros(values, count, outputs)
    for column in range(0, outputs, len(lanes)):
        fill_strip(strip, weights, False, column, lanes)
        for vertex in range(0, len(values), len(VERTICES)):
            starts = starts_of(own, vertex, 1, len(own) - 1, inputs, VERTICES)
            for tap in range(taps):
                tile = empty_tile(out, VERTICES, lanes)
                for channel in range(inputs):
                    at = (tap * inputs + channel) * len(lanes)
                    tile = plus_outer(tile, values, starts, channel, strip, at)
                ends = starts_of(
                    table, vertex * taps + tap, taps, len(table) - 1, outputs, VERTICES
                )
                add_to(tile, out, ends, column)
    return out


@kernel
def _correlate(values: Floats, gradient: Floats, table: Integers, scattered: bool) -> Floats:
    if HAS_ROOM and gradient.shape[1] % len(WIDE) == 0:
        return _correlate_by(values, gradient, table, scattered, WIDE)
    return _correlate_by(values, gradient, table, scattered, NARROW)


@inlined
def _correlate_by(
    values: Floats, gradient: Floats, table: Integers, scattered: bool, lanes: Lanes
) -> Floats:
    """A block of each factor is first copied by columns, since rows far apart evict each other."""
    taps, inputs, outputs = table.shape[1], values.shape[1], gradient.shape[1]
    left, right = aligned(values, _STRIDE * inputs), aligned(values, _STRIDE * outputs)
    out = aligned(values, taps * inputs * outputs)
    for first in range(0, len(table), _BLOCK):
        count = min(_BLOCK, len(table) - first)
        for tap in range(taps):
            for row in range(count):
                own, other = first + row, table[first + row, tap]
                if not (tap and scattered):
                    _by_columns(values, own if scattered else other, left, row, _CHANNELS)
                if scattered or not tap:
                    _by_columns(gradient, other if scattered else own, right, row, lanes)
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
