"""Find a scan's purest voxels of each tissue, and take the responses from them."""

import math
from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.diffusion.fibres.responses import EstimatedResponses, Responses
from morphosphere.diffusion.response import LEAST_FA, single_fibres, zonal_fit
from morphosphere.diffusion.shells import USUAL_DEGREE, Shell, highest_degree
from morphosphere.diffusion.tensor import TensorFit

# Phantoms and newborns have no voxel of an adult's anisotropy.
_FEW_FIBRES, _LEAST_WEAK_FA = 10, 0.08
_MOST_ISOTROPIC_FA = 0.2
_PUREST_SHARE, _FIBRE_SHARE, _ENOUGH_FIBRES = 0.1, 0.005, 30


def estimate_responses(
    attenuations: Sequence[Floats],
    b0: Floats,
    shells: Sequence[Shell],
    tensors: TensorFit,
    tissues: Sequence[str] = (),
) -> EstimatedResponses:
    """From S/S0 (voxels, directions) of each shell, in the units of ``b0`` (voxels,).

    Single fibres are sought in the fullest shell. ``tissues`` may name "gm" and "csf", which are
    told apart by how fast their signal decays, much as in Dhollander et al. (2016).
    """
    fullest = max(range(len(shells)), key=lambda k: (len(shells[k].volumes), k))
    directions, fa = shells[fullest].directions, tensors.fa
    is_strong = np.count_nonzero((fa >= LEAST_FA) & ~tensors.raised) >= _FEW_FIBRES
    chosen, axes = single_fibres(
        attenuations[fullest],
        b0,
        directions,
        tensors,
        max(highest_degree(directions, USUAL_DEGREE), 2),
        LEAST_FA if is_strong else _LEAST_WEAK_FA,
        max(_ENOUGH_FIBRES, math.ceil(_FIBRE_SHARE * len(b0))),
    )
    fibre = np.zeros((len(shells) + 1, USUAL_DEGREE // 2 + 1))
    fibre[0, 0] = math.sqrt(4 * math.pi) * b0[chosen].mean()
    for row, own, shell in zip(fibre[1:], attenuations, shells, strict=True):
        row[:] = zonal_fit(own[chosen] * b0[chosen, None], axes, shell.directions, USUAL_DEGREE)
    voxels, isotropic = {"wm": chosen}, {}
    if tissues:
        means = np.column_stack([np.ones(len(b0)), *(own.mean(axis=1) for own in attenuations)])
        pure = _pure_voxels(means[:, 1:], [len(shell.volumes) for shell in shells], b0, fa)
        for name in tissues:
            voxels[name] = some = pure[name]
            isotropic[name] = math.sqrt(4 * math.pi) * b0[some] @ means[some] / len(some)
    b = np.array([0.0, *(shell.b for shell in shells)])
    return EstimatedResponses(Responses(b, fibre, isotropic), voxels)


def _pure_voxels(means: Floats, counts: list[int], b0: Floats, fa: Floats) -> dict[str, Integers]:
    """Of the isotropic voxels: the middle of those that decay slowly, and the fastest of all."""
    is_bright = (b0 >= 0.3 * np.median(b0)) & (means > 0).all(axis=1) & (means < 1).all(axis=1)
    isotropic = np.flatnonzero(is_bright & (fa < _MOST_ISOTROPIC_FA))
    if len(isotropic) < 2:
        raise InputError(
            f"no voxels have an FA below {_MOST_ISOTROPIC_FA}, so there is no grey matter or CSF "
            "to take a response from. Use a mask of the whole brain, or give the responses."
        )
    decay = -np.log(means[isotropic], dtype=float) @ counts
    order = np.argsort(decay, kind="stable")
    slow, fast = np.split(isotropic[order], [_best_split(decay[order])])
    grey, fluid = (math.ceil(_PUREST_SHARE * len(own)) for own in (slow, fast))
    return {"gm": slow[(len(slow) - grey) // 2 :][:grey], "csf": fast[-fluid:]}


def _best_split(ordered: Floats) -> int:
    """Otsu's: the size of the lower of two classes that have the most variance between them."""
    sizes, sums = np.arange(1, len(ordered)), np.cumsum(ordered - ordered.mean())[:-1]
    return int(sizes[(sums**2 / (sizes * sizes[::-1])).argmax()])
