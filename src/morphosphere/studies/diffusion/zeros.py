"""Keep the zeros that a scalar map measured, such as no fibres at all, from counting as missing.

Resampling takes 0 for outside a scan, so those zeros are raised by a negligible amount.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from morphosphere.core.volume import Volume
from morphosphere.io.images import read_image
from morphosphere.stats.background import zeros_are_background
from morphosphere.studies.diffusion.images import read_scalars

_JUDGED = 15
_NEGLIGIBLE = 1e-12


def have_measured_zeros(paths: list[Path]) -> bool:
    """Judged from a few of a cohort's images. Each votes alone, as they share no grid yet."""
    some = paths[:: -(-len(paths) // _JUDGED)]
    votes = [zeros_are_background([read_image(path).values[..., None]]) for path in some]
    return votes.count(False) >= votes.count(True)


def usual_size(path: Path) -> float:
    """The median size of the values that are not zero, or NaN if there are none."""
    values = read_scalars(path).values
    return float(np.median(np.abs(values[values != 0]))) if values.any() else np.nan


def read_with_zeros(path: Path, guide: Path | None) -> Volume:
    """As ``read_scalars``. Zeros count within the guide, or else where other values enclose them.

    In an image that marks its outside with NaN, all of them count.
    """
    image = read_image(path)
    zeros, unknown = image.values == 0, ~np.isfinite(image.values)
    if guide:
        places = image.points_at(np.argwhere(zeros))
        zeros[zeros] = read_scalars(guide).support().covers(places)
    elif zeros.sum() > unknown.sum():
        zeros &= ndimage.binary_fill_holes(~zeros & ~unknown)
    values = np.where(unknown, 0, image.values).astype(np.float32)
    values[zeros] = _NEGLIGIBLE * (np.abs(values).max() or 1)
    return Volume(values[..., None], image.affine)
