"""Find the tables of a BIDS dataset that hold a model's variables."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.io.files import visible_paths
from morphosphere.io.freesurfer_stats import GLOBAL_NAMES
from morphosphere.stats.covariates import unknown_column
from morphosphere.studies.design.declared import is_family, is_site
from morphosphere.studies.design.enrolment import ELAPSED, SESSION
from morphosphere.studies.design.listing import read_source


def further_tables(bids_dir: Path, subjects: Iterable[str], variables: Sequence[str]) -> list[Path]:
    """Those beside participants.tsv that a model with these variables reads."""
    return find_variables(bids_dir, subjects, variables)[0]


def find_variables(
    bids_dir: Path, subjects: Iterable[str], variables: Sequence[str]
) -> tuple[list[Path], list[str]]:
    """The tables beside participants.tsv, and the variables that are left to the global values.

    phenotype/ is searched only for what the others lack. Tables that declare families or sites
    count too, though the model does not name them.
    """
    left = []
    own = (bids_dir / f"sub-{subject}/sub-{subject}_sessions.tsv" for subject in sorted(subjects))
    sessions = [
        path for path in (bids_dir / "sessions.tsv", *own) if path.exists() or path.is_symlink()
    ]
    tables = {path: read_source(path).table for path in [bids_dir / "participants.tsv", *sessions]}
    found = [p for p in sessions if any(map(tables[p].find, variables)) or _declared(tables[p])]
    others = visible_paths(bids_dir, "phenotype/*.tsv")
    lacking = [name for name in variables if not any(table.find(name) for table in tables.values())]
    if lacking := [name for name in lacking if name not in (SESSION, "session_id", ELAPSED)]:
        phenotypes = {path: read_source(path).table for path in others}
        for name in lacking:
            if not (holders := [path for path, table in phenotypes.items() if table.find(name)]):
                if name.casefold() not in map(str.casefold, GLOBAL_NAMES):
                    error = unknown_column(name, (tables | phenotypes).values())
                    raise InputError(f"{error} The scans add {some_of(GLOBAL_NAMES, 3)}.")
                left.append(name)
            found += holders
    known = {name for table in tables.values() for name in _declared(table)}
    for path in others:
        # One that is no table of people declares nothing, and the model does not need it.
        with suppress(InputError):
            found += [path] if _declared(read_source(path).table) - known else []
    return list(dict.fromkeys(found)), left


def _declared(table: Table) -> set[str]:
    return {name.casefold() for name in table.columns if is_family(name) or is_site(name)}
