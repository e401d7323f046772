from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import glm, norms

_LEAST_JUDGED = 10


class NormScores(NamedTuple):
    """A finding is a place whose z lies beyond ``threshold``, which is corrected over them all."""

    z: norms.Scores
    centiles: norms.Scores
    people: Path
    findings: Path
    threshold: float
    scored: int
    with_findings: int
    values_beyond_range: int
    left_out: str
    absent: str | None
    warning: str | None
    harmonised: norms.OptionalScores = None


def apply_norms(
    table: norms.Table,
    *,
    out_dir: Path,
    model: norms.Model,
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
) -> NormScores:
    """Give each scan its z and centile at every place of a norm, and its values without its site.

    A scan whose age or site the norm does not cover gets n/a, and people.tsv says why. So does
    a value at a place that had none at such an age; values_beyond_range counts these.
    """
    from morphosphere.core.errors import InputError
    from morphosphere.io.files import PARTIAL
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import Measurements, TableOptions
    from morphosphere.studies.norms.fitting import NormBatch
    from morphosphere.studies.norms.scores import ScoreWriter
    from morphosphere.studies.norms.stored import load_norm

    stored = load_norm(model)
    # A subcommand works in a hidden folder within its --out-dir.
    staged_in = out_dir.parent if out_dir.name.startswith(PARTIAL) else out_dir
    if staged_in.samefile(model if model.is_dir() else model.parent):
        raise InputError(
            "a norm's folder is made to be shared, and must hold nobody's scores. Use another "
            "--out-dir."
        )
    files = SpaceFiles(None, mesh, mask, labels, lookup, mesh_right, mask_right, labels_right)
    options = TableOptions(stored.places.files_for(table, files), id_column, covariates, phenotypes)
    measured = Measurements(table, options, stored.coding.variables)
    coded, refused = stored.coding.code(measured.scans)
    writer = ScoreWriter(out_dir, measured, stored, ["z", "centiles", "harmonised"])
    writer.score([NormBatch(coded, stored.norm)])
    found, warning = writer.write(refused), None
    if found["scored"] >= _LEAST_JUDGED and 2 * found["with_findings"] > found["scored"]:
        warning = (
            "Most scans have a finding. Unless they are patients, check their units and "
            "processing, and calibrate their site by calibrate-norms."
        )
    return NormScores(**found, absent=stored.places.absent_from(measured), warning=warning)
