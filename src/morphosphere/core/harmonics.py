"""The one real spherical-harmonic basis.

With N the orthonormal scaling and P the Legendre function including the Condon-Shortley phase::

    Y_lm = N P_l^|m|(cos theta) * {sqrt2 sin(|m| phi) if m < 0, 1 if m = 0, sqrt2 cos(m phi)}

theta is the angle from +z and phi the angle from +x towards +y. Y_lm has index l(l + 1) + m.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # Its parts load when they are first used.

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError

MAX_DEGREE = 256


@dataclass(frozen=True, eq=False)
class Spharm:
    """A weighted series on the unit sphere: the sum of exp(-l(l+1) bandwidth) c_lm Y_lm.

    ``coefficients`` are the unweighted c_lm: ((degree + 1)**2,) for a measure, and
    ((degree + 1)**2, 3) for a surface. ``bandwidth`` is a diffusion time in rad^2.
    """

    coefficients: Floats
    bandwidth: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "coefficients", np.asarray(self.coefficients, np.float64))
        shape = self.coefficients.shape
        if len(shape) not in (1, 2) or shape[0] == 0 or (self.degree + 1) ** 2 != shape[0]:
            raise InputError(f"a series has (degree + 1)^2 rows of coefficients, not {shape}.")
        if not np.isfinite(self.coefficients).all():
            raise InputError("the coefficients hold NaN or infinite values.")
        check_degree(self.degree)
        check_bandwidth(self.bandwidth)

    @property
    def degree(self) -> int:
        """The highest in the series, which has (degree + 1)^2 coefficients."""
        return math.isqrt(len(self.coefficients)) - 1

    @property
    def weighted(self) -> Floats:
        """The coefficients times their weights."""
        weights = heat_weights(degrees_and_orders(self.degree)[0], self.bandwidth)
        return (weights * self.coefficients.T).T


def check_degree(degree: int) -> None:
    """Refuse a degree outside 0 to ``MAX_DEGREE``."""
    if not 0 <= degree <= MAX_DEGREE:
        raise InputError(f"degree must be 0 to {MAX_DEGREE}, not {degree}.")


def check_bandwidth(bandwidth: float) -> None:
    """Refuse a bandwidth that is negative, infinite or NaN."""
    if not 0 <= bandwidth < math.inf:
        raise InputError(f"bandwidth must be a finite number, 0 or more, not {bandwidth}.")


def heat_weights(degrees: Integers, bandwidth: float) -> Floats:
    """How much of each degree is left after diffusing on the unit sphere."""
    return np.exp(-bandwidth * degrees * (degrees + 1.0))


def degrees_and_orders(degree: int) -> tuple[Integers, Integers]:
    """l and m of each coefficient up to a degree."""
    degrees = np.repeat(np.arange(degree + 1), 2 * np.arange(degree + 1) + 1)
    return degrees, np.arange(len(degrees)) - degrees * (degrees + 1)


def angles(directions: Floats) -> tuple[Floats, Floats]:
    """theta and phi of directions (n, 3) of any length."""
    x, y, z = directions.T
    return np.arctan2(np.sqrt(x * x + y * y), z), np.arctan2(y, x)


def legendre_table(degree: int, theta: Floats) -> Floats:
    """The factor of Y_lm that depends on theta, indexed [m, l - m, point]; 0 beyond the degree.

    The second axis has even length, so that it splits by parity.
    """
    cos, sin = np.cos(theta), np.sin(theta)
    table = np.zeros((degree + 1, 2 * (degree // 2 + 1), len(theta)))
    m = np.arange(degree + 1)[:, None]
    growth = -np.sqrt(np.where(m[1:] == 1, 2, 1) * (2 * m[1:] + 1) / (2 * m[1:])) * sin
    table[:, 0] = np.cumprod(np.vstack([np.full_like(sin, (4 * math.pi) ** -0.5), growth]), axis=0)
    n = m + np.arange(1, degree + 1)
    factors = np.sqrt((4 * n * n - 1) / (n * n - m * m)).T[..., None]
    last, before = table[:, 0], np.zeros_like(table[:, 0])
    for step, factor in enumerate(factors, 1):
        count = degree + 1 - step
        table[:count, step] = current = factor[:count] * (cos * last[:count] - before[:count])
        last, before = current, last[:count] / factor[:count]
    return table


def harmonic_basis(directions: Floats, degree: int) -> Floats:
    """The dense matrix (n, (degree + 1)**2) of every Y_lm at every direction."""
    check_degree(degree)
    theta, phi = angles(np.asarray(directions, np.float64))
    degrees, orders = degrees_and_orders(degree)
    turns = np.arange(degree + 1)[:, None] * phi
    around: Floats = np.vstack([np.cos(turns), np.sin(turns[:0:-1])])[orders]
    return (legendre_table(degree, theta)[np.abs(orders), degrees - np.abs(orders)] * around).T


@lru_cache(maxsize=4)
def rotation_generators(degree: int) -> "tuple[scipy.sparse.csr_array, ...]":
    """For each axis a, the matrix that takes the coefficients of f to those of (a x p).grad f.

    A derivative along a rotation is a series of the same degree, smooth at the poles.
    """
    degrees, orders = degrees_and_orders(degree)
    raising = scipy.sparse.diags_array(
        np.sqrt((degrees - orders) * (degrees + orders + 1.0))[:-1],
        offsets=-1,
        shape=(len(orders), len(orders)),
    )
    momenta = (
        (raising + raising.T) / 2,
        (raising - raising.T) / 2j,
        scipy.sparse.diags_array(1.0 * orders),
    )
    to_complex = _real_to_complex(orders)
    return tuple(
        scipy.sparse.csr_array((1j * to_complex.conj().T @ m @ to_complex).real) for m in momenta
    )


def _real_to_complex(orders: Integers) -> "scipy.sparse.csr_array":
    """Column i holds the real harmonic i in terms of the complex ones."""
    index = np.arange(len(orders))
    factor = np.select([orders < 0, orders > 0], [-1j / math.sqrt(2), 1 / math.sqrt(2)], 0.5)
    on_plus = scipy.sparse.csr_array(
        (factor, (index - orders + np.abs(orders), index)), (len(index),) * 2
    )
    on_minus = scipy.sparse.csr_array(
        (factor.conj() * (-1.0) ** orders, (index - orders - np.abs(orders), index)),
        (len(index),) * 2,
    )
    return on_plus + on_minus
