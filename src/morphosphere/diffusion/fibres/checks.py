"""Say what is wrong with responses, before they bias every voxel alike."""

import math

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.diffusion.fibres.responses import TISSUE_NAMES, EstimatedResponses, Responses

MOST_UNLIKENESS = 0.15
_ANGLES = np.linspace(0, 90, 19)
# Of ln(signal across / along the fibre): it grows with b until noise puts a floor under the latter.
_LEAST_CONTRAST_PER_B, _LEAST_CONTRAST = 0.8e-3, 1.2
_MOST_RIPPLE = 0.15
_LEAST_FLUID_DECAY = 1.8
_FEWEST_VOXELS = {"wm": 20, "gm": 5, "csf": 5}


def response_faults(responses: Responses) -> list[str]:
    """A sentence for each way in which they are unlike those of an adult's brain."""
    faults, b, profiles = [], responses.b[1:], responses.profiles(_ANGLES)[1:]
    along, across = profiles[-1, [0, -1]]
    if across < along * (least := math.exp(min(_LEAST_CONTRAST_PER_B * b[-1], _LEAST_CONTRAST))):
        faults.append(
            f"The fibre's response is blunt: at b = {b[-1]:.0f} its signal is {across / along:.1f} "
            f"times as high across the fibre as along it, where white matter has over {least:.1f}. "
            "Unless this is a phantom or an infant, it comes from crossings, grey matter or noise."
        )
    ripple = np.maximum.accumulate(np.maximum(profiles, 0), axis=1) - profiles
    if (uneven := ripple.max(axis=1) > _MOST_RIPPLE * profiles.max(axis=1)).any():
        faults.append(
            f"The fibre's response at b = {b[uneven][0]:.0f} does not rise steadily from along "
            "the fibre to across it, so it is no single fibre's."
        )
    if "csf" in responses.isotropic:
        decays = _decays(responses)
        if decays["csf"] < _LEAST_FLUID_DECAY * decays["wm"]:
            faults.append(
                f"The CSF's response decays only {decays['csf'] / decays['wm']:.1f} times as fast "
                "as white matter's, so it is not pure fluid. The mask should hold the ventricles."
            )
    return faults


def estimate_faults(estimate: EstimatedResponses) -> list[str]:
    """``response_faults``, and the tissues that rest on too few voxels."""
    return response_faults(estimate.responses) + [
        f"The response of {TISSUE_NAMES[name]} rests on only {len(voxels)} voxel(s)."
        for name, voxels in estimate.voxels.items()
        if len(voxels) < _FEWEST_VOXELS[name]
    ]


def require_tissue_order(responses: Responses) -> None:
    """Refuse files that were given for one another: CSF decays fastest."""
    for name, means in responses.means.items():
        if not (np.isfinite(means).all() and means[0] > 0 and (means[1:] < means[0]).all()):
            raise InputError(
                f"the response of {TISSUE_NAMES[name]} must have a row for b = 0 that is above "
                "those of the shells."
            )
    decays = _decays(responses)
    if (fastest := max(decays, key=decays.__getitem__)) != "csf":
        raise InputError(
            f"the response of {TISSUE_NAMES[fastest]} decays faster than that of CSF, so the "
            "files seem to be swapped."
        )


def _decays(responses: Responses) -> dict[str, float]:
    """In the lowest shell, where noise hides least."""
    return {name: -math.log(max(own[1] / own[0], 1e-9)) for name, own in responses.means.items()}
