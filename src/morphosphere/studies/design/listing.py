"""Read the tables of a study: whose each scan is, and what is known about them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import numbers
from morphosphere.stats.covariates import Rank, Source
from morphosphere.stats.impossible import regional_values
from morphosphere.stats.people import ID_COLUMNS, SESSION_COLUMNS, Visit, first_column, visits_of
from morphosphere.studies.design.declared import is_family, is_site
from morphosphere.studies.design.exclusions import ExclusionList
from morphosphere.studies.design.identities import (
    LOOSE_ID_COLUMNS,
    loose_id_column,
    path_label,
    path_person,
)

if TYPE_CHECKING:
    import pandas as pd

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_SESSIONS_FILE = re.compile(r"(sub-[A-Za-z0-9+]+)_sessions\.tsv")

# A table's file, or the table itself.
TableInput: TypeAlias = "Path | str | Table | pd.DataFrame"


class Listing(NamedTuple):
    """A table of scans. Each row's ``scans`` are its cells in the columns that hold the data.

    ``excluded`` has the reason for each scan whose rows were taken out.
    """

    source: Source
    scans: list[tuple[str | None, ...]]
    has_ids: bool
    holds_paths: bool = True
    excluded: Mapping[Visit, str] = MappingProxyType({})

    def without(self, exclusions: ExclusionList | None) -> "Listing":
        """The rows that the list does not name."""
        if exclusions is None:
            return self
        if not self.has_ids:
            raise InputError("--exclude needs a participant_id column in the table of maps.")
        table, visits = self.source.table, self.source.visits
        reasons = exclusions.reasons(visits)
        kept = [row for row, visit in enumerate(visits) if visit.label not in reasons]
        return self._replace(
            source=self.source._replace(table=table.rows(kept), visits=[visits[k] for k in kept]),
            scans=[self.scans[row] for row in kept],
            excluded={visit: reasons[visit.label] for visit in visits if visit.label in reasons},
        )


def read_listing(path: TableInput) -> Listing:
    """A table of scans, with each one's file in ``path`` and perhaps ``path_right``."""
    table = _read(path, "path")
    return listing_of(table, ["path", "path_right"] if table.find("path_right") else ["path"])


def listing_of(table: Table, columns: Sequence[str]) -> Listing:
    """People are told by an ID column or by sub- labels in the paths; else each file is one."""
    paths = table[columns[0]]
    labels = [path_person(path) for path in paths]
    several = len(set(labels) - {None}) > 1
    named = several and all(label for path, label in zip(paths, labels, strict=True) if path)
    column = first_column(table, ID_COLUMNS) or (None if named else loose_id_column(table))
    given = [(several and label) or path for path, label in zip(paths, labels, strict=True)]
    ids = table[column] if column else [i or p for i, p in zip(given, table.places, strict=True)]
    visits = visits_of(table, ids) if column or named else [Visit(str(one)) for one in ids]
    visits = [
        Visit(person, session or path_label("ses", path) or "")
        for (person, session), path in zip(visits, paths, strict=True)
    ]
    scans = list(zip(*(table[name] for name in columns), strict=True))
    return Listing(Source("the table", table, visits), scans, bool(column or named))


def read_regional_listing(
    path: Path,
    patterns: Sequence[str],
    id_column: str | None,
    variables: Sequence[str],
    exclusions: ExclusionList | None = None,
) -> tuple[Listing, list[str]]:
    """A table that holds its values, and the columns that match a pattern and are no variable."""
    table = read_table(path, id_column.casefold() if id_column else ID_COLUMNS + LOOSE_ID_COLUMNS)
    ids = first_column(table, [id_column] if id_column else ID_COLUMNS) or loose_id_column(table)
    return regional_listing(table, str(ids), patterns, variables, exclusions)


def regional_listing(
    table: Table,
    ids: str,
    patterns: Sequence[str],
    variables: Sequence[str],
    exclusions: ExclusionList | None = None,
) -> tuple[Listing, list[str]]:
    """The same, of a table whose column ``ids`` says whose each row is."""
    table = without_totals(table, ids)
    taken = {ids, first_column(table, SESSION_COLUMNS), *map(table.find, variables)}
    taken |= {name for name in table.columns if is_family(name) or is_site(name)}
    columns = [name for name in table.matching(patterns) if name not in taken]
    if not columns:
        raise InputError(
            "those columns are the IDs or in the model. Name the columns of the regions."
        )
    source = Source("the table", table, visits_of(table, table[ids]))
    # An excluded scan's values may be impossible, so its row goes before they are checked.
    listing = Listing(source, [()] * len(table), has_ids=True, holds_paths=False)
    table = (listing := listing.without(exclusions)).source.table
    measured = (
        regional_values(name, numbers(name, table[name], table.places), table.places).tolist()
        for name in columns
    )
    values = zip(*measured, strict=True)
    scans: list[tuple[str | None, ...]] = [tuple(map(repr, row)) for row in values]
    return listing._replace(scans=scans), columns


def read_sources(
    covariates: "TableInput | None", phenotypes: Sequence[TableInput] | None
) -> list[Source]:
    """The main table of covariates, if there is one, and the further ones."""
    main = [read_source(covariates, is_main=True)] if covariates is not None else []
    return [*main, *map(read_source, phenotypes or [])]


def read_source(path: TableInput, *, is_main: bool = False) -> Source:
    """A table by participant_id, or a subject's own sessions.tsv."""
    name = Path(path).name if isinstance(path, Path | str) else "the table of covariates"
    if subject := _SESSIONS_FILE.fullmatch(name):
        table = _read(path, "session_id")
        return Source(name, table, visits_of(table, [subject[1]] * len(table)), Rank.SESSIONS)
    table = without_totals(_read(path, ID_COLUMNS[0]), ID_COLUMNS[0])
    visits = visits_of(table, table[ID_COLUMNS[0]])
    # In a table with one row a person, a column such as `visit` is only another variable.
    if not table.find("session_id") and len({visit.person for visit in visits}) == len(visits):
        visits = [Visit(visit.person) for visit in visits]
    rank = Rank.SESSIONS if name == "sessions.tsv" else Rank.MAIN if is_main else Rank.OTHER
    return Source(name, table, visits, rank)


def without_totals(table: Table, ids: str) -> Table:
    """A spreadsheet's row of sums or means is no person."""
    people = [(cell or "").casefold().rstrip(":") not in _TOTALS for cell in table[ids]]
    return table.rows([row for row, is_person in enumerate(people) if is_person])


def _read(table: TableInput, key: str) -> Table:
    if isinstance(table, Path | str):
        return read_table(table, key)
    from morphosphere.core.data_frames import as_table

    return as_table(table)
