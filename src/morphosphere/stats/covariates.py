"""Look up a scan's value of a variable in tables of people and of sessions."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.stats.columns import same_value
from morphosphere.stats.people import Visit


class Cell(NamedTuple):
    """A value as text, None if it is missing, and its file and line for messages."""

    text: str | None
    place: str


class Rank(IntEnum):
    """Which table is believed, where several have a column of one name."""

    SESSIONS, MAIN, OTHER = range(3)


class Source(NamedTuple):
    """A table, and whose each row is."""

    name: str
    table: Table
    visits: list[Visit]
    rank: Rank = Rank.MAIN


class Covariates:
    """A person's value comes from the tables of the first rank that list it, which must agree."""

    def __init__(self, sources: Sequence[Source], variables: Iterable[str]) -> None:
        self.people = list(dict.fromkeys(v.person for source in sources for v in source.visits))
        self._cells: dict[str, dict[str, list[tuple[Rank, str, Cell]]]] = {}
        for name in variables:
            for _, table, visits, rank in (one for one in sources if one.table.find(name)):
                known = self._cells.setdefault(name, {})
                for visit, text, place in zip(visits, table[name], table.places, strict=True):
                    known.setdefault(visit.person, []).append(
                        (rank, visit.session, Cell(text, place))
                    )

    def __contains__(self, name: str) -> bool:
        return name in self._cells

    def cell(self, name: str, visit: Visit) -> Cell:
        """A row with no session holds for all of them. A scan with none takes any row, but one
        from a table of sessions only as a last resort.
        """
        listed = self._cells[name].get(visit.person, [])
        ranks = {rank for rank, _, _ in listed}
        first = min(ranks if visit.session else ranks - {Rank.SESSIONS} or ranks, default=None)
        cells = [
            cell
            for rank, session, cell in listed
            if rank == first and (session == visit.session or not (session and visit.session))
        ]
        return agreed(visit.person, name, cells) if cells else Cell(None, "")


def agreed(person: str, name: str, cells: Sequence[Cell]) -> Cell:
    """The one value that rows about the same thing must have."""
    first = cells[0]
    for other in cells[1:]:
        if not same_value(first.text or "", other.text or ""):
            raise InputError(
                f"{person} has more than one row, and they disagree on {name}: "
                f"{first.text or 'n/a'} on {first.place}, {other.text or 'n/a'} on {other.place}. "
                "Correct one or, if they are different visits, tell them apart by session_id."
            )
    return first


def unknown_column(name: str, tables: Iterable[Table]) -> InputError:
    """The error for a name that none of the tables has; it lists those that they do."""
    names = dict.fromkeys(column for table in tables for column in table.columns)
    return InputError(f"there is no column {name!r}. There are: {some_of(names, 30)}.")
