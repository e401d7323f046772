"""Tell zeros that mark "outside this image's mask" from zeros that were measured.

A masked image of FA or of a contrast stops short at its mask. The zeros of a lesion map, a count or
a tissue probability are values like any other. The images of one study are judged together.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats

_FEW_LEVELS = 16
_NEAR_ZERO, _SHARE_NEAR_ZERO = 0.1, 0.02
_FADING_EDGE, _SCATTERED = 0.7, 0.15
_LEAST_OVERLAP = 0.4


def zeros_are_background(images: Iterable[Floats]) -> bool | None:
    """Whether most of the images (i, j, k, channels) that have zeros were masked with them.

    Not so if they have little in common, as maps of lesions and tracts do. None if none has zeros.
    """
    votes, sizes, anyone = [], [], np.zeros((), bool)
    is_any_blank = False
    for image in images:
        zeros, filled = _zeros(image), np.asarray((np.abs(image) > 0).any(axis=3))
        sizes.append(filled.sum())
        anyone = anyone | filled
        if zeros.any() and filled.any():
            votes.append(_is_masked(image, zeros, filled))
        is_any_blank |= bool(zeros.any() and not filled.any())
    if not votes:
        return True if is_any_blank else None
    return bool(2 * sum(votes) > len(votes) and np.median(sizes) >= _LEAST_OVERLAP * anyone.sum())


def without_background(image: Floats) -> Floats:
    """NaN in place of the zeros of a masked image, except lone ones among values of both signs."""
    zeros = _zeros(image)
    if np.nanmin(image) < 0 < np.nanmax(image):
        zeros &= _neighbours(~zeros) < _neighbours(np.ones_like(zeros))
    return np.where(zeros[..., None], np.nan, image)


def _zeros(image: Floats) -> Booleans:
    """An image that marks its outside with NaN has no others."""
    zeros = np.asarray((image == 0).all(axis=3))
    return zeros if zeros.sum() > np.isnan(image[..., 0]).sum() else np.zeros_like(zeros)


def _neighbours(mask: Booleans) -> Floats:
    """How many of each voxel's six are in the mask."""
    cross = ndimage.generate_binary_structure(3, 1).astype(np.uint8)
    cross[1, 1, 1] = 0
    return np.asarray(ndimage.convolve(mask.astype(np.uint8), cross, mode="constant"))


def _is_masked(image: Floats, zeros: Booleans, filled: Booleans) -> bool:
    values = np.nan_to_num(image[filled], posinf=0, neginf=0)
    levels, sizes = np.unique(values), np.abs(values).max(axis=1)
    if len(levels) <= min(_FEW_LEVELS, max(1, len(values) // 4)):
        return False
    is_signed, around = levels[0] < 0 < levels[-1], _neighbours(filled)
    step = float(np.abs(levels[levels != 0]).min()) if not (levels % 1).any() else 0.0
    near = max(_NEAR_ZERO * float(np.median(sizes)), float(step == 1))
    if not is_signed and (sizes <= near).mean() < _SHARE_NEAR_ZERO:
        return True
    # Values come close to zero, so only the shape of the zeros can tell.
    most, beside = _neighbours(np.ones_like(zeros)), zeros & (around > 0)
    if not beside.any() or (around > most / 2)[beside].mean() > _SCATTERED:
        return False
    edge = _neighbours(zeros)[filled] > 0
    return bool(is_signed or np.median(sizes[edge]) > _FADING_EDGE * np.median(sizes))
