from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import glm, norms
from morphosphere.interfaces.engine.signature import MODEL_FOLDER


class ScoredStudy(NamedTuple):
    """``share_outside`` is that of the reference's held-out values outside the usual 95%."""

    z: norms.Scores
    people: Path
    findings: Path
    charts: Path
    calibration: Path
    model: Annotated[Path, MODEL_FOLDER]
    reference_people: int
    covers: str
    share_outside: float
    threshold: float
    scored: int
    with_findings: int
    values_beyond_range: int
    left_out: str
    centiles: norms.OptionalScores = None
    harmonised: norms.OptionalScores = None


def cross_validate_norms(
    table: norms.Table,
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
    labels: norms.Labels = None,
    lookup: norms.Lookup = None,
    mesh_right: norms.MeshRight = None,
    mask_right: norms.MaskRight = None,
    labels_right: norms.LabelsRight = None,
) -> ScoredStudy:
    """Fit a norm to a study's reference group and score everyone, that group by cross-validation.

    Maps get no centiles of their own, which follow from z.
    """
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import TableOptions
    from morphosphere.studies.norms.fitting import NormFit
    from morphosphere.studies.norms.reference import NormQuestion
    from morphosphere.studies.norms.scores import ScoreWriter
    from morphosphere.studies.norms.stored import save_norm

    files = SpaceFiles(columns, mesh, mask, labels, lookup, mesh_right, mask_right, labels_right)
    question = NormQuestion(
        formula, site, reference_group or [], age, curve, spread, distribution, ignore_columns or []
    )
    fit = NormFit(table, TableOptions(files, id_column, covariates, phenotypes), question)
    measured, group = fit.measured, fit.group
    coded, refused = group.coding.code(measured.scans)
    products = ["z", "harmonised", *([] if measured.space.measure else ["centiles"])]
    writer = ScoreWriter(out_dir, measured, fit.stored, products, charts=True)
    writer.score(fit.batches(coded))
    return ScoredStudy(
        **writer.write(refused, group.members),
        charts=writer.write_charts(),
        calibration=fit.write_calibration(out_dir / "calibration.tsv"),
        model=save_norm(out_dir, fit.stored),
        reference_people=fit.stored.people,
        covers=fit.stored.description,
        share_outside=fit.share_outside,
    )
