from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.signature import ListsFiles

Maps = Annotated[Path, ListsFiles(("path",))]


class AlignedCohort(NamedTuple):
    mean: Path
    structures: Path
    surfaces: Annotated[Path, ListsFiles(("surface", "vtk"))]
    members: Annotated[Path, ListsFiles(("coefficients",))]
    spectra: Path
    displacement: Maps
    dilatation: Maps
    mean_curvature: Maps
    volume: Maps
    asymmetry: Annotated[Path | None, ListsFiles(("path",))]
    sheets: Maps
    flagged: int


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
) -> AlignedCohort:
    """Bring a group's shapes into correspondence, align them, and compare each with the mean.

    Each measure's table lists one map per scan on the mean surface, ready for glm.
    """
    from morphosphere.interfaces.shape_outputs import CohortWriter
    from morphosphere.interfaces.shape_tables import read_specimens
    from morphosphere.surface.shapes.cohort import align_shapes

    specimens = read_specimens(table)
    cohorts = {
        name: align_shapes([specimen.shapes[name] for specimen in specimens], size=size)
        for name in sorted(specimens[0].shapes)
    }
    writer = CohortWriter(out_dir, specimens, cohorts)
    return AlignedCohort(
        **(writer.mean() | writer.maps() | writer.members()),
        sheets=writer.sheets(),
        flagged=sum(bool(m.flags) for cohort in cohorts.values() for m in cohort.members),
    )
