"""The 1-ring filter in about half the multiplications, a rhombus of vertices at a time.

On a lattice the ring is a 3 x 3 filter without two of its corners. Winograd's F(2 x 2, 3 x 3)
gives four outputs from 16 products (Lavin and Gray, CVPR 2016), and the missing corners remove
two of them. So inputs and weights are each mixed into 14 terms, which take the place of 28.
"""

from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.products import (
    HAS_ROOM,
    NARROW,
    VERTICES,
    WIDE,
    Lanes,
    aligned,
    fill_strip,
    zeros,
)
from morphosphere.parcellation.rhombi import PATCH, STEPS
from morphosphere.parcellation.tiles import (
    add_to,
    empty_tile,
    gathered,
    loaded,
    mixer,
    plus,
    plus_outer,
    scatter,
    starts_of,
    store,
)

# Coarser grids have too few whole rhombi to repay the mixing of the weights.
_COARSEST = 2
_CORNERS, _TAPS, _TERMS = (0,) * 4, (0,) * len(STEPS), (0,) * len(PATCH)
_FIVE, _REGISTER = tuple(range(5)), (0,) * (16 if HAS_ROOM else 8)
# So many rhombi's terms stay in the cache. Tiles of either height divide it.
_BLOCK = 24
# A spare row keeps the terms from evicting each other, and a strip's channels must fit too.
_PLANE = max(_BLOCK, len(WIDE)) + 1
_ROWS = np.arange(_BLOCK)
_NO_END = 2**63 - 1


def _mixers(matrix: list[list[float]], places: Integers) -> tuple[Any, Any]:
    """From the values at these places of a square to the terms, and the transpose of that."""
    along = np.kron(np.eye(len(matrix[0])), matrix)[:, places]
    across = np.kron(matrix, np.eye(4))[PATCH]
    return mixer(along, across), mixer(across.T, along.T)


_from_patch, _to_patch = _mixers([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]], PATCH)
_from_taps, _to_taps = _mixers(
    [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], (1 + STEPS) @ [3, 1]
)
_from_corners, _to_corners = _mixers([[1, 0], [1, 1], [1, -1], [0, -1]], STEPS[:4] @ [2, 1])


def suits(level: int, inputs: int, outputs: int) -> bool:
    """The kernels take only whole strips of channels, and do not check that."""
    return level >= _COARSEST and inputs % len(NARROW) == outputs % len(NARROW) == 0


@kernel
def filtered(corners: Integers, patches: Integers, values: Floats, weights: Floats) -> Floats:
    """The sum over t of ``values[ring[:, t]] @ weights[t]``, for the rings of these rhombi."""
    if HAS_ROOM and _is_wide(weights):
        return _filtered(corners, patches, values, weights, WIDE)
    return _filtered(corners, patches, values, weights, NARROW)


