"""Find what says whose a scan is, so that one person's rows never pass for several people."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.io import surface_names
from morphosphere.stats.columns import is_date, is_number
from morphosphere.stats.people import SESSION_COLUMNS, Visit, first_column, visit_of

# These may also number scans, so a label in the path comes first.
LOOSE_ID_COLUMNS = ("subjectid", "sub_id", "subj", "patient_id", "ptid", "rid", "eid", "id")
_LOOSE_NAME = re.compile(
    r"(src)?(participant|person|subject|subj|sub|patient|animal)(id|no|nr|number|code|key)?"
    r"|(pt|r|e|p|record)?id|fsidbase"
)
_ID_NAME = re.compile(r"(?:[\W_](?i:id)|I[Dd])$")
_NO_IDS = ("path", "path_right", "index")
_PART_NAME = re.compile(
    r"(region|roi|parcel|struct(ure)?|tract|bundle|subfield|atlas|measure|metric|variable)(name)?"
    r"|name|mesh"
)
_SIDE_NAME = re.compile("hemi(sphere)?|side")
_LEAST_PEOPLE, _MOST_ROWS_EACH = 5, 5


def loose_id_column(table: Table) -> str | None:
    """Of the columns with such a name, the one with the fewest values: people, and not scans.

    One with two values, such as patient as yes or no, holds groups.
    """
    counts = {
        name: len(set(cells) - {None})
        for name, cells in table.columns.items()
        if _LOOSE_NAME.fullmatch(re.sub(r"[\W_]", "", name.casefold()))
    }
    candidates = [n for n in counts if counts[n] > 2 or n.casefold() in LOOSE_ID_COLUMNS]
    return min(candidates, key=lambda name: (counts[name], name), default=None)


def path_label(entity: str, path: str | None) -> str | None:
    """The last such label. Of FreeSurfer's sub-01_ses-1.long.sub-01, both parts agree."""
    found = re.findall(rf"(?<![A-Za-z0-9]){entity}-([A-Za-z0-9+]+)", path or "")
    return found[-1] if found else None


def path_person(path: str | None) -> str | None:
    """By a sub- label, or by a folder of FreeSurfer's longitudinal stream."""
    folder = re.search(r"([^/]+\.long\.[^/]+)/", path or "")
    return path_label("sub", path) or (visit_of(folder[1]).person if folder else None)


def require_one_row_each(table: Table, sessions: Collection[str], used: Collection[str]) -> None:
    """Refuse a table without IDs that shows signs of several rows a person."""
    column = first_column(table, SESSION_COLUMNS)
    if len(set(filter(None, table[column] if column else sessions))) > 1:
        raise InputError(
            f"the {f'column {column}' if column else 'paths'} name several sessions, but nothing "
            "says whose each scan is. Add a column participant_id."
        )
    taken = set(map(table.find, (*used, *_NO_IDS)))
    for name, cells in table.columns.items():
        if name not in taken and _may_name_people(name, Counter(filter(None, cells))):
            raise InputError(
                f"column {name} repeats its values, as the IDs of people with several scans "
                "would. If it holds them, rename it participant_id; else add such a column."
            )


def require_whole_scans(
    table: Table, visits: Sequence[Visit], used: Collection[str], pools_sides: bool
) -> None:
    """Refuse a row for each region or mesh of a scan, which would pass for repeated scans."""
    if table.find("path") and not any(_SIDE_NAME.fullmatch(n.casefold()) for n in table.columns):
        sides = [surface_names.side(Path(path or "")) for path in table["path"]]
        table = replace(table, columns=table.columns | {"hemisphere": sides})
    for name in sorted(table.columns.keys() - set(map(table.find, used))):
        word = re.sub(r"[\W_]", "", name.casefold())
        if _PART_NAME.fullmatch(word) or (not pools_sides and _SIDE_NAME.fullmatch(word)):
            rows = {row for row in zip(visits, table[name], strict=True) if row[1]}
            parts = sorted({str(part) for _, part in rows})
            if len(dict(rows)) < len(rows) > len(parts):
                remedy = (
                    "glm tests them all if you leave out --mesh; else keep only the rows of one."
                    if word == "mesh"
                    else "Give each its own column, or keep only the rows of one. If they are "
                    "repeated scans, name them in a column session_id."
                )
                raise InputError(
                    f"the table gives a scan a row for each {name} ({some_of(parts, 3)}), which "
                    f"would pass for repeated scans. {remedy}"
                )


def _may_name_people(name: str, counts: Counter[str]) -> bool:
    if not _LEAST_PEOPLE <= len(counts) < counts.total() <= _MOST_ROWS_EACH * len(counts):
        return False
    if _ID_NAME.search(name) or len(set(counts.values())) == 1:
        return True
    # Ages, scores and dates repeat by chance.
    return not any(is_number(cell) or is_date(cell) for cell in counts)
