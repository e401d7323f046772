"""Between scattered directions and a grid of equal angles, by non-uniform FFT.

Let theta run on past the south pole and back to the north. A series of degree L is then a
trigonometric polynomial of degree L in both angles.
"""

import finufft
import numpy as np
from numpy import fft

from morphosphere.core.arrays import Complexes, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm, angles
from morphosphere.core.remembering import remembered
from morphosphere.surface.spharm.grid import RingGrid, product_grid
from morphosphere.surface.spharm.interpolation import trigonometric_values

# One thread per transform: finufft's own threads would add in a varying order.
_OPTIONS = {"nthreads": 1, "modeord": 1, "spread_sort": 0}
_COLUMNS_AT_ONCE = 18


def checked_directions(points: Floats) -> Floats:
    """Points (n, 3) in float64, after refusing the origin and what is not finite."""
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"points must have shape (n, 3), not {points.shape}.")
    if not (np.isfinite(points).all() and np.einsum("ij,ij->i", points, points).all()):
        raise InputError("points on the sphere must be finite, and none may be the origin.")
    return points


def shared_angles(points: Floats) -> tuple[Floats, Floats]:
    """Do not change them: a scan's steps fit and evaluate many series on one sphere."""
    return _angles(np.asarray(points, np.float64).tobytes())


@remembered(2)
def _angles(points: bytes) -> tuple[Floats, Floats]:
    return angles(np.frombuffer(points).reshape(-1, 3))


def evaluate_spharm(series: Spharm, points: Floats) -> Floats:
    """The weighted series in any directions (n, 3); (n,) or (n, channels) like the series."""
    weighted = series.weighted
    values = evaluate_columns(weighted.reshape(len(weighted), -1), series.degree, points)
    return values.reshape(len(values), *weighted.shape[1:])


def evaluate_columns(
    coefficients: Floats, degree: int, points: Floats, *, single: bool = False
) -> Floats:
    """Values (n, columns) of unweighted series, one in each column of the coefficients.

    In ``single`` precision they take half of the time, and err by 1e-6 of a column's largest.
    """
    theta, phi = shared_angles(checked_directions(points))
    grid = product_grid(degree).single if single else product_grid(degree)
    starts = range(0, coefficients.shape[1], _COLUMNS_AT_ONCE)
    parts = [_values(coefficients[:, k : k + _COLUMNS_AT_ONCE], grid, theta, phi) for k in starts]
    return np.hstack(parts) if parts[1:] else parts[0]


def _values(coefficients: Floats, grid: RingGrid, theta: Floats, phi: Floats) -> Floats:
    scales = _scales(coefficients)
    spectra = grid.to_spectra(grid.pack(coefficients / scales), grid.degree + 1)
    pairs = trigonometric_values(_modes(grid, spectra), phi, theta)
    values = pairs.view(pairs.real.dtype)[:, : len(scales)]
    return np.asarray(values * scales.astype(values.dtype))


def ring_spectra(
    grid: RingGrid, theta: Floats, phi: Floats, pair: Floats, band: int, accuracy: float
) -> Complexes:
    """Move one or two columns of weights (n, c) from points onto the grid, as spectra.

    Every series up to degree ``band`` has the same weighted sum on the grid as on the points.
    """
    # The smaller oversampled grid suits few points, and cannot reach the highest accuracies.
    is_small = accuracy > 5e-11 and len(phi) < 5 * band**2
    options = {"eps": accuracy, "upsampfac": 1.5 if is_small else 2.0, **_OPTIONS}
    joined = finufft.nufft2d1(
        phi, theta, _joined(pair)[:, 0], (2 * band + 1,) * 2, isign=-1, **options
    )
    rings, frequencies = len(grid.theta), _frequencies(band)
    forward, backward = joined[: band + 1], joined[-frequencies[: band + 1]][:, -frequencies].conj()
    separated = [(forward + backward) / 2, (forward - backward) / 2j]
    spectra = np.empty((band + 1, rings, pair.shape[1]), complex)
    direct, past_pole = _ring_positions(rings)
    for channel in range(pair.shape[1]):
        doubled = np.zeros((band + 1, 2 * rings), complex)
        doubled[:, frequencies] = separated[channel] * _half_step(grid, frequencies)
        doubled = fft.ifft(doubled, out=doubled)
        spectra[..., channel] = doubled[:, direct] + _half_turn(band) * doubled[:, past_pole]
    return spectra


def _joined(channels: Floats | Complexes) -> Complexes:
    """Each two real channels on the last axis travel as one complex one."""
    joined: Complexes = channels[..., ::2].astype(np.result_type(channels, np.complex64), order="C")
    joined[..., : channels.shape[-1] // 2] += 1j * channels[..., 1::2]
    return joined


def _scales(columns: Floats) -> Floats:
    """Channels that share a transform share its error, so they are brought to one size."""
    largest = np.abs(columns).max(axis=0)
    return np.where(largest > 0, largest, 1.0)


def _modes(grid: RingGrid, spectra: Complexes) -> Complexes:
    """Fourier coefficients [phi, theta, pair] of series, joined in pairs, from their spectra."""
    rings, frequencies = len(grid.theta), _frequencies(grid.degree)
    direct, past_pole = _ring_positions(rings)
    orders = np.concatenate([_joined(spectra), _joined(spectra[:0:-1].conj())])
    doubled = np.empty((len(orders), 2 * rings, orders.shape[2]), orders.dtype)
    doubled[:, direct] = orders
    orders[frequencies % 2 == 1] *= -1  # Past the pole, phi is half a turn on.
    doubled[:, past_pole] = orders
    modes: Complexes = fft.fft(doubled, axis=1, norm="forward").take(frequencies, axis=1)
    modes *= _half_step(grid, frequencies).conj().astype(modes.dtype)[:, None]
    return modes


def _half_turn(band: int) -> Floats:
    """Past the pole, phi is half a turn on: odd orders change sign."""
    return ((-1.0) ** np.arange(band + 1))[:, None]


def _frequencies(band: int) -> Integers:
    return np.roll(np.arange(-band, band + 1), -band)


def _half_step(grid: RingGrid, frequencies: Integers) -> Complexes:
    """The phase that comes from the first ring lying half a step from the pole."""
    return np.asarray(np.exp(1j * frequencies * grid.theta[0]))


def _ring_positions(rings: int) -> tuple[Integers, Integers]:
    """Where each ring lies along the doubled theta axis, before and after the south pole."""
    north = np.arange(rings // 2)
    direct = np.r_[north, rings - 1 - north]
    return direct, 2 * rings - 1 - direct
