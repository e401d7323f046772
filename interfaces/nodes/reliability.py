from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments import glm, norms


class Reliability(NamedTuple):
    """``sem`` is the standard error of measurement, and ``sdc`` the smallest detectable change.

    ``high_sdc`` is its 99th percentile over the places.
    """

    finding: str
    reliability: Path
    form: str
    people: int
    visits: int
    median_icc: float
    high_sdc: float
    icc: Path | None = None
    icc_low: Path | None = None
    icc_high: Path | None = None
    sem: Path | None = None
    sdc: Path | None = None
    icc_right: Path | None = None
    icc_low_right: Path | None = None
    icc_high_right: Path | None = None
    sem_right: Path | None = None
    sdc_right: Path | None = None


def reliability(
    table: norms.Table,
    *,
    out_dir: Path,
    columns: norms.Columns = None,
    form: Annotated[
        Literal["agreement", "consistency", "one-way"] | None,
        "ICC(2,1), ICC(3,1) or ICC(1,1). Default: agreement, or one-way if visits have no order.",
    ] = None,
    time: Annotated[str | None, "Column that orders the visits, if no session does."] = None,
    id_column: norms.IdColumn = None,
    covariates: glm.CovariateFile = None,
    phenotypes: glm.Phenotypes = None,
    mesh: norms.Mesh = None,
    mask: norms.Mask = None,
    labels: norms.Labels = None,
    lookup: norms.Lookup = None,
    mesh_right: norms.MeshRight = None,
    mask_right: norms.MaskRight = None,
    labels_right: norms.LabelsRight = None,
) -> Reliability:
    """Give each column, vertex or voxel its ICC with limits, and its smallest detectable change.

    It uses the people who have several rows in the table.
    """
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import Measurements, TableOptions
    from morphosphere.studies.reliability import measure_reliability

    files = SpaceFiles(columns, mesh, mask, labels, lookup, mesh_right, mask_right, labels_right)
    options = TableOptions(files, id_column, covariates, phenotypes)
    measured = Measurements(table, options, [time] if time else [], time=time)
    return Reliability(**measure_reliability(out_dir, measured, form))
