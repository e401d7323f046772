"""Read the file of --exclude: a bare list of IDs, or a table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.core.limits import require_size
from morphosphere.core.table import Table
from morphosphere.io.files import reading
from morphosphere.io.tables import read_table
from morphosphere.stats.people import (
    ID_COLUMNS,
    SESSION_COLUMNS,
    Visit,
    bare_id,
    first_column,
    visit_of,
)

MAX_LIST_BYTES = 20_000_000
_IDS = (*ID_COLUMNS, "id")
_COLUMNS = {
    "id": _IDS,
    "session": SESSION_COLUMNS,
    "analysis": ("analysis",),
    "reason": ("reason", "reasons", "comment", "comments", "note", "notes", "findings"),
    "exclude": ("exclude",),
}
_YES, _NO = {"yes", "true", "1", "x"}, {"no", "false", "0"}
_APPROVALS = {"pass", "passed", "ok", "good", "include", "keep"}
_VERDICTS = _YES | _NO | _APPROVALS | {"y", "n", "exclude", "fail", "failed", "check", "bad"}
# As messages name one analysis of a scan.
_WITH_ANALYSIS = re.compile("(.+)_desc-([a-z]+)")


class Exclusion(NamedTuple):
    """Without a session it is for all of a person's scans, and without an analysis for all.

    ``place`` is the line that asked for it, and ``is_prefixed`` whether its ID began with sub-.
    """

    scan: Visit
    analysis: str | None
    reason: str
    place: str
    is_prefixed: bool

    def covers(self, scan: Visit, analysis: str) -> bool:
        """Whether it leaves this analysis of the scan out."""
        return (
            self.scan.person == scan.person
            and self.scan.session in ("", scan.session)
            and self.analysis in (None, analysis)
        )


def read_exclusion_file(path: Path, analyses: Sequence[str] = ()) -> list[Exclusion]:
    """It is a table if a cell names a column of IDs, and otherwise a list.

    A line may name one of the ``analyses`` or, if none are given, any.
    """
    with reading(path, "a list or table in UTF-8", text=True):
        require_size(MAX_LIST_BYTES, path.stat().st_size)
        lines = path.read_text("utf-8-sig").split("\n")
    cells = (cell for line in lines for cell in re.split("[\t;,]", re.split("[#:]", line)[0]))
    if header := next((cell for cell in cells if _plain(cell) in _IDS), None):
        table = read_table(path, header.strip().strip('"').strip().casefold())
        return list(_from_table(table, analyses))
    numbered = ((line, f"{path.name} line {number}") for number, line in enumerate(lines, 1))
    return [found for line, place in numbered for found in _from_line(line, place, analyses)]


def _plain(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _from_line(line: str, place: str, analyses: Sequence[str]) -> list[Exclusion]:
    """IDs, each perhaps with a session after it; and a reason after a colon or #."""
    listed, reason = [*re.split("[#:]", line, maxsplit=1), ""][:2]
    if re.search(r"\bsub-\S+\s*[#:]", reason):
        raise InputError(f"{place}: give each ID that has a reason a line of its own.")
    words, found = re.findall(r"[^\s,;\"']+", listed), list[Exclusion]()
    for word in words:
        if found and word.casefold().startswith("ses-"):
            earlier = found[-1] if found[-1].scan.session else found.pop()
            found.append(_exclusion(earlier.scan.person, word, earlier.analysis, reason, place))
        else:
            who, analysis = _with_analysis(word, analyses)
            found.append(_exclusion(who, None, analysis, reason, place))
    return found


def _from_table(table: Table, analyses: Sequence[str]) -> Iterator[Exclusion]:
    table = Table({_plain(name): cells for name, cells in table.columns.items()}, table.places)
    names = {role: first_column(table, known) for role, known in _COLUMNS.items()}
    for name in sorted(table.columns.keys() - names.values()):
        _refuse_if_it_chooses(name, table, analyses, has_decision=bool(names["exclude"]))
    for index, place in enumerate(table.places):
        row = {role: name and table[name][index] for role, name in names.items()}
        if names["exclude"] and not _is_yes(row["exclude"], place):
            continue
        if not row["id"]:
            raise InputError(f"{place}: the person's ID is missing.")
        who, named = _with_analysis(row["id"], analyses)
        for analysis in _analyses(row["analysis"], place, analyses):
            yield _exclusion(who, row["session"], analysis or named, row["reason"] or "", place)


def _refuse_if_it_chooses(
    name: str, table: Table, analyses: Sequence[str], *, has_decision: bool
) -> None:
    """Passing over such a column would leave out more than was meant."""
    values = {cell.casefold() for cell in table[name] if cell}
    is_rating = values <= _VERDICTS or values & _APPROVALS
    if is_rating and len(values) > 1 and not has_decision:
        meaning, remedy = "verdicts", "Keep only the rows to leave out, or add a column exclude"
    elif values and values <= set(analyses):
        meaning, remedy = "analyses", "Name it analysis"
    elif any(value.startswith("ses-") for value in values) or name.startswith(("ses", "visit")):
        meaning, remedy = "sessions", "Name it session_id"
    else:
        return
    raise InputError(
        f"{table.places[0] if len(table) else 'the exclusion list'}: the column {name} seems to "
        f"hold {meaning}. {remedy}."
    )


def _is_yes(cell: str | None, place: str) -> bool:
    if (word := (cell or "no").casefold()) not in _YES | _NO:
        raise InputError(f"{place}: exclude must be yes or no, not {cell!r}.")
    return word in _YES


def _analyses(cell: str | None, place: str, known: Sequence[str]) -> list[str | None]:
    words = [word for word in re.findall(r"\w+", (cell or "all").casefold()) if word != "and"]
    if words == ["all"]:
        return [None]
    if known and (not words or set(words) - set(known)):
        raise InputError(f"{place}: analysis must be {', '.join(known)} or all, not {cell!r}.")
    return list(words) or [None]


def _with_analysis(who: str, known: Sequence[str]) -> tuple[str, str | None]:
    named = _WITH_ANALYSIS.fullmatch(who)
    return (named[1], named[2]) if named and (named[2] in known or not known) else (who, None)


def _exclusion(
    who: str, session: str | None, analysis: str | None, reason: str, place: str
) -> Exclusion:
    scan = visit_of(who, None if (session or "").casefold() == "all" else session)
    # The apostrophe kept a spreadsheet from running it. Control characters would reach a terminal.
    reason = re.sub(r"^'(?=[-=+@])", "", reason.strip())
    words = "".join(letter if letter.isprintable() else " " for letter in reason).split()
    return Exclusion(scan, analysis, " ".join(words), place, bare_id(who) != who)
