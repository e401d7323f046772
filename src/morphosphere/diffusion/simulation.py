"""Signals and true ODFs of mixtures of fibres."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, unit

AXIAL, RADIAL = 1.7e-3, 0.3e-3


def spread_directions(count: int) -> Floats:
    """A golden-angle spiral (count, 3) over the upper hemisphere."""
    z = (np.arange(count) + 0.5) / count
    turn, radius = np.arange(count) * math.pi * (3 - math.sqrt(5)), np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), z])


def fibre_signal(fibres: Floats, b: Floats | float, directions: Floats) -> Floats:
    """S/S0 (..., n) of equal shares of prolate tensors along axes (..., fibres, 3)."""
    cosines = unit(fibres) @ unit(directions).T
    return np.asarray(np.exp(-b * (RADIAL + (AXIAL - RADIAL) * cosines**2)).mean(axis=-2))


def fibre_odf(fibres: Floats, directions: Floats) -> Floats:
    """The true diffusion ODF (..., n) of the same mixtures."""
    cosines = unit(fibres) @ unit(directions).T
    stretch = 1 / RADIAL + (1 / AXIAL - 1 / RADIAL) * cosines**2
    return np.asarray((stretch**-1.5 / (4 * math.pi * RADIAL * math.sqrt(AXIAL))).mean(axis=-2))


def with_rician_noise(signal: Floats, snr: float, generator: np.random.Generator) -> Floats:
    """The magnitude after complex noise of deviation 1 / snr."""
    real, imaginary = generator.normal(0, 1 / snr, (2, *signal.shape))
    return np.asarray(np.hypot(signal + real, imaginary))
