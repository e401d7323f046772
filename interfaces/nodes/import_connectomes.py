from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class Connectomes(NamedTuple):
    """A table of points, for manifold-test or manifold-predict."""

    table: Annotated[Path, ListsFiles(("path",))]
    scans: int
    regions: int


def import_connectomes(
    table: Annotated[Path, "A row for each scan: its ID, and the upper triangle, row by row."],
    *,
    out_dir: Path,
    columns: Annotated[list[str], "The correlations' columns, by name or pattern such as 'FNC*'."],
    labels: Annotated[Path | None, "Table of further columns, to join by ID."] = None,
    id_column: Annotated[str, "Column of IDs in both tables."] = "participant_id",
) -> Connectomes:
    """Turn rows of correlations, without their diagonal, into matrices and a table of points."""
    from morphosphere.studies.points.connectomes import read_connectomes
    from morphosphere.studies.points.sets import write_points

    matrices, visits, cells = read_connectomes(table, columns, labels, id_column)
    return Connectomes(write_points(out_dir, matrices, visits, cells), *matrices.shape[:2])
