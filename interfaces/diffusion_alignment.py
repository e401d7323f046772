"""Find each diffusion image's way to the template: given, by its header, or by registration."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.interfaces.diffusion_cohort import Alignment, Member
from morphosphere.interfaces.diffusion_fields import Kind
from morphosphere.interfaces.odf_images import read_scalars
from morphosphere.registration.cohort import register_cohort
from morphosphere.registration.stacking import shows_anatomy, stacked

_MOST = 0.75
_SMALLEST_HEAD = 32**3
# Mismatch is one minus the mean correlation with the template.
_CLOSE, _POOR = 0.05, 0.25
# Twelve parameters remove some mismatch by fitting noise, and more of it the fewer the voxels.
_CHANCE_GAIN, _CHANCE_VOXELS = 0.1, 250


def align(members: list[Member], kind: Kind, aligned: bool) -> Alignment:
    """Guides are held as a mask and the values in it."""

    def read_guide(member: Member) -> tuple[Volume, Floats]:
        image = read_scalars(member.guide) if member.guide else kind.read_to_compare(member.path)
        mask = image.support()
        if not mask.values.any():
            raise InputError(f"{member.guide or member.path} holds nothing but zeros.")
        values = image.within(mask)
        contrast = values[:, 0] if member.guide else kind.contrast(values)
        return mask, np.where(contrast == 0, 1e-12, contrast).astype(np.float32)

    guides = threaded_map(read_guide, members)
    if members[0].transforms:
        if aligned:
            raise InputError("images that are aligned already take no transforms.")
        return Alignment(members, guides, None, "supplied transforms")
    if aligned:
        return Alignment(members, guides, [np.eye(4)] * len(members), "their headers")
    return _registered(members, guides)


def _registered(members: list[Member], guides: list[tuple[Volume, Floats]]) -> Alignment:
    """Images that share one mask stay voxel for voxel, unless registration clearly does better."""

    def guide(index: int) -> Volume:
        return guides[index][0].filled(guides[index][1])

    def by_anatomy() -> Alignment:
        matrices = register_cohort(guide, [member.name for member in members])
        return Alignment(members, guides, matrices, "affine registration to their average")

    if not (matrices := stacked([mask for mask, _ in guides])):
        return by_anatomy()
    by_voxel = Alignment(members, guides, matrices, "matching them voxel for voxel")
    if np.mean([shows_anatomy(guide(index)) for index in range(len(guides))]) < _MOST:
        return by_voxel
    before, voxels = _mismatch(by_voxel), len(guides[0][1])
    try:
        after = _mismatch(found := by_anatomy())
    except (ConvergenceError, InputError):
        # A small crop may offer nothing to hold on to. Whole heads that disagree have a fault.
        if voxels > _SMALLEST_HEAD and before > _CLOSE:
            raise
        return by_voxel
    needed = min(_POOR, before * (1 - _CHANCE_GAIN - _CHANCE_VOXELS / voxels))
    return found if after < needed else by_voxel


def _mismatch(alignment: Alignment) -> float:
    two_voxels = 2 * float(alignment.guides[0][0].voxel_size.min())
    return float(1 - alignment.template(None, two_voxels)[2].mean())
