"""Super-resolved deconvolution: non-negative amounts of fibre along 321 axes, and of tissues.

The fit needs no more directions than a voxel has fibres, so the degree is free. Each fibre is drawn
as the sharpest non-negative lobe of that degree, a square, so the ODF is a sum of squares.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_dot, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.even_harmonics import (
    DEGREES,
    UNIT_MASS,
    even_degrees,
    hemisphere,
    parity_basis,
)
from morphosphere.diffusion.fibres.active_set import nonnegative_weights, sparse_product
from morphosphere.diffusion.fibres.responses import Responses
from morphosphere.diffusion.fit import OdfFit, voxel_rows
from morphosphere.diffusion.models import laplace_penalty, response_degree
from morphosphere.diffusion.shells import FIBRE_DEGREE, require_offered
from morphosphere.diffusion.squares import FLOOR

_AXES_LEVEL = 3
# With fibres a little blunter than the response, noise raises few false ones, but true ones are
# drawn together. The values were chosen on simulated crossings, for responses whose second term is
# at most or at least these shares of the first, as at b = 1000 and 2000.
_SHARPNESS, _SPREAD_DEGREES, _RIDGE = (0.42, 0.54), (13, 10), (1e-4, 2e-4)
_DEFINITE = 1e-10
# The densities, and the ratios to noise, between which a fibre ODF gains its shape.
_FAINT, _NOISY = (0.2, 0.4), (1.5, 3.0)
_LEAST_OBJECTIVE = 1e-3
_BLOCK = 512


@dataclass(frozen=True, eq=False)
class FibreFit(OdfFit):
    """``mass`` is the fibre density, and ``isotropic`` has that of each other tissue.

    ``minimum`` is what the ODF has beside its squares. ``misfit`` is in the signal's units. ``gap``
    is the most, as a share of the objective, that any other non-negative amounts could save.
    """

    isotropic: dict[str, Floats]

    @property
    def fod(self) -> Floats:
        """The fibre ODF on MRtrix's scale, whose integral is the density."""
        return np.asarray(self.coefficients * self.mass[..., None].astype(np.float32))


@dataclass(frozen=True, eq=False)
class FibreModel:
    """``columns`` (volumes, axes + tissues) are the signals of which a voxel is a mixture.

    ``penalty`` is a quadratic form of the amounts, and ``lobes`` (axes, k) draws the fibres.
    ``shells`` has each volume's row in the responses.
    """

    columns: Floats
    penalty: Floats
    lobes: Floats
    tissues: tuple[str, ...]
    shells: Integers

    def amounts(self, signal: Floats) -> tuple[Floats, Floats]:
        """The best amounts (voxels, columns) for a signal (voxels, volumes), and their gaps."""
        sizes, gram = self._scaled
        columns = self.columns / sizes
        weights, slopes = nonnegative_weights(gram, products := signal @ columns)
        energy = row_dot(signal, signal)
        # The best prediction is no longer than the signal, which bounds the sum of its weights.
        steepest = (slopes / np.abs(columns.sum(axis=0))).max(axis=1, initial=0)
        saving = 2 * (steepest * np.sqrt(len(columns) * energy) - row_dot(weights, slopes))
        objective = (1 + _LEAST_OBJECTIVE) * energy - row_dot(weights, products + slopes)
        return weights / sizes, saving / np.where(objective > 0, objective, 1)

    def densities(self, amounts: Floats) -> Floats:
        """(voxels, 1 + tissues), with the fibres' first."""
        count = len(self.lobes)
        return np.column_stack([amounts[:, :count].sum(axis=1), amounts[:, count:]])

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        gram = self.columns.T @ self.columns + self.penalty
        sizes = np.sqrt(np.diag(gram))
        return sizes, gram / np.outer(sizes, sizes) + _DEFINITE * np.eye(len(gram))


