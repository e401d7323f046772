from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class BronzeStandard(NamedTuple):
    """``failed`` and ``unchecked`` count registrations."""

    transforms: Annotated[Path, ListsFiles(("path",))]
    accuracy: Path
    registrations: Path
    loops: Path
    summary: str
    failed: int
    unchecked: int
    converged: bool


def bronze_standard(
    table: Annotated[
        Path,
        "A row for each rigid registration: the names of the `fixed` and `moving` images, and an "
        "ITK transform in `path`. Optional: `method`, and `centre_x`, `centre_y` and `centre_z`, "
        "the RAS point of the fixed image at which shifts are measured.",
        ListsFiles(("path",)),
    ],
    *,
    out_dir: Path,
) -> BronzeStandard:
    """Find the consensus of many rigid registrations, the failures, and each method's accuracy.

    transforms.tsv lists the ITK transform that resamples each image onto the first by name.
    """
    from morphosphere.registration import bronze_standard
    from morphosphere.studies.points import consensus_tables as tables

    given = tables.read_registrations(table)
    found = bronze_standard(
        given.pairs, given.matrices, centres=given.centres, methods=given.methods
    )
    return BronzeStandard(
        transforms=tables.write_transforms(out_dir, given.images, found.transforms),
        accuracy=tables.write_accuracy(out_dir / "accuracy.tsv", found),
        registrations=tables.write_errors(
            out_dir / "errors.tsv", given.images, given.pairs, given.methods, found
        ),
        loops=tables.write_loops(out_dir / "loops.tsv", found),
        summary=tables.summary(found),
        failed=int((~found.inlier).sum()),
        unchecked=int((found.inlier & ~found.checked).sum()),
        converged=found.converged,
    )
