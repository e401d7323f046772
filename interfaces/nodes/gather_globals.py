from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class GatheredGlobals(NamedTuple):
    """A row for each scan, as glm takes it in --phenotypes."""

    table: Path


def gather_globals(
    table: Annotated[
        Path,
        "Table with participant_id, any session_id, and a result of global-values in `path`.",
        ListsFiles(("path",)),
    ],
    *,
    out_dir: Path,
    names: Annotated[list[str], "The values to take, such as eTIV."],
) -> GatheredGlobals:
    """Gather many scans' global values into one table of covariates."""
    from morphosphere.core.errors import InputError
    from morphosphere.io.tables import write_table
    from morphosphere.studies.design.global_columns import global_columns
    from morphosphere.studies.listed_files import read_listed

    listing = read_listed(table, "participant_id", "path")[0]
    columns = global_columns(listing, table.parent, names).columns
    if lacking := [name for name in names if not any(columns[name])]:
        raise InputError(f"no scan has the global value {lacking[0]}.")
    rows = zip(*columns.values(), strict=True)
    return GatheredGlobals(write_table(out_dir / "globals.tsv", list(columns), rows))
