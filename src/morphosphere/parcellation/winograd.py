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

Counts = tuple[int, int]
# Coarser grids have too few whole rhombi to repay the mixing of the weights.
_COARSEST = 2
_CORNERS, _TAPS, _TERMS = (0,) * 4, (0,) * len(STEPS), (0,) * len(PATCH)
_FIVE, _REGISTER = tuple(range(5)), (0,) * (16 if HAS_ROOM else 8)
# So many rhombi's terms stay in the cache. Tiles of either height divide it.
_BLOCK = 72
# A spare row keeps the terms from evicting each other, and a strip's channels must fit too.
_PLANE = max(_BLOCK, len(WIDE)) + 1
_ROWS = np.arange(_BLOCK)
_NO_END = 2**63 - 1
# A rhombus that has only its first corner needs only these terms.
_OF_FIRST = (PATCH // 4 < 3) & (PATCH % 4 < 3)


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
    strips, taps = _room_for_weights(weights, inputs, outputs, len(corners), lanes)
    out = aligned(values, len(values) * outputs).reshape(-1, outputs)
    for first in range(0, len(corners), _BLOCK):
        rows = slice(first, first + _BLOCK)
        counts = _counts(corners[rows])
        _spread(values, patches[rows], _TERMS, _from_patch, terms, lanes)
        for column in range(0, outputs, len(lanes)):
            strip = strips[column // len(lanes) % len(strips)]
            if not first:
                _mix_weights(weights, False, column, taps, strip, lanes)
            _multiply(terms, counts, strip, sums, lanes)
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
    strips, taps = _room_for_weights(weights, outputs, inputs, len(corners), lanes)
    by_values = zeros(values, len(values), inputs)
    by_weights = aligned(values, weights.size).reshape(weights.shape)
    for first in range(0, len(corners), _BLOCK):
        rows = slice(first, first + _BLOCK)
        counts = _counts(corners[rows])
        _spread(gradient, corners[rows], _CORNERS, _from_corners, pulls, lanes)
        _spread(values, patches[rows], _TERMS, _from_patch, terms, lanes)
        for column in range(0, inputs, len(lanes)):
            strip = strips[column // len(lanes) % len(strips)]
            if not first:
                _mix_weights(weights, True, column, taps, strip, lanes)
            _multiply(pulls, counts, strip, sums, lanes)
            _collect(sums, _to_patch, patches[rows], _TERMS, add_to, by_values, column, lanes)
            for output in range(0, outputs, len(lanes)):
                own, theirs = terms[column // len(lanes)], pulls[output // len(lanes)]
                _correlate(own, theirs, counts, sums, lanes)
                _unmix_weights(sums, by_weights, column, output, first > 0, lanes)
    return by_values, by_weights


@inlined
def _room(like: Floats, channels: int, lanes: Lanes) -> Floats:
    """For a block's terms: (strips of channels, terms x rhombi x lanes)."""
    size = len(_TERMS) * _PLANE * len(lanes)
    return aligned(like, channels // len(lanes) * size).reshape(-1, size)


@inlined
def _room_for_weights(
    like: Floats, inputs: int, outputs: int, rhombi: int, lanes: Lanes
) -> tuple[Floats, Floats]:
    """For the terms (strips, terms, inputs x lanes and a spare row), and for one strip's taps.

    A single block needs each strip only once, so they take turns in one place in the cache.
    """
    count, stride = outputs // len(lanes) if rhombi > _BLOCK else 1, (inputs + 1) * len(lanes)
    strips = aligned(like, count * len(_TERMS) * stride).reshape(count, len(_TERMS), stride)
    return strips, aligned(like, len(_TAPS) * inputs * len(lanes))


@inlined
def _mix_weights(
    weights: Floats, transposed: bool, column: int, taps: Floats, strip: Floats, lanes: Lanes
) -> None:
    fill_strip(taps, weights, transposed, column, lanes)
    size = len(taps) // len(_TAPS)
    for at in range(0, size, len(_REGISTER)):
        store(_from_taps(loaded(taps, _TAPS, _REGISTER, at, size)), strip, at, strip.shape[1])


@inlined
def _counts(corners: Integers) -> Counts:
    """Of the rhombi before those with a single corner, and of all."""
    count = len(corners)
    while count and max(corners[count - 1, 1], corners[count - 1, 2], corners[count - 1, 3]) < 0:
        count -= 1
    return count, len(corners)


@inlined
def _needing(term: int, counts: Counts) -> int:
    return counts[1] if _OF_FIRST[term] else counts[0]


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
def _multiply(terms: Floats, counts: Counts, weights: Floats, sums: Floats, lanes: Lanes) -> None:
    """Each term of so many rhombi, times that of a strip of the weights."""
    starts = starts_of(_ROWS, 0, 1, _NO_END, len(lanes), VERTICES)
    for term in range(len(_TERMS)):
        for row in range(0, counts[1], len(VERTICES)):
            tile, at = empty_tile(sums, VERTICES, lanes), (term * _PLANE + row) * len(lanes)
            for strip in range(len(terms) if row < _needing(term, counts) else 0):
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
def _correlate(terms: Floats, pulls: Floats, counts: Counts, sums: Floats, lanes: Lanes) -> None:
    """Each term's ``terms.T @ pulls`` over so many rhombi, for one strip of either."""
    for term in range(len(_TERMS)):
        first, count = term * _PLANE * len(lanes), _needing(term, counts)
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
