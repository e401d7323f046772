from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments import diffusion_group as group
from morphosphere.interfaces.engine.signature import ListsFiles


class RegionalMeans(NamedTuple):
    """``scans`` lists a table for each image, and ``means`` has a row for each."""

    scans: Annotated[Path, ListsFiles(("path",))]
    means: Path
    members: group.Members
    template: Path
    labels: Path
    picture: Path
    regions: int
    aligned_by: str
    least_correlation: float
    flagged: int
    left_out: str | None


def odf_regions(
    table: group.Images,
    atlas: Annotated[Path, "Label map of tracts or other regions, on any grid."],
    *,
    out_dir: Path,
    lookup: Annotated[Path | None, "Names of the atlas's labels: a dseg.tsv or a LUT."] = None,
    atlas_image: Annotated[
        Path | None, "FA image in the atlas's space, if that is not the template's."
    ] = None,
    kind: Annotated[
        Literal["scalar", "jacobian"], "Average the images, or their transforms' log Jacobian."
    ] = "scalar",
    aligned: group.Aligned = False,
    affine_only: group.AffineOnly = False,
    registration: group.Registration = None,
    keep_faulty: group.KeepFaulty = False,
) -> RegionalMeans:
    """Tabulate each scan's mean of FA or another map in each region of a volume atlas.

    The scans reach the template as in odf-align. Nothing is smoothed.
    """
    from tempfile import TemporaryDirectory

    from morphosphere.studies import align_images, diffusion_template, read_cohort_images
    from morphosphere.studies.diffusion.regions import place_atlas, write_regional_means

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
        template = diffusion_template(found, keep_faulty=keep_faulty)
        placed = place_atlas(atlas, lookup, atlas_image, template)
        return RegionalMeans(**write_regional_means(out_dir, members, template, placed, kind))
