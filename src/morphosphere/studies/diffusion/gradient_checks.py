"""Check that a gradient table describes the volumes that it came with."""

from itertools import pairwise

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.core.errors import InputError, some_of
from morphosphere.diffusion.shells import Scheme

_CLEAR_DECAY_B, _UNDECAYED, _DARK_B0 = 500.0, 0.95, 0.7
_UNEVEN_LENGTHS, _LENGTH_CORRELATION = 0.1, -0.8
_CLEARLY_HIGHER_B, _LEAST_ORDERED = 1.4, 0.67
_FEW_VOLUMES = 12
_CLEAR_GAP = 0.2


def refuse_blank(volumes: Integers, filled: Floats) -> None:
    """``filled`` counts each volume's voxels with a signal."""
    if len(blank := volumes[filled[volumes] < 0.1 * np.median(filled[volumes])]):
        raise InputError(
            f"volume {some_of(blank + 1)} is blank or NaN. Remove it, and its entries in the table."
        )


def check_brightness(scheme: Scheme, volumes: Integers, means: Floats) -> list[str]:
    """Refuse, or name single odd volumes. ``means`` are S/S0 of those and the unweighted ones."""
    decayed = volumes[scheme.gradients.b[volumes] >= _CLEAR_DECAY_B]
    bright = decayed[means[decayed] > _UNDECAYED]
    dark = scheme.unweighted[means[scheme.unweighted] < _DARK_B0 * means[scheme.unweighted].max()]
    # In one coherent bundle the signal across it is high too, but so is that of nearby directions.
    apart = means[np.setdiff1d(decayed, bright)].max(initial=0) < _UNDECAYED - _CLEAR_GAP
    if 2 * len(bright) > len(decayed) or (len(bright) and (len(dark) or apart)):
        raise InputError(
            f"the b-values do not describe it: volume {some_of(bright + 1)} should be "
            "diffusion-weighted, but is as bright as the unweighted ones. Check their order."
        )
    shells = [
        s for s in scheme.shells if s.volumes[0] in volumes and len(s.volumes) >= _FEW_VOLUMES
    ]
    for low, high in pairwise(shells):
        ordered = (means[low.volumes, None] > means[high.volumes]).mean()
        if high.b > _CLEARLY_HIGHER_B * low.b and ordered < _LEAST_ORDERED:
            raise InputError(
                f"the b-values do not describe it: the volumes at b = {high.b:.0f} are no darker "
                f"than those at {low.b:.0f}. Check their order."
            )
    for shell in shells:
        lengths, own = row_norm(scheme.gradients.vectors[shell.volumes]), means[shell.volumes]
        varies = np.ptp(lengths) > _UNEVEN_LENGTHS * lengths.max() and np.ptp(own) > 0.05
        if varies and np.corrcoef(lengths, own)[0, 1] < _LENGTH_CORRELATION:
            raise InputError(
                "volumes with shorter vectors are brighter, so the lengths stand for b-values. "
                "Multiply each b-value by its vector's squared length."
            )
    if len(bright):
        return [f"Volume {some_of(bright + 1)} is weighted, but not darker than b = 0."]
    return []
