from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles

Maps = Annotated[Path, ListsFiles(("path",))]


class AlignedCohort(NamedTuple):
    """``flagged`` counts the doubtful shapes that were kept."""

    mean: Path
    structures: Path
    surfaces: Annotated[Path, ListsFiles(("surface", "vtk"))]
    members: Annotated[Path, ListsFiles(("coefficients",))]
    spectra: Path
    displacement: Maps
    dilatation: Maps
    mean_curvature: Maps
    radial_thickness: Maps
    log_jacobian: Maps
    volumes: Maps
    volume: Maps
    asymmetry: Annotated[Path | None, ListsFiles(("path",))]
    sheets: Maps
    faulty: Path
    flagged: int
    left_out: str


def shape_align(
    table: Annotated[
        Path,
        "Table with coefficients from shape-fit in `path`, and `participant_id`. Optional columns: "
        "`session_id`, `structure`, and `side`, whose R rows are mirrored onto the left.",
        ListsFiles(("path",)),
    ],
    *,
    out_dir: Path,
    size: Annotated[Literal["keep", "remove"], "Whether size counts as a difference in shape."],
    keep_faulty: Annotated[
        bool, "Keep scans with a shape whose mirror image fits better, or whose alignment failed."
    ] = False,
) -> AlignedCohort:
    """Bring a group's shapes into correspondence, align them, and compare each with the mean.

    Each measure's table lists one map per scan on the mean surface, ready for glm. For
    volumes.tsv, give glm --columns volume_mm3. Scans that the alignment shows to be wrong are
    left out, and listed in faulty.tsv.
    """
    from morphosphere.studies.shapes.outputs import CohortWriter
    from morphosphere.studies.shapes.screening import align_sound, described, write_faults
    from morphosphere.studies.shapes.tables import read_specimens

    specimens, structures, faults = align_sound(out_dir, read_specimens(table), size, keep_faulty)
    writer = CohortWriter(out_dir, specimens, structures)
    return AlignedCohort(
        **(writer.mean() | writer.maps() | writer.members()),
        sheets=writer.sheets(),
        faulty=write_faults(out_dir / "faulty.tsv", faults),
        left_out=described(faults),
        flagged=sum(bool(flags) for structure in structures for flags in structure.flags),
    )
