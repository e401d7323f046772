from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.diffusion_arguments import Blur, ImageKind
from morphosphere.interfaces.signature import ListsFiles

_DOUBTFUL_SHORTFALL = 0.15
_POSE = ("pose_x", "pose_y", "pose_z")


class AlignedFields(NamedTuple):
    scores: Annotated[Path, ListsFiles(("path",))]
    members: Annotated[Path, ListsFiles(("xfm",))]
    template: Path
    mask: Path
    mean: Path
    deviation: Path
    modes: Path
    aligned_by: str
    voxels: int
    components: int
    variance_kept: float
    least_correlation: float
    flagged: int
    converged: bool


def odf_align(
    table: Annotated[
        Path,
        "Table with an image in `path`, relative to it. Optional: ITK files to the template in "
        "`transform` and `affine`, and an image to register by, such as FA, in `guide`.",
        ListsFiles(("path", "transform", "affine", "guide")),
    ],
    *,
    out_dir: Path,
    kind: ImageKind = "odf",
    fwhm: Blur = 5.0,
    aligned: Annotated[bool, "The images lie in one space already; do not register."] = False,
    components: Annotated[int | None, "Scores per voxel; up to 6 if omitted."] = None,
    voxel_size: Annotated[float | None, "Of the template, in mm; the scans' if omitted."] = None,
) -> AlignedFields:
    """Bring ODFs or tensors to a template, and turn them into tangent scores for glm.

    Without transforms, the images are registered affinely to their own average.
    """
    import numpy as np

    from morphosphere.core.threads import threaded_map
    from morphosphere.interfaces.diffusion_alignment import align
    from morphosphere.interfaces.diffusion_cohort import read_members
    from morphosphere.interfaces.diffusion_fields import KINDS
    from morphosphere.interfaces.diffusion_tangents import cohort_tangents, component_count
    from morphosphere.io.images import read_header, write_image
    from morphosphere.io.itk import write_affine
    from morphosphere.io.tables import write_table
    from morphosphere.io.tangent_modes import write_modes

    members, own = read_members(table), KINDS[kind]
    manifold = own.manifold(read_header(members[0].path, channels=True).channels)
    people = {member.cells.get("participant_id") or member.name for member in members}
    count = component_count(manifold, components, len(people))
    alignment = align(members, own, aligned)
    template, region, likeness = alignment.template(voxel_size, fwhm)
    field, turns = cohort_tangents(alignment, own, manifold, region, fwhm, count, out_dir)
    poses = [dict(zip(_POSE, turn, strict=True)) for turn in turns]
    stems = [f"scan-{number:04}" for number in range(1, len(members) + 1)]

    def write_scores(index: int) -> list[object]:
        scores = field.scores[index] + field.mean if kind == "scalar" else field.scores[index]
        image = region.filled(scores, outside=np.nan)
        name = write_image(out_dir / f"{stems[index]}_scores.nii.gz", image).name
        return [name, *(poses[index] | members[index].cells).values()]

    matrices = zip(stems, alignment.matrices or [], strict=False)
    found = [write_affine(out_dir / f"{stem}_xfm.txt", matrix).name for stem, matrix in matrices]
    flagged = likeness < np.median(likeness) - _DOUBTFUL_SHORTFALL
    about: dict[str, Sequence[object]] = {
        "name": [member.name for member in members],
        "image": [member.path.name for member in members],
        "xfm": found or ["n/a"] * len(members),
        "correlation": likeness.tolist(),
        "coverage": [float(np.isfinite(row[:, 0]).mean()) for row in field.scores],
        "flagged": ["yes" if flag else "no" for flag in flagged],
    }
    rows = threaded_map(write_scores, range(len(members)))
    images = {
        "template": template,
        "mask": region,
        "mean": region.filled(own.to_values(field.mean)),
        "deviation": region.filled(field.deviation),
    }
    return AlignedFields(
        scores=write_table(out_dir / "scores.tsv", ["path", *poses[0] | members[0].cells], rows),
        members=write_table(
            out_dir / "members.tsv", list(about), zip(*about.values(), strict=True)
        ),
        **{name: write_image(out_dir / f"{name}.nii.gz", image) for name, image in images.items()},
        modes=write_modes(out_dir / "modes.npz", kind, region, field.mean, field.modes),
        aligned_by=alignment.method,
        voxels=len(field.mean),
        components=count,
        variance_kept=float(np.median(field.kept)),
        least_correlation=likeness.min(),
        flagged=int(flagged.sum()),
        converged=bool(field.converged.all()),
    )
