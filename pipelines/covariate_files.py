"""Find the tables of a BIDS dataset that hold a model's variables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from morphosphere.interfaces.enrolment import ELAPSED, SESSION
from morphosphere.interfaces.listing import read_source
from morphosphere.stats.covariates import unknown_column


def further_tables(bids_dir: Path, subjects: Iterable[str], variables: Sequence[str]) -> list[Path]:
    """Those beside participants.tsv. phenotype/ is searched only for what the others lack."""
    own = (bids_dir / f"sub-{subject}/sub-{subject}_sessions.tsv" for subject in sorted(subjects))
    sessions = [
        path for path in (bids_dir / "sessions.tsv", *own) if path.exists() or path.is_symlink()
    ]
    tables = {path: read_source(path).table for path in [bids_dir / "participants.tsv", *sessions]}
    found = [path for path in sessions if any(map(tables[path].find, variables))]
    lacking = [name for name in variables if not any(table.find(name) for table in tables.values())]
    if lacking := [name for name in lacking if name not in (SESSION, "session_id", ELAPSED)]:
        phenotypes = {
            path: read_source(path).table for path in sorted(bids_dir.glob("phenotype/[!.]*.tsv"))
        }
        for name in lacking:
            if not (holders := [path for path, table in phenotypes.items() if table.find(name)]):
                raise unknown_column(name, (tables | phenotypes).values())
            found += holders
    return list(dict.fromkeys(found))
