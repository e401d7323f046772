from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments import diffusion_group as group
from morphosphere.interfaces.engine.signature import ListsFiles


class RegisteredCohort(NamedTuple):
    """``transforms`` lists each image's way to the cohort's average."""

    transforms: Annotated[Path, ListsFiles(("xfm", "warp", "inverse_xfm", "inverse_warp"))]
    aligned_by: str


def odf_register(
    table: Annotated[
        Path,
        "Table with an image in `path`, relative to it, and perhaps one to register by in `guide`.",
        ListsFiles(("path", "guide")),
    ],
    *,
    out_dir: Path,
    kind: Annotated[Literal["odf", "tensor", "scalar"], "What the images hold."] = "scalar",
    affine_only: group.AffineOnly = False,
) -> RegisteredCohort:
    """Register a cohort's FA maps to their average, once for all uses of odf-align."""
    from tempfile import TemporaryDirectory

    from morphosphere.studies import align_images, read_cohort_images
    from morphosphere.studies.diffusion.registrations import write_registration

    members = read_cohort_images(table)
    if members[0].transforms:
        raise InputError(f"{table} lists transforms, so its images need no registration.")
    with TemporaryDirectory(dir=out_dir) as scratch:
        found = align_images(members, kind, affine_only=affine_only, scratch=Path(scratch))
        listing = write_registration(out_dir / "transforms.tsv", members, found)
    return RegisteredCohort(listing, found.method)
