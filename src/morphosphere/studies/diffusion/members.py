"""Write a listing of a cohort's images for ``glm``, and each one's way to the template."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.threads import threaded_map
from morphosphere.io.images import write_image
from morphosphere.io.itk import write_affine
from morphosphere.io.tables import write_records
from morphosphere.studies.diffusion.cohort import Alignment, CohortImage, GuideTemplate, head_turn
from morphosphere.studies.diffusion.fields import Transform, volume_ratios
from morphosphere.studies.warp_files import write_warp

_POSE = ("pose_x", "pose_y", "pose_z")
TRANSFORM_FILES = ("xfm", "warp", "inverse_xfm", "inverse_warp")
# Above the rounding of an affine transform's constant Jacobian.
_LEAST_SPREAD = 1e-3
Row = dict[str, Any]
# Given a member's index and a prefix for names: its file, and the share covered.
WriteValues = Callable[[int, str], tuple[Path, float]]


def write_members(
    listing: Path, members: list[CohortImage], template: GuideTemplate, write: WriteValues
) -> dict[str, Any]:
    """Write ``listing``, and members.tsv and the template beside it. Returns a node's results."""
    alignment, folder = template.alignment, listing.parent
    places = {member.path: index for index, member in enumerate(alignment.members)}

    def rows_of(number: int) -> tuple[Row, Row]:
        member, prefix = members[number], f"scan-{number + 1:04}_"
        listed: Row = dict.fromkeys(("path", *_POSE))
        about: Row = {"name": member.name, "image": member.path.name}
        about |= dict.fromkeys((*TRANSFORM_FILES, "jacobian"))
        about |= {"correlation": template.likeness.get(member.path, 0.0), "coverage": 0.0}
        if (index := places.get(member.path)) is not None:
            transform = alignment.transform(index)
            path, about["coverage"] = write(index, prefix)
            turn = head_turn(transform, template.region)
            listed = {"path": path.name} | dict(zip(_POSE, turn, strict=True))
            about |= {k: p.name for k, p in _write_way(folder, prefix, template, index, transform)}
        about["flagged"] = "yes" if member.path in template.flagged else "no"
        return listed | member.cells, about | {"left_out": alignment.left_out.get(member.path)}

    rows, abouts = zip(*threaded_map(rows_of, range(len(members))), strict=True)
    gone = [f"{m.name} {why}" for m in members if (why := alignment.left_out.get(m.path))]
    write_records(listing, rows)
    return {
        "members": write_records(folder / "members.tsv", abouts),
        "template": write_image(folder / "template.nii.gz", template.image),
        "aligned_by": alignment.method,
        "least_correlation": min(template.likeness.values()),
        "flagged": len(template.flagged),
        "left_out": "; ".join(gone) or None,
    }


def write_transforms(
    folder: Path, prefix: str, alignment: Alignment, index: int
) -> dict[str, Path]:
    """The matrix or the warp that was found for one member."""
    if alignment.warps:
        return write_warp(folder, prefix, alignment.warps[alignment.members[index].path]())
    if alignment.matrices:
        return {"xfm": write_affine(folder / f"{prefix}xfm.txt", alignment.matrices[index])}
    return {}


def _write_way(
    folder: Path, prefix: str, template: GuideTemplate, index: int, transform: Transform
) -> list[tuple[str, Path]]:
    """The transforms that were found here, and the Jacobian of any that is not affine."""
    alignment, region = template.alignment, template.region
    is_written = alignment.is_stored and alignment.warps
    files = {} if is_written else write_transforms(folder, prefix, alignment, index)
    if alignment.matrices and not alignment.warps:
        return list(files.items())
    ratios = volume_ratios(transform, region.places(), region.affine)
    if alignment.warps or np.ptp(ratios) > _LEAST_SPREAD:
        files["jacobian"] = write_image(folder / f"{prefix}jacobian.nii.gz", region.filled(ratios))
    return list(files.items())
