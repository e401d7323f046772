"""Decide which scans enter a model, with their covariates and times, and why the others do not."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.columns import same_value, times
from morphosphere.stats.covariates import Cell, Covariates, Source, agreed, unknown_column
from morphosphere.stats.people import Visit, near_match
from morphosphere.studies.design.exclusions import why_excluded
from morphosphere.studies.design.identities import require_one_row_each, require_whole_scans
from morphosphere.studies.design.listing import Listing

# Variables that need no column: the session's label, and the time since a person's first visit.
SESSION, ELAPSED = "session", "elapsed"
NO_MAP = "has no map"
_MOST_SUGGESTIONS = 50


@dataclass(eq=False)
class EnrolledScan:
    """``data`` are the listing's cells that hold or name the scan's values."""

    visit: Visit
    data: tuple[str | None, ...]
    cells: dict[str, Cell] = field(default_factory=dict)
    time: float | None = None


@dataclass(frozen=True)
class Enrolment:
    """People in order of ID, each with their scans in order. ``labels`` are never numbers."""

    people: dict[str, list[EnrolledScan]]
    left_out: dict[str, str]
    labels: list[str]

    @property
    def scans(self) -> list[EnrolledScan]:
        """Everyone's, person by person."""
        return [scan for own in self.people.values() for scan in own]


def enrol(
    listing: Listing,
    sources: Sequence[Source],
    variables: Sequence[str],
    time: str | None,
    needs_change: bool,
    *,
    pools_sides: bool = True,
) -> Enrolment:
    """A variable comes from the ``sources``, unless only the listing has it or has it change.

    With ``pools_sides``, a scan's left and right may have a row each.
    """
    if sources and not listing.has_ids:
        raise InputError("the table of maps needs a participant_id column, to join the covariates.")
    table, visits = listing.source.table, listing.source.visits
    if not listing.has_ids:
        require_one_row_each(table, {visit.session for visit in visits}, variables)
    rows = list({key: k for k, key in enumerate(zip(visits, listing.scans, strict=True))}.values())
    if len(set(visits)) < len(rows):
        require_whole_scans(table.rows(rows), [visits[k] for k in rows], variables, pools_sides)
    own = [name for name in variables if table.find(name)]
    known = Covariates(sources, [n for n in variables if not (n in own and _changes(listing, n))])
    made = [name for name in variables if name not in known and name not in own]
    for name in made:
        if name == ELAPSED and not time:
            raise InputError(f"{ELAPSED} needs --time, the column with each visit's age or date.")
        if name not in (SESSION, ELAPSED) or name == time:
            raise unknown_column(name, [source.table for source in sources] or [table])
    listed, strangers = {visit.person for visit in visits}, set[str]()
    offered = listed | {visit.person for visit in listing.excluded}
    unmatched = [person for person in known.people if person not in offered]
    if sources:
        strangers = listed - set(known.people)
    left_out, scans = dict.fromkeys(unmatched, NO_MAP), []
    left_out |= {str(visit): why_excluded(why) for visit, why in listing.excluded.items()}
    candidates = _distinct_scans(listing, own)
    counts = Counter(scan.visit.person for scan in candidates)
    for scan in candidates:
        person, session = scan.visit
        scan.cells |= {name: _joined(name, scan, known) for name in variables if name in known}
        scan.cells |= {SESSION: Cell(session or None, person)} if SESSION in made else {}
        who = str(scan.visit) if counts[person] > 1 else person
        if person in strangers:
            near = near_match(person, unmatched) if len(left_out) < _MOST_SUGGESTIONS else None
            hint = f"; is it the one listed as {near}?" if near else ""
            left_out[person] = f"is not in {sources[0].name}{hint}"
        elif missing := [name for name, cell in scan.cells.items() if cell.text is None]:
            left_out[who] = f"has no value for {', '.join(missing)}"
        elif not all(scan.data):
            left_out[who] = "lacks one of its maps" if scan.data[1:] else NO_MAP
        else:
            scans.append(scan)
    people = _in_time(scans, time, needs_change, ELAPSED in made)
    for person in [p for p, own in people.items() if needs_change and own[0].time == own[-1].time]:
        left_out[person] = "has no second visit to measure change by"
        del people[person]
    if not people:
        reasons = some_of((f"{who} {why}" for who, why in reversed(left_out.items())), 4)
        raise InputError(f"nobody is left to analyse: {reasons or 'the table has no rows'}.")
    return Enrolment(people, left_out, [SESSION] if SESSION in made else [])


