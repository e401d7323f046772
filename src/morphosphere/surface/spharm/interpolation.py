"""Values of trigonometric polynomials in two angles, at scattered points.

This is a non-uniform FFT of type 2, with the "exponential of semicircle" window of Barnett,
Magland and af Klinteberg (2019). It finds each point's weights once for all the polynomials, where
finufft finds them again for each. The error is about 1e-12 of the largest value, or 1e-6
in single precision.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import fft

from morphosphere.core.arrays import Complexes, Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.surface.spharm.grid import fast_length

# The window's width in grid steps, by the bytes of a complex number.
_WIDTHS = {8: 8, 16: 14}
_SHARPNESS = 2.3
_ROWS_OF_A_TILE, _BATCH = 8, 64
# Sums are taken in whole runs of the vector loop, which read a little past the window.
_RUN = 8


def trigonometric_values(modes: Complexes, phi: Floats, theta: Floats) -> Complexes:
    """Sums (n, c) over modes [phi, theta, c], whose frequencies are in the FFT's order.

    phi lies in [-pi, pi], and theta in [0, pi]. The sums have the precision of the modes.
    """
    band, width = len(modes) // 2, _WIDTHS[modes.itemsize]
    size = 2 * fast_length(2 * band + 1)
    grid = _sharpened_grid(modes, size, width)
    rows, columns = theta * (size / (2 * np.pi)), (phi + np.pi) * (size / (2 * np.pi))
    # Points that read the same part of the grid come together, so that it stays in the cache.
    tiles = (rows / _ROWS_OF_A_TILE).astype(np.uint16) << 8 | (columns * 255 / size).astype(
        np.uint16
    )
    values = np.empty((len(phi), 2 * modes.shape[2]), grid.dtype)
    order = np.argsort(tiles, kind="stable")
    window = (0,) * width, _window_pieces(width).astype(grid.dtype)
    in_blocks(_interpolate, len(phi), grid, *window, rows[order], columns[order], order, values)
    return values.view(modes.dtype)


def _window(places: Floats, width: int) -> Floats:
    """At distances from its centre, in grid steps."""
    semicircle: Floats = np.sqrt(np.maximum(1 - (2 * places / width) ** 2, 0))
    return np.asarray(np.exp(_SHARPNESS * width * (semicircle - 1)))


@cache
def _window_pieces(width: int) -> Floats:
    """For each grid point under the window, a polynomial in the point's place within its cell.

    The place runs from -1 to 1, and the highest power comes first.
    """
    places = np.polynomial.chebyshev.chebpts1(2 * width)
    distances = np.arange(width) - (width - 1) / 2 - places[:, None] / 2
    fitted = np.polynomial.polynomial.polyfit(places, _window(distances, width), width - 1)
    return np.ascontiguousarray(fitted[::-1])


@cache
def _window_spectrum(band: int, size: int, width: int) -> Floats:
    nodes, weights = (width / 2 * part for part in np.polynomial.legendre.leggauss(4 * width))
    frequencies = np.roll(np.arange(-band, band + 1), -band) * (2 * np.pi / size)
    return np.asarray(np.cos(np.outer(frequencies, nodes)) @ (weights * _window(nodes, width)))


def _sharpened_grid(modes: Complexes, size: int, width: int) -> Floats:
    """What the window blurs into the polynomials: [theta, (phi, channel)], with margins."""
    band, margin = len(modes) // 2, width // 2
    places = np.roll(np.arange(-band, band + 1), -band)
    # The transforms divide by the size again. With no factor, NumPy would work in float64.
    gain = (size / _window_spectrum(band, size, width)).astype(modes.real.dtype)
    padded: Any = np.zeros((size, *modes.shape[1:]), modes.dtype)
    padded[places] = (modes * np.outer(gain, gain)[..., None]).swapaxes(0, 1)
    rows = fft.ifft(padded, axis=0, out=padded)
    rows = rows[np.arange(1 - margin, size // 2 + margin + 1) % size]
    padded = np.zeros((len(rows), size, modes.shape[2]), modes.dtype)
    padded[:, places] = rows
    grid = fft.ifft(padded, axis=1, out=padded)
    grid = grid.take((np.arange(1 - margin, size + margin + _RUN) + size // 2) % size, axis=1)
    return np.asarray(grid.reshape(len(grid), -1).view(gain.dtype))


@inlined
def _set_weights(
    width: int, pieces: Floats, places: Floats, within: Floats, weights: Floats
) -> None:
    """Fill weights (width, n). The points are the inner loop, which fills the vector registers."""
    for point in range(len(places)):
        within[point] = 2 * (places[point] - np.floor(places[point])) - 1
    for k in range(width):
        for point in range(len(places)):
            weight = pieces[0, k]
            for term in range(1, width):
                weight = weight * within[point] + pieces[term, k]
            weights[k, point] = weight


@kernel
def _interpolate(
    start: int,
    stop: int,
    grid: Floats,
    steps: tuple[int, ...],
    pieces: Floats,
    rows: Floats,
    columns: Floats,
    order: Integers,
    values: Floats,
) -> None:
    """Fill the rows ``order`` of values (n, channels): sum the window down, and then across.

    ``steps`` is as long as the window is wide: the compiler knows a tuple's length.
    """
    width, channels, kind = len(steps), values.shape[1], grid.dtype
    down, across = np.empty((width, _BATCH), kind), np.empty((width, _BATCH), kind)
    within, sums = np.empty(_BATCH, kind), np.empty(-(-width * channels // _RUN) * _RUN, kind)
    for first in range(start, stop, _BATCH):
        last = min(first + _BATCH, stop)
        _set_weights(width, pieces, rows[first:last], within, down)
        _set_weights(width, pieces, columns[first:last], within, across)
        for own in range(last - first):
            top = np.uint64(rows[first + own])
            left = np.uint64(int(columns[first + own]) * channels)
            for k in range(np.uint64(len(sums))):
                total = down[0, own] * grid[top, left + k]
                for j in range(1, width):
                    total += down[j, own] * grid[top + np.uint64(j), left + k]
                sums[k] = total
            for channel in range(channels):
                total = across[0, own] * sums[channel]
                for j in range(1, width):
                    total += across[j, own] * sums[np.uint64(j * channels + channel)]
                values[order[first + own], channel] = total
