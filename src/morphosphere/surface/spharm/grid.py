"""Fast transforms between coefficients and a latitude-longitude grid.

Inside the solvers, coefficients are *packed* as an array [parity, m, j, channel, part]: degree
l = m + 2j + parity, and the two parts are the real and imaginary part of the e^(i m phi) term.
Packing keeps dot products, and lets one batched matrix product serve every order and both halves
of the sphere.
"""

import copy
import itertools
from functools import cached_property, lru_cache

import numpy as np
from numpy import fft
from numpy.polynomial.legendre import leggauss

from morphosphere.core.arrays import Complexes, Floats, Integers
from morphosphere.core.harmonics import degrees_and_orders, legendre_table

_BLOCK = 28


class RingGrid:
    """Rings at angles ``theta``, symmetric about the equator, of equally spaced longitudes.

    Values on the grid are arrays [longitude, ring, channel]; their Fourier transforms along
    each ring are spectra [m, ring, channel].
    """

    def __init__(self, degree: int, theta: Floats, longitudes: int) -> None:
        self.degree, self.theta, self.longitudes = degree, theta, longitudes
        self._half = len(theta) // 2
        parity, order, step = np.indices((2, degree + 1, degree // 2 + 1), sparse=True)
        self.degrees: Integers = (order + 2 * step + parity)[..., None, None]
        table = legendre_table(degree, theta[: self._half])
        self._table: Floats = table.reshape(degree + 1, -1, 2, self._half).transpose(2, 0, 1, 3)
        # Higher orders have fewer degrees; working in blocks skips most of the zeros.
        self._blocks = [
            (slice(first, min(first + _BLOCK, degree + 1)), (degree - first) // 2 + 1)
            for first in range(0, degree + 1, _BLOCK)
        ]

    @cached_property
    def single(self) -> "RingGrid":
        """The same grid in float32: twice as fast, and right to about 1e-7."""
        grid = copy.copy(self)
        grid._table = self._table.astype(np.float32, order="C")
        # Values near the poles that are subnormal in float32 make products very slow.
        grid._table[np.abs(grid._table) < 1e-20] = 0
        return grid

    def pack(self, coefficients: Floats) -> Floats:
        """From rows of coefficients (k, channels), up to this grid's degree or a lower one."""
        packed = np.zeros((*self._table.shape[:3], coefficients.shape[1], 2))
        parity, order, step, part = (index[: len(coefficients)] for index in self._places)
        packed[parity, order, step, :, part] = coefficients * (1 - 2 * part[:, None])
        return packed

    def unpack(self, packed: Floats, degree: int) -> Floats:
        """Coefficients ((degree + 1)^2, channels) in the usual order, from the packed layout."""
        parity, order, step, part = (index[: (degree + 1) ** 2] for index in self._places)
        return np.asarray(packed[parity, order, step, :, part] * (1 - 2 * part[:, None]))

    def to_spectra(self, packed: Floats, orders: int) -> Complexes:
        """The series' spectra, padded with zeros to a number of orders."""
        dtype = self._table.dtype
        flat = packed.reshape(*packed.shape[:3], -1).astype(dtype)
        flat[:, 1:] *= 0.5  # The other half belongs to the order -m.
        spectra = np.zeros((orders, len(self.theta), flat.shape[3]), dtype)
        for block, steps in self._blocks:
            table = self._table[:, block, :steps].swapaxes(2, 3)
            even, odd = np.matmul(table, flat[:, block, :steps])
            np.add(even, odd, out=spectra[block, : self._half])
            np.subtract(even, odd, out=spectra[block, self._half :])
        return spectra.view(np.result_type(dtype, 1j))

    def from_spectra(self, spectra: Complexes) -> Floats:
        """The sum over the rings of the spectra times each Legendre function, packed."""
        parts = spectra.view(self._table.dtype)
        packed = np.zeros((*self._table.shape[:3], parts.shape[2]))
        for block, steps in self._blocks:
            north, south = parts[block, : self._half], parts[block, self._half :]
            packed[0, block, :steps] = self._table[0, block, :steps] @ (north + south)
            packed[1, block, :steps] = self._table[1, block, :steps] @ (north - south)
        return packed.reshape(*packed.shape[:3], -1, 2)

    def synthesise(self, packed: Floats) -> Floats:
        """The series' values on the grid."""
        # With no factor to apply, NumPy would transform float32 as float64, five times as slowly.
        spectra = self.to_spectra(packed * self.longitudes, self.longitudes // 2 + 1)
        return np.asarray(fft.irfft(spectra, self.longitudes, axis=0))

    def adjoint(self, values: Floats) -> Floats:
        """The sum over the grid of the values times each harmonic, packed."""
        return self.longitudes * self.from_spectra(fft.rfft(values, axis=0, norm="forward"))

    @cached_property
    def _places(self) -> tuple[Integers, Integers, Integers, Integers]:
        degrees, orders = degrees_and_orders(self.degree)
        step, parity = np.divmod(degrees - np.abs(orders), 2)
        return parity, np.abs(orders), step, (orders < 0).astype(int)


def mirrored(north: Floats) -> Floats:
    """Ring order of every grid: the north from the pole down, then the south from the pole up."""
    return np.concatenate([north, np.pi - north])


def fast_length(least: int, primes: int = 2 * 3 * 5 * 7 * 11) -> int:
    """The next length for an FFT whose prime factors all divide ``primes``."""
    return next(n for n in itertools.count(least) if pow(primes, n, n) == 0)


def _fast_even(least: int) -> int:
    return 2 * fast_length((least + 1) // 2, 2 * 3 * 5)


@lru_cache(maxsize=2)
def product_grid(degree: int) -> RingGrid:
    """Equal angles, close enough to determine the product of two series of this degree."""
    rings = 2 * fast_length(degree + 1)
    north = (np.arange(rings // 2) + 0.5) * np.pi / rings
    return RingGrid(degree, mirrored(north), _fast_even(4 * degree + 2))


@lru_cache(maxsize=2)
def gauss_grid(degree: int) -> tuple[RingGrid, Floats]:
    """The least grid that integrates such a product, in float32, and its weights per ring."""
    half = degree // 2 + 1
    heights, weights = leggauss(2 * half)
    grid = RingGrid(degree, mirrored(np.arccos(-heights[:half])), _fast_even(2 * degree + 2)).single
    return grid, np.tile(weights[:half], 2) * 2 * np.pi / grid.longitudes
