from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments import diffusion_group as group
from morphosphere.interfaces.arguments.diffusion import Blur
from morphosphere.interfaces.engine.signature import ListsFiles


class AlignedFields(NamedTuple):
    """``variance_kept`` is the scores' share of the variance, in the median voxel."""

    scores: Annotated[Path, ListsFiles(("path",))]
    members: group.Members
    template: Path
    mask: Path
    mean: Path
    deviation: Path
    modes: Path
    aligned_by: str
    tested_in: str
    voxels: int
    components: int
    variance_kept: float
    least_correlation: float
    flagged: int
    left_out: str | None
    converged: bool


def odf_align(
    table: group.Images,
    *,
    out_dir: Path,
    kind: Annotated[
        Literal["odf", "tensor", "scalar", "jacobian"],
        "What the images hold; jacobian compares the transforms of scalar images.",
    ] = "odf",
    fwhm: Blur = 5.0,
    aligned: group.Aligned = False,
    affine_only: group.AffineOnly = False,
    registration: group.Registration = None,
    mask: Annotated[Path | None, "Voxels to test, in the template's space, on any grid."] = None,
    min_fa: Annotated[float, "With no mask, test where the template has this FA; 0 is all."] = 0.2,
    components: Annotated[int | None, "Scores per voxel; up to 6 if omitted."] = None,
    voxel_size: Annotated[float | None, "Of the template, in mm; the scans' if omitted."] = None,
    keep_faulty: group.KeepFaulty = False,
) -> AlignedFields:
    """Bring ODFs or tensors to a template, and turn them into tangent scores for glm.

    Without transforms, the images are registered diffeomorphically to their own average. Those
    whose alignment fails get no scores, and are listed.
    """
    from tempfile import TemporaryDirectory

    from morphosphere.studies import align_images, diffusion_template, read_cohort_images
    from morphosphere.studies.diffusion.masks import tested_voxels
    from morphosphere.studies.diffusion.scores import write_scores

    members = read_cohort_images(table)
    with TemporaryDirectory(dir=out_dir) as scratch:
        found = align_images(
            members,
            kind,
            aligned,
            affine_only=affine_only,
            scratch=Path(scratch),
            registration=registration,
        )
        template = diffusion_template(found, voxel_size, fwhm, keep_faulty)
        tested, words = tested_voxels(template, kind, mask, min_fa)
        results = write_scores(out_dir, members, template, kind, tested, fwhm, components)
    return AlignedFields(**results, tested_in=words)
