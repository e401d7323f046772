from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.diffusion import Blur, ImageKind
from morphosphere.interfaces.engine.signature import ListsFiles

_POSE = ("pose_x", "pose_y", "pose_z")
_ABOUT = ("name", "image", "xfm", "correlation", "coverage", "flagged", "left_out")


class AlignedFields(NamedTuple):
    """``variance_kept`` is the scores' share of the variance, in the median voxel."""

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
    left_out: str | None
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
    keep_faulty: Annotated[bool, "Keep images that fit the template badly."] = False,
) -> AlignedFields:
    """Bring ODFs or tensors to a template, and turn them into tangent scores for glm.

    Without transforms, the images are registered affinely to their own average. Those whose
    alignment fails get no scores, and are listed.
    """
    import numpy as np

    from morphosphere.core.threads import threaded_map
    from morphosphere.io import write_affine, write_table
    from morphosphere.io.images import read_header, write_image
    from morphosphere.io.tangent_modes import write_modes
    from morphosphere.studies import read_cohort_images
    from morphosphere.studies.diffusion.alignment import (
        align_images,
        diffusion_template,
        template_space,
    )
    from morphosphere.studies.diffusion.fields import IMAGE_KINDS
    from morphosphere.studies.diffusion.tangents import cohort_tangents, component_count

    members, own = read_cohort_images(table), IMAGE_KINDS[kind]
    manifold = own.manifold(read_header(members[0].path, channels=True).channels)
    space = template_space(members, aligned)
    template = diffusion_template(
        align_images(members, kind, aligned), voxel_size, fwhm, keep_faulty
    )
    alignment, region = template.alignment, template.region
    people = {member.cells.get("participant_id") or member.name for member in alignment.members}
    count = component_count(manifold, components, len(people))
    field, turns = cohort_tangents(alignment, own, manifold, region, fwhm, count, out_dir)
    places = {member.path: index for index, member in enumerate(alignment.members)}

    def write_member(number: int) -> tuple[list[object], list[object]]:
        """Its rows in the tables of scores and of members."""
        member, stem = members[number], f"scan-{number + 1:04}"
        name, matrix, coverage, turn = None, None, 0.0, list[float | None]([None] * 3)
        if (index := places.get(member.path)) is not None:
            scores = field.scores[index] + field.mean if kind == "scalar" else field.scores[index]
            image = region.filled(scores, outside=np.nan)
            name = write_image(out_dir / f"{stem}_scores.nii.gz", image, {"Space": space}).name
            if alignment.matrices:
                matrix = write_affine(out_dir / f"{stem}_xfm.txt", alignment.matrices[index]).name
            coverage, turn = float(np.isfinite(scores[:, 0]).mean()), [*turns[index]]
        cells = dict(zip(_POSE, turn, strict=True)) | member.cells
        fit = [template.likeness.get(member.path, 0.0), coverage]
        verdict = ["yes" if member.path in template.flagged else "no"]
        why = alignment.left_out.get(member.path)
        return [name, *cells.values()], [member.name, member.path.name, matrix, *fit, *verdict, why]

    rows, about = zip(*threaded_map(write_member, range(len(members))), strict=True)
    header = ["path", *dict.fromkeys([*_POSE, *members[0].cells])]
    gone = [f"{m.name} {why}" for m in members if (why := alignment.left_out.get(m.path))]
    images = {
        "template": template.image,
        "mask": region,
        "mean": region.filled(own.to_values(field.mean)),
        "deviation": region.filled(field.deviation),
    }
    return AlignedFields(
        scores=write_table(out_dir / "scores.tsv", header, rows),
        members=write_table(out_dir / "members.tsv", _ABOUT, about),
        **{name: write_image(out_dir / f"{name}.nii.gz", image) for name, image in images.items()},
        modes=write_modes(out_dir / "modes.npz", kind, region, field.mean, field.modes),
        aligned_by=alignment.method,
        voxels=len(field.mean),
        components=count,
        variance_kept=float(np.median(field.kept)),
        least_correlation=min(template.likeness.values()),
        flagged=len(template.flagged),
        left_out="; ".join(gone) or None,
        converged=bool(field.converged.all()),
    )
