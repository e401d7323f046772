"""How an ODF follows from the signal of one shell."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.diffusion.even_harmonics import UNIT_MASS, even_degrees, parity_basis
from morphosphere.diffusion.shells import check_degree

CSA_REGULARISATION = 0.006
_KEPT_PENALTY = 1 / 30
LEAST_ATTENUATION, MOST_ATTENUATION = 0.001, 0.999


@dataclass(frozen=True, eq=False)
class OdfModel:
    """Harmonics s fitted to a target y by |B s - y|^2 + sum of penalty s^2, and the ODF gain * s.

    Without ``deconvolves``, y is ln(-ln(S/S0)), and the ODF's integral is fixed at 1.
    """

    basis: Floats
    penalty: Floats
    gain: Floats
    deconvolves: bool

    def target(self, attenuation: Floats) -> Floats:
        """What is fitted: the clipped attenuation E to deconvolve, or else log(-log E)."""
        clipped = np.clip(attenuation, LEAST_ATTENUATION, MOST_ATTENUATION, dtype=np.float64)
        return np.asarray(clipped if self.deconvolves else np.log(-np.log(clipped)))

    def free_odf(self, target: Floats) -> Floats:
        """The best fit, which may be negative."""
        coefficients = target @ (self._to_harmonics * self.gain)
        if not self.deconvolves:
            coefficients[:, 0] = UNIT_MASS
        return coefficients

    @cached_property
    def covariance(self) -> Floats:
        """Moving the ODF by d from the best fit adds d' covariance^-1 d to the objective."""
        return np.asarray(self.gain[:, None] * self._inverse_normal * self.gain)

    def misfit(self, target: Floats, change: Floats) -> Floats:
        """The RMS residual of the ODFs that differ by ``change`` from the best fit."""
        harmonics = target @ self._to_harmonics + change @ self._change_to_harmonics
        return np.asarray(np.sqrt(np.mean((harmonics @ self.basis.T - target) ** 2, axis=1)))

    def evening(self) -> Floats:
        """The matrix (k, k) that takes fits, as rows, to those that even directions would give.

        The penalty smooths most where directions are sparse, so a fit depends a little on how the
        head lay among them. This undoes all but a thirtieth of it, and smooths alike everywhere.
        """
        normal, kept = self.basis.T @ self.basis, _KEPT_PENALTY * self.penalty
        even, gain = len(self.basis) / (4 * math.pi), np.where(self.gain == 0, 1, self.gain)
        undone = np.linalg.solve(normal + np.diag(kept), normal + np.diag(self.penalty))
        matrix = (gain * (even + kept) / (even + self.penalty))[:, None] * undone / gain
        matrix[0] = np.eye(len(gain))[0]
        return np.asarray(matrix.T)

    @cached_property
    def _inverse_normal(self) -> Floats:
        return np.linalg.inv(self.basis.T @ self.basis + np.diag(self.penalty))

    @cached_property
    def _to_harmonics(self) -> Floats:
        return self.basis @ self._inverse_normal

    @cached_property
    def _change_to_harmonics(self) -> Floats:
        """A harmonic that the ODF does not depend on is fitted again."""
        tied, inverse = self.gain != 0, self._inverse_normal
        result = np.zeros_like(inverse)
        result[tied] = (
            np.linalg.solve(inverse[tied][:, tied], inverse[tied]) / self.gain[tied, None]
        )
        return result


def csa_model(
    directions: Floats, degree: int = 8, regularisation: float = CSA_REGULARISATION
) -> OdfModel:
    """The constant-solid-angle ODF (Aganj et al. 2010): degree l gains -P_l(0) l(l+1) / (8 pi)."""
    check_degree(directions, degree)
    degrees = even_degrees(degree)
    at_equator = np.polynomial.legendre.legvander(0.0, degree)[0, degrees]
    gain = -at_equator * degrees * (degrees + 1) / (8 * math.pi)
    return _model(directions, degree, regularisation, gain, deconvolves=False)


def csd_model(
    directions: Floats, response: Floats, degree: int = 8, regularisation: float = 0.0
) -> OdfModel:
    """The fibre ODF, whose convolution with one fibre's signal is the measured one.

    ``response`` holds that signal's coefficients of Y_00, Y_20, Y_40..., for a fibre along z.
    """
    check_degree(directions, degree)
    response, degrees = np.asarray(response, np.float64), even_degrees(degree)
    if degree > (reach := response_degree(response)):
        raise InputError(
            f"the response ends at degree {reach}, so degree {degree} is out of reach."
        )
    gain = np.sqrt((2 * degrees + 1) / (4 * math.pi)) / response[degrees // 2]
    return _model(directions, degree, regularisation, gain, deconvolves=True)


def response_degree(response: Floats) -> int:
    """The highest degree up to which a response has no zero."""
    if len(response) < 2 or not np.isfinite(response).all() or not response[0] > 0 > response[1]:
        raise InputError(
            "this is no fibre's response, whose first coefficient is positive and second negative. "
            "Give the white-matter response."
        )
    return 2 * int(np.cumprod(np.abs(response) > 1e-9 * response[0]).sum()) - 2


def laplace_penalty(degree: int, regularisation: float) -> Floats:
    """The weight l^2 (l + 1)^2 of each coefficient's square, times ``regularisation``."""
    if not 0 <= regularisation <= 1:
        raise InputError(f"regularisation must be 0 to 1, not {regularisation}.")
    degrees = even_degrees(degree)
    return np.asarray(regularisation * (degrees * (degrees + 1.0)) ** 2)


def _model(
    directions: Floats, degree: int, regularisation: float, gain: Floats, *, deconvolves: bool
) -> OdfModel:
    penalty = laplace_penalty(degree, regularisation)
    return OdfModel(parity_basis(unit(directions), degree), penalty, gain, deconvolves)