@kernel
def gradients(
    corners: Integers, patches: Integers, gradient: Floats, values: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """From the gradient by ``filtered``, those by its values and by its weights."""
    if HAS_ROOM and _is_wide(weights):
        return _gradients(corners, patches, gradient, values, weights, WIDE)
    return _gradients(corners, patches, gradient, values, weights, NARROW)


@inlined
def _is_wide(weights: Floats) -> bool:
    return bool(weights.shape[1] % len(WIDE) == weights.shape[2] % len(WIDE) == 0)


@inlined
def _filtered(
    corners: Integers, patches: Integers, values: Floats, weights: Floats, lanes: Lanes
) -> Floats:
    _, inputs, outputs = weights.shape
    terms, sums = _room(values, inputs, lanes), _room(values, len(lanes), lanes)
    strips = _strips(weights, False, lanes)
    out = aligned(values, len(values) * outputs).reshape(-1, outputs)
    for first in range(0, len(corners), _BLOCK):
        rows = slice(first, first + _BLOCK)
        _spread(values, patches[rows], _TERMS, _from_patch, terms, lanes)
        for column in range(0, outputs, len(lanes)):
            _multiply(terms, len(corners[rows]), strips[column // len(lanes)], sums, lanes)
            _collect(sums, _to_corners, corners[rows], _CORNERS, scatter, out, column, lanes)
    return out


@inlined
def _gradients(
    corners: Integers,
    patches: Integers,
    gradient: Floats,
    values: Floats,
    weights: Floats,
    lanes: Lanes,
) -> tuple[Floats, Floats]:
    _, inputs, outputs = weights.shape
    terms, pulls = _room(values, inputs, lanes), _room(values, outputs, lanes)
    sums = _room(values, len(lanes), lanes)
    strips = _strips(weights, True, lanes)
    by_values = zeros(values, len(values), inputs)
    by_weights = aligned(values, weights.size).reshape(weights.shape)
    for first in range(0, len(corners), _BLOCK):
        rows = slice(first, first + _BLOCK)
        count = len(corners[rows])
        _spread(gradient, corners[rows], _CORNERS, _from_corners, pulls, lanes)
        _spread(values, patches[rows], _TERMS, _from_patch, terms, lanes)
        for column in range(0, inputs, len(lanes)):
            _multiply(pulls, count, strips[column // len(lanes)], sums, lanes)
            _collect(sums, _to_patch, patches[rows], _TERMS, add_to, by_values, column, lanes)
            for output in range(0, outputs, len(lanes)):
                own, theirs = terms[column // len(lanes)], pulls[output // len(lanes)]
                _correlate(own, theirs, count, sums, lanes)
                _unmix_weights(sums, by_weights, column, output, first > 0, lanes)
    return by_values, by_weights


@inlined
def _room(like: Floats, channels: int, lanes: Lanes) -> Floats:
    """For a block's terms: (strips of channels, terms x rhombi x lanes)."""
    size = len(_TERMS) * _PLANE * len(lanes)
    return aligned(like, channels // len(lanes) * size).reshape(-1, size)


@inlined
def _strips(weights: Floats, transposed: bool, lanes: Lanes) -> Floats:
    """The weights' terms: (strips of outputs, terms, inputs x lanes), and a spare row."""
    _, height, width = weights.shape
    inputs, outputs = (width, height) if transposed else (height, width)
    size, stride = inputs * len(lanes), (inputs + 1) * len(lanes)
    taps = aligned(weights, len(_TAPS) * size)
    out = aligned(weights, outputs // len(lanes) * len(_TERMS) * stride)
    for strip in range(outputs // len(lanes)):
        fill_strip(taps, weights, transposed, strip * len(lanes), lanes)
        for at in range(0, size, len(_REGISTER)):
            tile = _from_taps(loaded(taps, _TAPS, _REGISTER, at, size))
            store(tile, out, strip * len(_TERMS) * stride + at, stride)
    return out.reshape(-1, len(_TERMS), stride)


@inlined
def _unmix_weights(
    sums: Floats, out: Floats, first: int, column: int, adds: bool, lanes: Lanes
) -> None:
    """Put a square of the weights' gradient, given as terms, at this row and column."""
    _, inputs, outputs = out.shape
    for row in range(len(lanes)):
        for lane in range(0, len(lanes), len(_REGISTER)):
            tile = _to_taps(_terms_at(sums, row * len(lanes) + lane, lanes))
            at = (first + row) * outputs + column + lane
            if adds:
                tile = plus(tile, loaded(out, _TAPS, _REGISTER, at, inputs * outputs))
            store(tile, out, at, inputs * outputs)


@inlined
def _terms_at(sums: Floats, at: int, lanes: Lanes) -> Any:
    return loaded(sums, _TERMS, _REGISTER, at, _PLANE * len(lanes))


@inlined
def _spread(
    values: Floats, table: Integers, places: Lanes, mix: Any, terms: Floats, lanes: Lanes
) -> None:
    """Mix the values at each rhombus's vertices into its terms."""
    for row in range(len(table)):
        starts = starts_of(table, row * len(places), 1, _NO_END, values.shape[1], places)
        for strip in range(len(terms)):
            for lane in range(0, len(lanes), len(_REGISTER)):
                tile = mix(gathered(values, starts, strip * len(lanes) + lane, _REGISTER))
                at = strip * terms.shape[1] + row * len(lanes) + lane
                store(tile, terms, at, _PLANE * len(lanes))


@inlined
def _multiply(terms: Floats, count: int, weights: Floats, sums: Floats, lanes: Lanes) -> None:
    """Each term of so many rhombi, times that of a strip of the weights."""
    starts = starts_of(_ROWS, 0, 1, _NO_END, len(lanes), VERTICES)
    for term in range(len(_TERMS)):
        for row in range(0, count, len(VERTICES)):
            tile, at = empty_tile(sums, VERTICES, lanes), (term * _PLANE + row) * len(lanes)
            for strip in range(len(terms)):
                left = strip * terms.shape[1] + at
                right = term * weights.shape[1] + strip * len(lanes) ** 2
                for k in range(len(lanes)):
                    tile = plus_outer(
                        tile, terms, starts, left + k, weights, right + k * len(lanes)
                    )
            store(tile, sums, at, len(lanes))


@inlined
def _collect(
    sums: Floats,
    mix: Any,
    table: Integers,
    places: Lanes,
    put: Any,
    out: Floats,
    column: int,
    lanes: Lanes,
) -> None:
    """Mix each rhombus's terms back, and put them at its vertices."""
    for row in range(len(table)):
        starts = starts_of(table, row * len(places), 1, _NO_END, out.shape[1], places)
        for lane in range(0, len(lanes), len(_REGISTER)):
            put(mix(_terms_at(sums, row * len(lanes) + lane, lanes)), out, starts, column + lane)


@inlined
def _correlate(terms: Floats, pulls: Floats, count: int, sums: Floats, lanes: Lanes) -> None:
    """Each term's ``terms.T @ pulls`` over so many rhombi, for one strip of either."""
    for term in range(len(_TERMS)):
        first = term * _PLANE * len(lanes)
        if HAS_ROOM:
            for channel in range(0, len(lanes), len(VERTICES)):
                _sum_outer(terms, pulls, count, sums, first, channel, VERTICES, lanes)
        else:  # Tiles of four rows would divide the 16 evenly, but wait for their own sums.
            _sum_outer(terms, pulls, count, sums, first, 0, VERTICES, lanes)
            for channel in range(len(VERTICES), len(lanes), len(_FIVE)):
                _sum_outer(terms, pulls, count, sums, first, channel, _FIVE, lanes)


@inlined
def _sum_outer(
    terms: Floats,
    pulls: Floats,
    count: int,
    sums: Floats,
    first: int,
    channel: int,
    rows: Lanes,
    lanes: Lanes,
) -> None:
    tile = empty_tile(sums, rows, lanes)
    for row in range(count):
        at = first + row * len(lanes)
        tile = plus_outer(tile, terms, rows, at + channel, pulls, at)
    store(tile, sums, first + channel * len(lanes), len(lanes))
