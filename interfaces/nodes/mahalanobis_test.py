from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import geometry, glm, norms


class WholeTest(NamedTuple):
    """``unusual`` counts the scans with a corrected p of 0.05 or less."""

    distances: Path
    reference_people: int
    tested: int
    unusual: int
    left_out: str


def mahalanobis_test(
    table: norms.Table,
    *,
    out_dir: Path,
    reference_group: norms.Group = None,
    formula: Annotated[str, "What the mean is linear in, such as 'age + sex'."] = "1",
    site: Annotated[str | None, "Column of sites or scanners; each gets an offset."] = None,
    manifold: Annotated[
        geometry.Manifolds | None,
        "Where the points lie, if `path` lists points as for manifold-test.",
    ] = None,
    length: geometry.Length = geometry.LENGTH_MM,
    columns: norms.Columns = None,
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
) -> WholeTest:
    """Test whether each scan's whole shape, tensor or set of values is like a reference group's.

    With --labels, each region is one whole. A reference person is tested against the others.
    """
    from morphosphere.core.errors import InputError
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import Measurements, Scans, TableOptions
    from morphosphere.studies.norms.reference import NormQuestion, group_columns
    from morphosphere.studies.norms.whole import compare_wholes, map_parts, point_parts
    from morphosphere.studies.points.study import ListedPoints

    files = SpaceFiles(columns, mesh, mask, labels, lookup, mesh_right, mask_right, labels_right)
    question = NormQuestion(
        formula, site, reference_group or [], ignore_columns=ignore_columns or []
    )
    options = TableOptions(files, id_column, covariates, phenotypes)
    if manifold and any(files):
        raise InputError("--manifold is for points, which take no columns, mesh, mask or labels.")
    if manifold:
        points = ListedPoints(table)
        scans = Scans(points.listing, options.sources(), question.variables)
        parts = point_parts(points, manifold, length)
    else:
        scans = Measurements(table, options, question.variables, group_columns(question.group))
        parts = map_parts(scans)
    return WholeTest(**compare_wholes(out_dir / "distances.tsv", scans, question, parts))