def _changes(listing: Listing, name: str) -> bool:
    """Whether the listing gives some person two values, as it would an age at each visit."""
    cells = zip(listing.source.visits, listing.source.table[name], strict=True)
    first: dict[str, str] = {}
    return any(text and not same_value(first.setdefault(v.person, text), text) for v, text in cells)


def _joined(name: str, scan: EnrolledScan, known: Covariates) -> Cell:
    """Where the listing has a value too, neither table is silently preferred."""
    cells = [known.cell(name, scan.visit), scan.cells.get(name, Cell(None, ""))]
    return agreed(scan.visit.person, name, [c for c in cells if c.text is not None] or cells[:1])


def _distinct_scans(listing: Listing, variables: Sequence[str]) -> list[EnrolledScan]:
    """In an order that the table's does not affect. A scan that is listed twice counts once."""
    table, scans = listing.source.table, dict[tuple[object, ...], EnrolledScan]()
    owners: dict[str, Visit] = {}
    for row, (visit, data) in enumerate(zip(listing.source.visits, listing.scans, strict=True)):
        cells = {name: Cell(table[name][row], table.places[row]) for name in variables}
        scan = scans.setdefault((visit, data), EnrolledScan(visit, data, cells))
        for name in variables:
            agreed(visit.person, name, [scan.cells[name], cells[name]])
        for file in filter(None, data if listing.holds_paths else ()):
            if (owner := owners.setdefault(file, visit)) != visit:
                raise InputError(f"{file} is listed for both {owner} and {visit}.")
    ordered = sorted(scans.values(), key=lambda scan: (scan.visit, [d or "" for d in scan.data]))
    repeated = [
        own for _, group in groupby(ordered, lambda s: s.visit) if len(own := list(group)) > 1
    ]
    for name in variables:
        # With no session to tell rows apart, what differs in only a few people is a slip.
        texts = [[scan.cells[name].text or "" for scan in own] for own in repeated]
        changing = sum(not all(same_value(own[0], text) for text in own) for own in texts)
        if changing < max(2, len(repeated) / 2):
            for own in repeated:
                agreed(own[0].visit.person, name, [scan.cells[name] for scan in own])
    return ordered


def _in_time(
    scans: list[EnrolledScan], time: str | None, needs_order: bool, add_elapsed: bool
) -> dict[str, list[EnrolledScan]]:
    if time:
        cells = [scan.cells[time] for scan in scans]
        found = times(time, [str(cell.text) for cell in cells], [cell.place for cell in cells])
    if time or needs_order:
        for scan, when in zip(
            scans, found.tolist() if time else _order_of_sessions(scans), strict=True
        ):
            scan.time = when
    groups = groupby(scans, lambda scan: scan.visit.person)
    people = {person: sorted(own, key=lambda scan: scan.time or 0) for person, own in groups}
    for own in people.values() if add_elapsed else ():
        for scan in own:
            since = (scan.time or 0) - (own[0].time or 0)
            scan.cells[ELAPSED] = Cell(f"{since:.12g}", str(scan.visit))
    return people


def session_numbers(scans: list[EnrolledScan]) -> list[float] | None:
    """Labels such as 1, 2 or V01, V02 give an order. The alphabet would put post before pre."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", scan.visit.session) for scan in scans]
    if len({part and (part[1], part[3]) for part in parts}) > 1 or None in parts:
        return None
    return [float(part[2]) for part in parts if part]


def _order_of_sessions(scans: list[EnrolledScan]) -> list[float]:
    if (numbers := session_numbers(scans)) is None:
        labels = some_of(sorted({scan.visit.session or "none" for scan in scans}))
        raise InputError(
            f"the sessions ({labels}) do not say which visit came first. Give --time, the column "
            "with each visit's age, number or date."
        )
    return numbers
