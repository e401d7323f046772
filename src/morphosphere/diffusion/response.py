"""Estimate the signal of a single fibre from a scan."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.diffusion.attenuation import require_attenuation
from morphosphere.diffusion.fit import fit_odf
from morphosphere.diffusion.models import LEAST_ATTENUATION, MOST_ATTENUATION, csd_model
from morphosphere.diffusion.peaks import odf_peaks
from morphosphere.diffusion.shells import USUAL_DEGREE, check_degree
from morphosphere.diffusion.tensor import TensorFit

_CHOSEN, _CANDIDATES, _LARGEST_SHARE = 300, 1500, 0.1
_LEAST_FA = 0.3
_ROUNDS = 2


def estimate_response(
    attenuation: Floats, b0: Floats, directions: Floats, tensors: TensorFit, degree: int = 8
) -> Floats:
    """Coefficients of Y_00, Y_20... for one fibre along z, in the units of ``b0`` (voxels,).

    The most anisotropic voxels give a first response. It is then refitted to those of them
    whose fibre ODF has hardly a second peak, much as in Tournier et al. (2013).
    """
    check_degree(directions, degree)
    require_attenuation(attenuation)
    signal_fa = tensors.fa * ~tensors.raised * (b0 >= 0.3 * np.median(b0))
    candidates = np.argsort(-signal_fa, kind="stable")[:_CANDIDATES]
    candidates = candidates[signal_fa[candidates] >= _LEAST_FA]
    if not len(candidates):
        raise InputError(
            f"no voxel has an FA of {_LEAST_FA} or more, so there is no fibre to take a response "
            "from. Give one with --response."
        )
    count = min(_CHOSEN, math.ceil(_LARGEST_SHARE * len(b0)))
    own = np.clip(attenuation[candidates], LEAST_ATTENUATION, MOST_ATTENUATION)
    signal, axes = own * b0[candidates, None], tensors.direction[candidates]
    response = _zonal_fit(signal[:count], axes[:count], directions, degree)
    for _ in range(_ROUNDS):
        fit = fit_odf(own, csd_model(directions, response, min(degree, USUAL_DEGREE)))
        peaks = odf_peaks(fit.coefficients, 2)
        first, second = row_norm(peaks).T
        purity = signal_fa[candidates] * (1 - second / np.maximum(first, 1e-9)) ** 2
        chosen = np.argsort(-purity, kind="stable")[:count]
        response = _zonal_fit(signal[chosen], unit(peaks[chosen, 0]), directions, degree)
    return response


def _zonal_fit(signal: Floats, axes: Floats, directions: Floats, degree: int) -> Floats:
    """One axially symmetric series for all voxels (n, directions), each about its own axis."""
    degrees = np.arange(0, degree + 1, 2)
    legendre = np.polynomial.legendre.legvander((axes @ unit(directions).T).ravel(), degree)
    design = legendre[:, degrees] * np.sqrt((2 * degrees + 1) / (4 * math.pi))
    return np.asarray(np.linalg.lstsq(design, signal.ravel())[0])
