"""Which voxels of a template are tested, and whether a user's image lies in its space."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.image_spaces import STUDY, header_space, is_standard, named_space
from morphosphere.io.images import read_header, read_image
from morphosphere.studies.diffusion.alignment import SMALLEST_HEAD
from morphosphere.studies.diffusion.cohort import GuideTemplate

# An ODF's share of degree 2 for each unit of FA, where diffusion is Gaussian and FA is low.
_SHARE_PER_FA = 0.775
# A mean FA reaches the first somewhere. Tensors that are not positive definite reach the second.
_PEAK_FA = (0.3, 1.23)
_LEAST_INSIDE, _LEAST_PIECE = 0.5, 0.01


def tested_voxels(
    template: GuideTemplate, kind: str, mask: Path | None, min_fa: float
) -> tuple[Volume, str]:
    """Those of the user's mask, or else of the white matter; and the same in words."""
    region = template.region
    if not 0 <= min_fa < 1:
        raise InputError(f"the least FA must be from 0 to below 1, not {min_fa}.")
    if mask:
        return region.filled(_covered(mask, region, template.space)).support(), "the given mask"
    values = template.image.within(region)
    is_share = kind == "odf" and not template.alignment.members[0].guide
    is_fa = is_share or (values.min() >= 0 and _PEAK_FA[0] <= values.max() <= _PEAK_FA[1])
    if not min_fa or kind == "jacobian" or not is_fa:
        return region, "all that half of the scans cover"
    white = _without_rim(
        template.image.values >= min_fa * (_SHARE_PER_FA if is_share else 1), region
    )
    if not white.any():
        raise InputError(f"no voxel of the template has an FA of {min_fa:g}. Lower --min-fa.")
    measure = "anisotropy is that of an FA of" if is_share else "FA is"
    words = f"the white matter, where the template's {measure} {min_fa:g} or more"
    return region.with_values(white), words


def _without_rim(white: Booleans, region: Volume) -> Booleans:
    """Noise gives a brain's outermost voxels a high FA. A slab or a small block is kept whole."""
    inner = ndimage.binary_erosion(region.values)
    if inner.sum() < max(SMALLEST_HEAD / 2, region.values.sum() / 2):
        return white
    pieces = ndimage.label(white & inner)[0]
    sizes = np.bincount(pieces.ravel())[1:]
    return np.isin(pieces, 1 + np.flatnonzero(sizes >= _LEAST_PIECE * sizes.max(initial=0)))


def require_in_template(
    path: Path, marked: Volume, region: Volume, space: str, remedy: str
) -> None:
    """Refuse a mask or atlas that says it is in another space, or that misses the template."""
    header = read_header(path)
    named = named_space(path) or header.notes.get("Space")
    if space == STUDY and not named and header_space(header) in ("MNI152", "Talairach"):
        named = header_space(header)
    if named not in (None, space) and (space == STUDY or is_standard(space)):
        raise InputError(
            f"{path} lies in {named}, by its name or header, but the scans are compared in "
            f"{'their own average' if space == STUDY else space}. {remedy}"
        )
    if not marked.values.any():
        raise InputError(f"{path} marks no voxel.")
    places = marked.places()
    # A mask may also be wider than the scans, and then holds most of the template instead.
    share = max(region.covers(places).mean(), marked.covers(region.places()).mean())
    if share < _LEAST_INSIDE:
        raise InputError(f"only {share:.0%} of {path} lies within the template. {remedy}")


def _covered(path: Path, region: Volume, space: str) -> Booleans:
    """Which voxels of the template have their centres in a mask on any grid."""
    image = read_image(path)
    marked = image.with_values(np.nan_to_num(image.values) > 0)
    require_in_template(path, marked, region, space, "Draw it on the published template.")
    if not (covered := marked.covers(region.places())).any():
        raise InputError(f"{path} holds the centre of no voxel of the template. Widen it.")
    return covered
