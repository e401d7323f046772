"""Find each diffusion image's way to the template: given, by its header, or by registration."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError, InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.io.image_spaces import STUDY, common_space, header_space, reached_space
from morphosphere.io.images import read_header
from morphosphere.io.parser_lock import PARSING
from morphosphere.registration.cohort import register_those_that_fit
from morphosphere.registration.stacking import shows_anatomy, stacked
from morphosphere.registration.warping.template import sharp_average, warp_to
from morphosphere.registration.warping.warp import Warp
from morphosphere.studies.diffusion.cohort import Alignment, CohortImage, GuideTemplate
from morphosphere.studies.diffusion.fields import IMAGE_KINDS
from morphosphere.studies.diffusion.images import read_scalars
from morphosphere.studies.diffusion.registrations import read_registration

_MOST = 0.75
SMALLEST_HEAD = 32**3
# Mismatch is one minus the mean correlation with the template.
_CLOSE, _POOR = 0.05, 0.25
# Twelve parameters remove some mismatch by fitting noise, and more of it the fewer the voxels.
_CHANCE_GAIN, _CHANCE_VOXELS = 0.1, 250
_DOUBTFUL_SHORTFALL, _TELLING_CORRELATION = 0.15, 0.5
_BY_VOXEL = "matching them voxel for voxel"
_UNREGISTERED = "cannot be registered to the others"
_THINNEST_TO_WARP = 8
# Beyond this, the template would no longer show where the white matter is.
_WIDEST_BLUR = 5.0


def _template_space(members: list[CohortImage], aligned: bool) -> str:
    """What the files call the space that they reach. Refuses files that name different ones."""
    if members[0].transforms:
        reached = {reached_space(m.path, m.transforms): m.transforms[0] for m in members}
        if len(named := {space: path for space, path in reached.items() if space}) > 1:
            raise InputError(f"the transforms lead to different spaces: {some_of(named.values())}.")
        return next(iter(named), "template")
    if not aligned:
        return STUDY
    owners = {m.path: m.cells.get("participant_id") or m.name for m in members}
    return common_space(owners) or header_space(read_header(members[0].path, channels=True))


def diffusion_template(
    alignment: Alignment,
    voxel_size: float | None = None,
    fwhm: float = 5.0,
    keep_faulty: bool = False,
) -> GuideTemplate:
    """Images that fit it badly are left out, and it is made again without them.

    Where images show little anatomy, a low correlation may be the effect that is sought.
    """
    fwhm = min(fwhm, _WIDEST_BLUR)
    image, region, found = alignment.template(voxel_size, fwhm)
    paths, usual = [member.path for member in alignment.members], np.nanmedian(found)
    is_low = ~(found >= usual - _DOUBTFUL_SHORTFALL)
    can_judge = alignment.method != _BY_VOXEL and usual >= _TELLING_CORRELATION
    reasons = {}
    for index in np.flatnonzero(is_low).tolist():
        if np.isnan(found[index]):
            reasons[index] = "does not overlap the others in the template"
        elif can_judge and not keep_faulty:
            scores = f"r = {found[index]:.2f}, where {usual:.2f} is usual"
            reasons[index] = f"fits the template badly ({scores})"
    likeness = dict(zip(paths, np.nan_to_num(found).tolist(), strict=True))
    flagged = {path for path, low in zip(paths, is_low, strict=True) if low}
    if reasons:
        alignment = alignment.without(reasons)
        image, region, again = alignment.template(voxel_size, fwhm)
        kept = (member.path for member in alignment.members)
        likeness |= zip(kept, np.nan_to_num(again).tolist(), strict=True)
    return GuideTemplate(alignment, image, region, likeness, flagged | set(alignment.left_out))


def align_images(
    members: list[CohortImage],
    kind: str = "odf",
    aligned: bool = False,
    *,
    affine_only: bool = False,
    scratch: Path | None = None,
    registration: Path | None = None,
) -> Alignment:
    """``kind`` is odf, tensor, scalar or jacobian. Guides are held as a mask and the values in it.

    Warps that are found here are kept in the folder ``scratch``, or else in memory. None are
    sought if a ``registration`` of ``odf-register`` is given.
    """
    if registration and (aligned or affine_only or members[0].transforms):
        raise InputError("--registration replaces any transforms, --aligned and --affine-only.")
    own, space = IMAGE_KINDS[kind], _template_space(members, aligned)

    def read_guide(member: CohortImage) -> tuple[Volume, Floats]:
        image = read_scalars(member.guide) if member.guide else member.read(kind)
        mask = image.support()
        if not mask.values.any():
            raise InputError(f"{member.guide or member.path} holds nothing but zeros.")
        values = image.within(mask)
        contrast = values[:, 0] if member.guide else own.contrast(values)
        return mask, np.where(contrast == 0, 1e-12, contrast).astype(np.float32)

    guides = threaded_map(read_guide, members)
    if members[0].transforms:
        if aligned:
            raise InputError("images that are aligned already take no transforms.")
        return Alignment(members, guides, None, "supplied transforms", space)
    if aligned and kind == "jacobian":
        raise InputError("images that are aligned already have no Jacobian. Give their transforms.")
    if aligned:
        return Alignment(members, guides, [np.eye(4)] * len(members), "their headers", space)
    if registration:
        placed = read_registration(registration, members, guides)
    else:
        placed = _registered(members, guides)
        is_head = len(guides[0][1]) > SMALLEST_HEAD and shows_anatomy(placed.guide(0))
        is_thin = min(guides[0][0].grid) < _THINNEST_TO_WARP
        if not (affine_only or is_thin or (placed.method == _BY_VOXEL and not is_head)):
            return _warped(placed, scratch)
    if kind == "jacobian" and placed.method == _BY_VOXEL:
        raise InputError("the images match voxel for voxel, so their Jacobians do not differ.")
    return placed


def _warped(placed: Alignment, scratch: Path | None) -> Alignment:
    """Refine the matrices to warps."""
    whole, matrices = placed.grid(None), placed.matrices or []
    average = sharp_average(placed.guide, matrices, whole.grid, whole.affine)

    def kept(index: int) -> Callable[[], Warp] | None:
        try:
            warp = warp_to(average, placed.guide(index), matrices[index])
        except ConvergenceError:
            return None
        if scratch is None:
            return lambda: warp
        np.save(path := scratch / f"warp{index}.npy", warp.steps)
        lattice = warp.lattice

        def stored() -> Warp:
            with PARSING:
                return Warp(matrices[index], lattice, np.load(path))

        return stored

    found = threaded_map(kept, range(len(matrices)))
    warps = {member.path: load for member, load in zip(placed.members, found, strict=True) if load}
    everyone = replace(placed, warps=warps, method="diffeomorphic registration to their average")
    return everyone.without({i: _UNREGISTERED for i, load in enumerate(found) if not load})


def _registered(members: list[CohortImage], guides: list[tuple[Volume, Floats]]) -> Alignment:
    """Images that share one mask stay voxel for voxel, unless registration clearly does better."""

    def guide(index: int) -> Volume:
        return guides[index][0].filled(guides[index][1])

    def by_anatomy() -> Alignment:
        found = register_those_that_fit(guide, [member.name for member in members])
        failed = [index for index, one in enumerate(found) if isinstance(one, ConvergenceError)]
        matrices = [np.eye(4) if isinstance(one, ConvergenceError) else one for one in found]
        everyone = Alignment(members, guides, matrices, "affine registration to their average")
        return everyone.without(dict.fromkeys(failed, _UNREGISTERED))

    if not (matrices := stacked([mask for mask, _ in guides])):
        return by_anatomy()
    by_voxel = Alignment(members, guides, matrices, _BY_VOXEL)
    if np.mean([shows_anatomy(guide(index)) for index in range(len(guides))]) < _MOST:
        return by_voxel
    before, voxels = _mismatch(by_voxel), len(guides[0][1])
    try:
        after = _mismatch(found := by_anatomy())
    except (ConvergenceError, InputError):
        # A small crop may offer nothing to hold on to. Whole heads that disagree have a fault.
        if voxels > SMALLEST_HEAD and before > _CLOSE:
            raise
        return by_voxel
    if found.left_out:
        return found if voxels > SMALLEST_HEAD and before > _CLOSE else by_voxel
    needed = min(_POOR, before * (1 - _CHANCE_GAIN - _CHANCE_VOXELS / voxels))
    return found if after < needed else by_voxel


def _mismatch(alignment: Alignment) -> float:
    two_voxels = 2 * float(alignment.guides[0][0].voxel_size.min())
    return float(1 - np.nan_to_num(alignment.template(None, two_voxels)[2]).mean())
