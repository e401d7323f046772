"""Find the brain in a diffusion scan."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.volume import Volume

_DARKEST_TISSUE = 0.3
_THINNEST_MM = 4.0
_FAR_MM = 1e4
_LEAST_PIECE, _LEAST_KEPT = 0.1, 0.7
_LEAST_DEPTH = 8


def brain_mask(unweighted: Volume | NibabelImage, weighted: Floats) -> Booleans:
    """From the means of the unweighted and of the weighted volumes.

    Tissue is bright in the weighted mean, and fluid, which is dark there, lies inside it. An image
    with no dark background, such as a crop or a phantom, is kept whole.
    """
    unweighted = as_volume(unweighted)
    b0, has_signal = unweighted.values, (unweighted.values > 0) & (weighted > 0)
    thick = np.array(b0.shape) >= _LEAST_DEPTH
    if not has_signal.any() or thick.sum() < 2:
        return np.asarray(has_signal)
    cross = ndimage.generate_binary_structure(3, 1)[
        tuple(slice(None) if t else slice(1, 2) for t in thick)
    ]
    smooth = ndimage.median_filter(np.maximum(weighted, 0), footprint=cross)
    # The root keeps a coil's bright rim from being taken for the whole foreground.
    tissue = np.sqrt(smooth) > threshold_otsu(np.sqrt(smooth).ravel())
    dark = has_signal & ~tissue
    if not (tissue.any() and dark.any()):
        return np.asarray(has_signal)
    if np.median(b0[dark]) > _DARKEST_TISSUE * np.median(b0[tissue]):
        return np.asarray(has_signal)
    brain = _without_strands(tissue, np.where(thick, unweighted.voxel_size, _FAR_MM))
    planes = [axes for axes in ((0, 1), (0, 2), (1, 2)) if thick[list(axes)].all()]
    enclosed = sum(ndimage.binary_fill_holes(brain, axes=axes).astype(int) for axes in planes)
    return np.asarray((2 * enclosed > len(planes)) & has_signal)


def _without_strands(tissue: Booleans, spacing: Floats) -> Booleans:
    """Cut off scalp and eyes. If that costs much, the tissue is no head, and is all kept."""
    depth = ndimage.distance_transform_edt(tissue, spacing)
    reach = min(_THINNEST_MM, depth[depth < _FAR_MM].max() / 4)
    pieces = ndimage.label(depth > reach)[0]
    sizes = np.bincount(pieces.ravel()) * (np.arange(pieces.max() + 1) > 0)
    core = (sizes > _LEAST_PIECE * sizes.max())[pieces]
    brain = tissue & (ndimage.distance_transform_edt(~core, spacing) <= reach + 1.5 * spacing.min())
    return np.asarray(brain if brain.sum() >= _LEAST_KEPT * tissue.sum() else tissue)
