"""Match people and sessions across tables by ID, never by row order."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table

ID_COLUMNS = ("participant_id", "person", "participant", "subject_id", "subject", "subjid", "sub")
SESSION_COLUMNS = ("session_id", "session", "ses", "visit", "timepoint")
_ENTITIES = re.compile(r"_(?:ses|run|acq|rec|task)-.*")
_SESSION = re.compile(r"_ses-([A-Za-z0-9+]+)(?:[._]|$)")
_WHOLE_WITH_POINT = re.compile(r"^(\d+)\.0$")


class Visit(NamedTuple):
    """Both without their prefix. The session is empty if it is not known."""

    person: str
    session: str = ""

    def __str__(self) -> str:
        return f"{self.person}_ses-{self.session}" if self.session else self.person

    @property
    def label(self) -> str:
        """As file names and messages have it, such as sub-01_ses-2."""
        return f"sub-{self}"


def bare_id(text: str, prefix: str = "sub-") -> str:
    """An ID without its prefix. IDs are text: 1 and 01 are different people."""
    return text[len(prefix) :] if text.casefold().startswith(prefix) else text


def first_column(table: Table, names: Iterable[str]) -> str | None:
    """The table's spelling of the first of these names that it has, if any."""
    return next(filter(None, map(table.find, names)), None)


def visits_of(table: Table, ids: Sequence[str | None]) -> list[Visit]:
    """Whose each row is. A session comes from its column, or from an ID like sub-01_ses-2."""
    if None in ids:
        raise InputError(f"{table.places[ids.index(None)]}: the person's ID is missing.")
    column = first_column(table, SESSION_COLUMNS)
    sessions = table[column] if column else [None] * len(table)
    visits = [visit_of(str(text), session) for text, session in zip(ids, sessions, strict=True)]
    spellings: dict[str, str] = {}
    for (person, _), place in zip(visits, table.places, strict=True):
        if (earlier := spellings.setdefault(person.casefold(), person)) != person:
            raise InputError(
                f"{place}: the IDs {person} and {earlier} differ only in letter case. Spell one "
                "person's alike, or tell two people's apart."
            )
    _require_one_padding(visits, table.places)
    return visits


def _require_one_padding(visits: Sequence[Visit], places: Sequence[str]) -> None:
    """1 at one session and 01 at another are one person, after a spreadsheet saved some rows."""
    sessions: dict[str, set[str]] = {}
    for person, session in visits:
        sessions.setdefault(person, set()).add(session)
    spellings: dict[str, str] = {}
    for (person, _), place in zip(visits, places, strict=True):
        earlier = spellings.setdefault(person.lstrip("0"), person)
        if sessions[earlier].isdisjoint(sessions[person]):
            raise InputError(
                f"{place}: the IDs {person} and {earlier} differ only in leading zeros, and are at "
                "different sessions. Spell one person's alike, or tell two people's apart."
            )


def visit_of(text: str, session: str | None = None) -> Visit:
    """IDs may name a scan, as do sub-01_ses-2_run-1 and FreeSurfer's TIMEPOINT.long.PERSON."""
    scan, _, base = text.partition(".long.")
    within = found[1] if (found := _SESSION.search(scan)) else base and scan
    ids = bare_id(_ENTITIES.sub("", base or scan)), bare_id(session or within, "ses-")
    # A table reads 2.0 as 2 only in a column of such numbers, and must still match other tables.
    return Visit(*(_WHOLE_WITH_POINT.sub(r"\1", one) for one in ids))


def near_match(person: str, candidates: Iterable[str]) -> str | None:
    """The candidate that was most likely meant."""
    plain = {candidate.casefold().lstrip("0"): candidate for candidate in candidates}
    wanted = person.casefold().lstrip("0")
    close = [wanted] if wanted in plain else difflib.get_close_matches(wanted, plain, 1, 0.8)
    return plain[close[0]] if close else None
