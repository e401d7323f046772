"""Give a template the sharpness that a warped image has in each neighbourhood.

Where a scan is larger, more voxels span each tract, so the warped scan is sharper. A warp that had
to make up for this would change the tracts' widths, and with them the mean FA over a wide area.
"""

from collections.abc import Callable

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.registration.warping.lattice import blurred, blurred_where_known

# Gaussian sigmas, in voxels: what they remove is detail, and what they keep is shading.
_DETAIL, _SHADING = 0.7, 2.5
_STRENGTH = 3


def as_sharp_as(template: Floats, window: float) -> Callable[[Floats], Floats]:
    """A function from an image on the template's grid to the template. NaN is unknown.

    The image is regressed on the template and its detail, in a Gaussian ``window`` of voxels. The
    template then gains or loses detail by the ratio of the two slopes, so contrast plays no part.
    """
    whole, detail = (template - blurred_where_known(template, s) for s in (_SHADING, _DETAIL))
    # Sampling loses only the finest part of the detail.
    detail = _STRENGTH * (detail - blurred_where_known(detail, _DETAIL))
    squares = np.array([whole * whole, whole * detail, detail * detail])

    def sharpened(image: Floats) -> Floats:
        own = image - blurred_where_known(image, _SHADING)
        products = np.array([*squares, whole * own, detail * own])
        products[:, np.isnan(products[-1])] = 0
        ww, wd, dd, wo, do = blurred(products, window)
        ratio = (ww * do - wd * wo) / np.maximum(dd * wo - wd * do, 1e-12)
        return np.asarray(template + ratio.clip(-1, 1) * detail)

    return sharpened
