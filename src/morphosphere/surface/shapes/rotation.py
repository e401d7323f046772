"""Turn and mirror the sphere under a series, exactly, in its coefficients."""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats
from morphosphere.core.harmonics import degrees_and_orders, rotation_generators


def reparametrised(coefficients: Floats, turns: Rotation) -> Floats:
    """Coefficients (..., k, channels) of p -> f(turn p), for one turn or a stack of them."""
    degree = math.isqrt(coefficients.shape[-2]) - 1
    quarter = _quarter_turn(degree)
    first, second, third = _zyz_angles(turns)
    # A turn about y is a turn about z, seen after a quarter turn about x.
    about_y = quarter @ _about_z(quarter.T @ _about_z(coefficients, first), second)
    return _about_z(about_y, third)


def reflected(coefficients: Floats) -> Floats:
    """Coefficients (k, channels) of (x, y, z) -> f(x, -y, z)."""
    orders = degrees_and_orders(math.isqrt(len(coefficients)) - 1)[1]
    return np.where(orders[:, None] < 0, -coefficients, coefficients)


def _zyz_angles(turns: Rotation) -> tuple[Floats, Floats, Floats]:
    """From the quaternion, which has no gimbal lock to warn of."""
    x, y, z, w = np.moveaxis(turns.as_quat(), -1, 0)
    total, difference = np.arctan2(z, w), np.arctan2(-x, y)
    return total + difference, 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w)), total - difference


def _about_z(coefficients: Floats, angles: Floats) -> Floats:
    orders = degrees_and_orders(math.isqrt(coefficients.shape[-2]) - 1)[1]
    phases = (np.asarray(angles)[..., None] * orders)[..., None]
    partners = coefficients[..., np.arange(len(orders)) - 2 * orders, :]
    return np.asarray(np.cos(phases) * coefficients + np.sin(phases) * partners)


@lru_cache(maxsize=4)
def _quarter_turn(degree: int) -> Floats:
    generator = rotation_generators(degree)[0]
    matrix = np.zeros(generator.shape)
    for block in (slice(n * n, (n + 1) ** 2) for n in range(degree + 1)):
        matrix[block, block] = expm(np.pi / 2 * generator[block, block].toarray())
    return matrix
