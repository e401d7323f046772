"""Find the brain in a diffusion scan."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.volume import Volume

_DARKEST_TISSUE = 0.3
_THINNEST_MM = 4.0
_LEAST_PIECE = 0.1
_LEAST_DEPTH = 8


def brain_mask(unweighted: Volume, weighted: Floats) -> Booleans:
    """From the means of the unweighted and of the weighted volumes.

    Tissue is bright in the weighted mean, and fluid, which is dark there, lies inside it. An image
    with no dark background, such as a crop or a phantom, is kept whole.
    """
    b0, has_signal = unweighted.values, (unweighted.values > 0) & (weighted > 0)
    thick = np.array(b0.shape) >= _LEAST_DEPTH
    if not has_signal.any() or thick.sum() < 2:
        return np.asarray(has_signal)
    smooth = ndimage.median_filter(np.maximum(weighted, 0), np.where(thick, 3, 1))
    # The root keeps a coil's bright rim from being taken for the whole foreground.
    tissue = np.sqrt(smooth) > threshold_otsu(np.sqrt(smooth).ravel())
    dark = has_signal & ~tissue
    if not (tissue.any() and dark.any()):
        return np.asarray(has_signal)
    if np.median(b0[dark]) > _DARKEST_TISSUE * np.median(b0[tissue]):
        return np.asarray(has_signal)
    reach = np.where(thick, np.maximum(np.rint(_THINNEST_MM / unweighted.voxel_size), 1), 0)
    offsets = np.ogrid[tuple(slice(-r, r + 1) for r in reach.astype(int))]
    ball = sum((o / max(r, 1)) ** 2 for o, r in zip(offsets, reach, strict=True)) <= 1
    pieces = ndimage.label(ndimage.binary_erosion(tissue, ball, border_value=1))[0]
    sizes = np.bincount(pieces.ravel()) * (np.arange(pieces.max() + 1) > 0)
    brain = ndimage.binary_dilation((sizes > _LEAST_PIECE * sizes.max())[pieces], ball)
    brain = ndimage.binary_dilation(brain, mask=tissue)
    planes = [axes for axes in ((0, 1), (0, 2), (1, 2)) if thick[list(axes)].all()]
    enclosed = sum(ndimage.binary_fill_holes(brain, axes=axes).astype(int) for axes in planes)
    return np.asarray((2 * enclosed > len(planes)) & has_signal)
