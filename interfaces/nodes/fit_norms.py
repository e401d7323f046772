from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import glm, norms
from morphosphere.interfaces.engine.signature import MODEL_FOLDER


class FittedNorm(NamedTuple):
    """``share_outside`` is that of held-out values outside the usual 95%. It names nobody."""

    model: Annotated[Path, MODEL_FOLDER]
    calibration: Path
    curves: Path | None
    people: int
    sites: int
    places: int
    covers: str
    share_outside: float
    threshold: float
    left_out: str
    without_norm: str | None


def fit_norms(
    table: norms.PrivateTable,
    *,
    out_dir: Path,
    formula: norms.Formula,
    columns: norms.Columns = None,
    site: norms.Site = None,
    reference_group: norms.Group = None,
    age: norms.Age = None,
    curve: norms.Curve = "smooth",
    spread: norms.Spread = "smooth",
    distribution: norms.Distribution = "skewed",
    ignore_columns: glm.IgnoredColumns = None,
    id_column: norms.IdColumn = None,
    covariates: glm.CovariateFile = None,
    phenotypes: glm.Phenotypes = None,
    mesh: norms.Mesh = None,
    mask: norms.Mask = None,
    mesh_right: norms.MeshRight = None,
    mask_right: norms.MaskRight = None,
) -> FittedNorm:
    """Fit what is usual at each column, vertex or voxel, for a person's age and site.

    The folder holds no person's data, and can be shared. apply-norms scores people by it, and
    harmonises their values.
    """
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import TableOptions
    from morphosphere.studies.norms.charts import write_curves
    from morphosphere.studies.norms.fitting import NormFit, counted_reasons
    from morphosphere.studies.norms.reference import NormQuestion
    from morphosphere.studies.norms.stored import save_norm

    files = SpaceFiles(columns, mesh, mask, mesh_right=mesh_right, mask_right=mask_right)
    question = NormQuestion(
        formula, site, reference_group or [], age, curve, spread, distribution, ignore_columns or []
    )
    fit = NormFit(table, TableOptions(files, id_column, covariates, phenotypes), question)
    return FittedNorm(
        model=save_norm(out_dir, stored := fit.stored),
        calibration=fit.write_calibration(out_dir / "calibration.tsv"),
        curves=write_curves(out_dir / "curves.tsv", stored),
        people=stored.people,
        sites=len(stored.coding.sites),
        places=int(stored.places.used.sum()),
        covers=stored.description,
        share_outside=fit.share_outside,
        threshold=stored.threshold,
        left_out=counted_reasons(fit.measured, fit.group.unused),
        without_norm=stored.places.unused,
    )
