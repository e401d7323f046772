"""Estimate the signal of a single fibre from a scan."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.diffusion.attenuation import require_attenuation
from morphosphere.diffusion.fibres.responses import zonal_basis
from morphosphere.diffusion.fit import fit_odf
from morphosphere.diffusion.models import (
    LEAST_ATTENUATION,
    MOST_ATTENUATION,
    OdfModel,
    csd_model,
    response_degree,
)
from morphosphere.diffusion.peaks import odf_peaks
from morphosphere.diffusion.shells import USUAL_DEGREE, check_degree
from morphosphere.diffusion.tensor import TensorFit

_CHOSEN, _CANDIDATES, _LARGEST_SHARE = 300, 1500, 0.1
LEAST_FA = 0.3
_ROUNDS, _AT_ONCE = 2, 512
_ILL = 100


def estimate_response(
    attenuation: Floats, b0: Floats, directions: Floats, tensors: TensorFit, degree: int = 8
) -> Floats:
    """Coefficients of Y_00, Y_20... for one fibre along z, in the units of ``b0`` (voxels,)."""
    check_degree(directions, degree)
    chosen, axes = single_fibres(attenuation, b0, directions, tensors, degree)
    own = np.clip(attenuation[chosen], LEAST_ATTENUATION, MOST_ATTENUATION)
    return zonal_fit(own * b0[chosen, None], axes, directions, degree)


def single_fibres(
    attenuation: Floats,
    b0: Floats,
    directions: Floats,
    tensors: TensorFit,
    degree: int,
    least_fa: float = LEAST_FA,
    most: int = _CHOSEN,
) -> tuple[Integers, Floats]:
    """The indices of the voxels that are most like one fibre, and their axes (n, 3).

    The most anisotropic voxels give a first response. It is then refitted to those of them
    whose fibre ODF has hardly a second peak, much as in Tournier et al. (2013).
    """
    require_attenuation(attenuation)
    signal_fa = tensors.fa * ~tensors.raised * (b0 >= 0.3 * np.median(b0))
    candidates = np.argsort(-signal_fa, kind="stable")[:_CANDIDATES]
    candidates = candidates[signal_fa[candidates] >= least_fa]
    if not len(candidates):
        raise InputError(
            f"no voxel has an FA of {least_fa} or more, so there is no fibre to take a response "
            "from. Give one with --response."
        )
    count = min(most, _CHOSEN, math.ceil(_LARGEST_SHARE * len(b0)))
    own = np.clip(attenuation[candidates], LEAST_ATTENUATION, MOST_ATTENUATION)
    signal = own * b0[candidates, None]
    chosen: Integers = np.arange(len(candidates))[:count]
    axes = tensors.direction[candidates[chosen]]
    for _ in range(_ROUNDS):
        response = zonal_fit(signal[chosen], axes, directions, degree)
        reach = min(degree, USUAL_DEGREE, response_degree(response))
        model = csd_model(directions, response, reach)
        chosen, axes = _purest(own, signal_fa[candidates], model, count)
    return candidates[chosen], axes


def _purest(
    attenuation: Floats, fa: Floats, model: OdfModel, count: int
) -> tuple[Integers, Floats]:
    """``fa`` falls, and bounds the purity, so the last voxels seldom need to be fitted."""
    peaks, purity = np.zeros((len(fa), 2, 3)), np.full(len(fa), -np.inf)
    for start in range(0, len(fa), _AT_ONCE):
        if np.count_nonzero(purity >= fa[start]) >= count:
            break
        part = slice(start, start + _AT_ONCE)
        peaks[part] = odf_peaks(fit_odf(attenuation[part], model).coefficients, 2)
        first, second = row_norm(peaks[part]).T
        purity[part] = fa[part] * (1 - second / np.maximum(first, 1e-9)) ** 2
    chosen = np.argsort(-purity, kind="stable")[:count]
    return chosen, unit(peaks[chosen, 0])


def zonal_fit(signal: Floats, axes: Floats, directions: Floats, degree: int) -> Floats:
    """One axially symmetric series for all voxels (n, directions), each about its own axis.

    The terms that too few angles leave open are zero.
    """
    design = zonal_basis((axes @ unit(directions).T).ravel(), terms := degree // 2 + 1)
    while terms > 2 and (len(design) < terms or np.linalg.cond(design[:, :terms]) > _ILL):
        terms -= 1
    found = np.linalg.lstsq(design[:, :terms], signal.ravel())[0]
    return np.pad(found, (0, design.shape[1] - terms))
