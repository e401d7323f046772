"""Blur and resample fields, which are float32 arrays (channels, i, j, k) in C order."""

import math
from collections.abc import Callable

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.core.volume import Volume

_BLOCK_VOXELS = 200_000
_REACH_IN_SIGMAS = 2.5
_BESSEL = (-1 / 8, 3 / 128, -5 / 1024, 35 / 32768)
_HALF, _NOTHING = np.float32(0.5), np.float32(0)
Cell = tuple[np.uint64, np.uint64, np.float32]


def in_slabs(work: Callable[..., None], grid: tuple[int, ...], *arguments: object) -> None:
    """Share ``work(start, stop, *arguments)`` among threads, by planes of the first axis."""
    in_blocks(work, grid[0], *arguments, block=1 + _BLOCK_VOXELS // (grid[1] * grid[2]))


def gaussian_taps(sigma: float) -> Floats:
    """The centre and one side of a kernel whose sum is 1. ``sigma`` is in voxels."""
    if sigma**2 <= 0.5:
        # A sampled Gaussian this narrow has too little variance.
        return np.array([1 - sigma**2, sigma**2 / 2], np.float32)
    taps = np.exp(-0.5 * (np.arange(1 + round(_REACH_IN_SIGMAS * sigma)) / sigma) ** 2)
    return np.asarray(taps / (2 * taps.sum() - taps[0]), np.float32)


def blurred(field: Floats, sigma: float | Floats, out: Floats | None = None) -> Floats:
    """By a Gaussian of one width, or one for each axis. The edge values go on outwards."""
    out = np.empty_like(field) if out is None else out
    taps = [gaussian_taps(float(own)) for own in np.broadcast_to(sigma, 3)]
    in_slabs(_blur, field.shape[1:], field, *taps, out)
    return out


def blurred_where_known(values: Floats, sigma: float | Floats) -> Floats:
    """Of one channel (i, j, k), whose NaN stay and spread to no other voxel."""
    if not (unknown := np.isnan(values)).any():
        return np.asarray(blurred(np.ascontiguousarray(values)[None], sigma)[0])
    total, share = blurred(np.array([np.where(unknown, 0, values), ~unknown], np.float32), sigma)
    return np.where(unknown, np.float32(np.nan), total / np.maximum(share, 1e-6))


def pulled(
    field: Floats,
    matrix: Floats,
    steps: Floats,
    *,
    bounded: bool = False,
    out: Floats | None = None,
) -> Floats:
    """The field at ``matrix`` (index + step) for each voxel of ``steps`` (3, i, j, k).

    Interpolation is linear. Beyond its voxels, a ``bounded`` field is NaN, and any other keeps
    the value at its edge.
    """
    out = np.empty((len(field), *steps.shape[1:]), np.float32) if out is None else out
    rows = np.ascontiguousarray(matrix[:3], np.float32)
    in_slabs(_pull, steps.shape[1:], field, rows, steps, _HALF * 2, bounded, out)
    return out


def sampled(field: Floats, indices: Floats) -> Floats:
    """Values (n, channels) at fractional indices (n, 3). The edge values go on outwards."""
    places = np.ascontiguousarray(indices.T, np.float32).reshape(3, 1, 1, -1)
    out = np.empty((len(field), *places.shape[1:]), np.float32)
    _pull(0, 1, field, np.eye(3, 4, dtype=np.float32), places, _NOTHING, False, out)
    return out.reshape(len(field), -1).T


def doubled(image: Volume, axis: int) -> Volume:
    """With twice the voxels along an axis, such that linear interpolation of them blurs nothing.

    New values come from Bessel's formula, of a lower order beside NaN or an end.
    """
    values = np.moveaxis(image.values, axis, 0)
    bends, halves = values, values.copy()
    for weight in _BESSEL:
        halves += weight * (bends := _bends(bends))
    finer = np.empty((2 * len(values) - 1, *values.shape[1:]), np.float32)
    finer[::2], finer[1::2] = values, (halves[:-1] + halves[1:]) / 2
    # On average, linear interpolation adds a twelfth of the second difference.
    finer -= _bends(finer) / 12
    affine = image.affine * np.where(np.arange(4) == axis, 0.5 if len(values) > 1 else 1, 1)
    return Volume(np.ascontiguousarray(np.moveaxis(finer, 0, axis)), affine)


def _bends(values: Floats) -> Floats:
    bends = np.zeros_like(values)
    bends[1:-1] = values[:-2] - 2 * values[1:-1] + values[2:]
    bends[np.isnan(bends)] = 0
    return bends


def still(grid: tuple[int, ...]) -> Floats:
    """Steps that move nothing."""
    return np.zeros((3, *grid), np.float32)


@inlined
def cell(index: np.float32, size: int, stride: int) -> Cell:
    """Along one axis: the lower voxel's offset, the way to the upper one, and the upper's share."""
    clamped = min(max(index, _NOTHING), np.float32(size - 1))
    low = np.int32(clamped)
    way = stride if low < size - 1 else 0
    return np.uint64(low * stride), np.uint64(way), clamped - np.float32(low)


@inlined
def interpolated(flat: Floats, first: int, x: Cell, y: Cell, z: Cell) -> np.float32:
    """The trilinear value of the channel that begins at ``first``."""
    at = np.uint64(first) + x[0] + y[0] + z[0]
    near = _mixed(_along(flat, at, z), _along(flat, at + y[1], z), y[2])
    far = _mixed(_along(flat, at + x[1], z), _along(flat, at + x[1] + y[1], z), y[2])
    return _mixed(near, far, x[2])


@inlined
def _along(flat: Floats, at: np.uint64, z: Cell) -> np.float32:
    return _mixed(flat[at], flat[at + z[1]], z[2])


@inlined
def _mixed(low: np.float32, high: np.float32, share: np.float32) -> np.float32:
    return low + share * (high - low)


@kernel
def _pull(
    start: int,
    stop: int,
    field: Floats,
    rows: Floats,
    steps: Floats,
    own_share: np.float32,
    bounded: bool,
    out: Floats,
) -> None:
    """``own_share`` is 1 if the steps start from their own voxels, and 0 if they are places."""
    flat, (channels, first, second, third) = field.ravel(), field.shape
    length = steps.shape[3]
    places = np.empty((3, length), np.float32)
    for i in range(start, stop):
        for j in range(steps.shape[2]):
            for axis in range(3):
                a, b, c, shift = rows[axis, 0], rows[axis, 1], rows[axis, 2], rows[axis, 3]
                shift += own_share * (a * np.float32(i) + b * np.float32(j))
                for k in range(length):
                    moved = steps[2, i, j, k] + own_share * np.float32(np.int32(k))
                    places[axis, k] = (
                        a * steps[0, i, j, k] + b * steps[1, i, j, k] + c * moved + shift
                    )
            for k in range(length):
                x = cell(places[0, k], first, second * third)
                y, z = cell(places[1, k], second, third), cell(places[2, k], third, 1)
                for channel in range(channels):
                    begins = channel * first * second * third
                    out[channel, i, j, k] = interpolated(flat, begins, x, y, z)
            for axis in range(3 if bounded else 0):
                last = np.float32(field.shape[axis + 1]) - _HALF
                for channel in range(channels):
                    for k in range(length):
                        is_out = (places[axis, k] < -_HALF) | (places[axis, k] > last)
                        out[channel, i, j, k] = (
                            np.float32(math.nan) if is_out else out[channel, i, j, k]
                        )


@inlined
def _scale(out: Floats, values: Floats, weight: np.float32) -> None:
    for n in range(len(out)):
        out[n] = weight * values[n]


@inlined
def _add_pair(out: Floats, before: Floats, after: Floats, weight: np.float32) -> None:
    for n in range(len(out)):
        out[n] += weight * (before[n] + after[n])


@kernel
def _blur(
    start: int, stop: int, field: Floats, across: Floats, down: Floats, along: Floats, out: Floats
) -> None:
    """Each plane is blurred as one long row, whose lines are padded, so that loops stay long."""
    channels, first, second, third = field.shape
    planes, above, beside = field.reshape(channels, first, -1), len(down) - 1, len(along) - 1
    width, one = third + 2 * beside, np.float32(1)
    plane = np.empty(second * third, np.float32)
    padded = np.empty((second + 2 * above) * width, np.float32)
    lines, done = np.empty(second * width, np.float32), np.empty(second * width, np.float32)
    for channel in range(channels):
        own = planes[channel]
        for i in range(start, stop):
            _scale(plane, own[i], across[0])
            for t in range(1, len(across)):
                _add_pair(plane, own[max(i - t, 0)], own[min(i + t, first - 1)], across[t])
            for j in range(second + 2 * above):
                source, at = min(max(j - above, 0), second - 1) * third, j * width + beside
                _scale(padded[at : at + third], plane[source:], one)
                for t in range(beside):
                    padded[at - 1 - t] = plane[source]
                    padded[at + third + t] = plane[source + third - 1]
            _scale(lines, padded[above * width :], down[0])
            for t in range(1, above + 1):
                _add_pair(
                    lines, padded[(above - t) * width :], padded[(above + t) * width :], down[t]
                )
            used = done[: len(done) - 2 * beside]
            _scale(used, lines[beside:], along[0])
            for t in range(1, beside + 1):
                _add_pair(used, lines[beside - t :], lines[beside + t :], along[t])
            for j in range(second):
                _scale(out[channel, i, j], done[j * width :], one)