def fibre_model(
    b: Floats,
    directions: Floats,
    responses: Responses,
    degree: int = FIBRE_DEGREE,
    regularisation: float = 0.0,
) -> FibreModel:
    """For volumes with b-values (n,) and directions (n, 3). Each takes the nearest response.

    ``regularisation`` weighs the Laplace-Beltrami penalty of the highest shell's signal.
    """
    require_offered(degree)
    response_degree(responses.fibre[-1])
    shells = np.abs(np.asarray(b)[:, None] - responses.b).argmin(axis=1)
    if not np.isfinite(responses.fibre[shells]).all() or not shells.any():
        raise InputError("the fit needs weighted volumes, and a response for every b-value.")
    degrees, axes = even_degrees(DEGREES[-1]), hemisphere(_AXES_LEVEL).directions
    terms = np.pad(responses.fibre, [(0, 0), (0, len(DEGREES))])[:, degrees // 2]
    sharpness = -responses.fibre[-1, 1] / responses.fibre[-1, 0]
    spread, ridge = (np.interp(sharpness, _SHARPNESS, own) for own in (_SPREAD_DEGREES, _RIDGE))
    gains = terms * np.exp(-degrees * (degrees + 1) * math.radians(spread) ** 2 / 2)
    gains *= np.sqrt(4 * math.pi / (2 * degrees + 1))
    spikes = parity_basis(axes, DEGREES[-1])
    units = np.where(shells[:, None] > 0, unit(np.asarray(directions, float)), [0.0, 0.0, 1.0])
    fibres = (parity_basis(units, DEGREES[-1]) * gains[shells]) @ spikes.T
    ridge = ridge * (terms[shells[shells > 0], 0] ** 2).sum() * _lobe(DEGREES[-1]) ** 2
    weights = ridge * (degrees > 0) + laplace_penalty(DEGREES[-1], regularisation) * gains[-1] ** 2
    tissues = [UNIT_MASS * own[shells] for own in responses.isotropic.values()]
    return FibreModel(
        np.column_stack([fibres, *tissues]),
        np.pad((spikes * weights) @ spikes.T, (0, len(tissues))),
        parity_basis(axes, degree) * _lobe(degree),
        tuple(responses.isotropic),
        shells,
    )


def fit_fibres(signal: Floats, model: FibreModel) -> FibreFit:
    """Fit a signal (..., volumes) in the units of the responses.

    Where there is little fibre and its shape is no more than noise, as in CSF, the ODF is made
    uniform. The density stays as it was fitted.
    """
    rows, axes = voxel_rows(signal, len(model.columns)), len(model.lobes)
    coefficients = np.empty((len(rows), model.lobes.shape[1]), np.float32)
    densities = np.empty((len(rows), 1 + len(model.tissues)))
    misfit, gap, minimum = np.empty((3, len(rows)))

    def fit(start: int, stop: int) -> None:
        own = np.asarray(rows[part := slice(start, stop)], np.float64)
        amounts, gap[part] = model.amounts(own)
        densities[part] = model.densities(amounts)
        residual = own - sparse_product(amounts, model.columns.T)
        mass, used = densities[part, 0], np.count_nonzero(amounts[:, :axes], axis=1)
        clarity = np.maximum(
            np.interp(mass, _FAINT, (0, 1)),
            np.interp(_ratio_to_noise(own, residual, model.shells, used), _NOISY, (0, 1)),
        )
        share = (mass > 0) * clarity * (1 - 4 * math.pi * FLOOR)
        odfs = sparse_product(amounts[:, :axes], model.lobes)
        odfs *= (share / np.where(mass > 0, mass, 1))[:, None]
        odfs[:, 0] = UNIT_MASS
        coefficients[part], misfit[part] = odfs, np.sqrt(np.mean(residual**2, axis=1))
        rounding = row_norm(coefficients[part] - odfs) * math.sqrt(odfs.shape[1]) * UNIT_MASS
        minimum[part] = (1 - share) / (4 * math.pi) - rounding

    in_blocks(fit, len(rows), block=_BLOCK)
    maps = (coefficients, minimum, misfit, densities[:, 0], np.ones(len(rows), bool), gap)
    shape = np.shape(signal)[:-1]
    isotropic = {name: densities[:, 1 + k].reshape(shape) for k, name in enumerate(model.tissues)}
    shaped = [values.reshape(shape + values.shape[1:]) for values in maps]
    return FibreFit(*shaped, isotropic)  # type: ignore[call-arg, arg-type]


def _lobe(degree: int) -> Floats:
    """The share of each coefficient that a spike keeps as the square of one of half the degree."""
    cosines, weights = np.polynomial.legendre.leggauss(degree + 1)
    legendre = np.polynomial.legendre.legvander(cosines, degree)
    halves = np.arange(degree // 2, -1, -2)
    shares = (weights * (legendre[:, halves] @ (2 * halves + 1)) ** 2) @ legendre
    return np.asarray(shares[even_degrees(degree)] / shares[0])


def _ratio_to_noise(signal: Floats, residual: Floats, shells: Integers, used: Integers) -> Floats:
    """Fisher's F of the fibres' shape: of what varies within the shells, explained over left."""
    total, left, freedom = 0.0, 0.0, 0
    for own in (shells == shell for shell in np.unique(shells[shells > 0])):
        total += own.sum() * signal[:, own].var(axis=1)
        left += own.sum() * residual[:, own].var(axis=1)
        freedom += int(own.sum()) - 1
    fitted = np.clip(used, 1, max(freedom / 2, 1))
    return np.asarray((total - left) / np.maximum(left, 1e-300) * (freedom - fitted) / fitted)
