"""Look up a scan's value of a variable in tables of people and of sessions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.stats.columns import same_value
from morphosphere.stats.people import Visit


class Cell(NamedTuple):
    text: str | None
    place: str


class Source(NamedTuple):
    """A table, and whose each row is."""

    name: str
    table: Table
    visits: list[Visit]


class Covariates:
    """Values given for a person's sessions come before one that is given for the person."""

    def __init__(self, sources: Sequence[Source], variables: Iterable[str]) -> None:
        self.people = list(dict.fromkeys(v.person for source in sources for v in source.visits))
        self._cells: dict[str, dict[str, list[tuple[str, Cell]]]] = {}
        for name in variables:
            for _, table, visits in (source for source in sources if source.table.find(name)):
                known = self._cells.setdefault(name, {})
                for visit, text, place in zip(visits, table[name], table.places, strict=True):
                    known.setdefault(visit.person, []).append((visit.session, Cell(text, place)))

    def __contains__(self, name: str) -> bool:
        return name in self._cells

    def cell(self, name: str, visit: Visit) -> Cell:
        listed = self._cells[name].get(visit.person, [])
        by_session = [(session, cell) for session, cell in listed if session]
        wanted = visit.session if by_session else ""
        cells = [cell for session, cell in by_session or listed if wanted in (session, "")]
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
    names = dict.fromkeys(column for table in tables for column in table.columns)
    return InputError(f"there is no column {name!r}. There are: {some_of(names, 30)}.")
