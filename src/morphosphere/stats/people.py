"""Match people across tables by ID, never by row order."""

import difflib
from collections.abc import Iterable, Sequence

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table


def bare_id(text: str) -> str:
    """An ID without its ``sub-`` prefix. IDs are text: 1 and 01 are different people."""
    return text[4:] if text.casefold().startswith("sub-") else text


def rows_by_person(table: Table, id_column: str, variables: Sequence[str]) -> dict[str, list[int]]:
    """Each person's rows. Refuses rows of one person that disagree on a variable."""
    rows: dict[str, list[int]] = {}
    for index, cell in enumerate(table[id_column]):
        if cell is None:
            raise InputError(f"{table.places[index]}, column {id_column}: the value is missing.")
        rows.setdefault(bare_id(cell), []).append(index)
    for name in variables:
        cells = table[name]
        for person, (first, *others) in rows.items():
            for other in others:
                if (cells[first] or "").casefold() != (cells[other] or "").casefold():
                    raise InputError(
                        f"{person} has more than one row, and they disagree on {name}: "
                        f"{cells[first] or 'n/a'} on {table.places[first]}, "
                        f"{cells[other] or 'n/a'} on {table.places[other]}. One person's rows are "
                        "not independent; keep one of them."
                    )
    return rows


def near_match(person: str, candidates: Iterable[str]) -> str | None:
    """The candidate that was most likely meant."""
    plain = {candidate.casefold().lstrip("0"): candidate for candidate in candidates}
    wanted = person.casefold().lstrip("0")
    close = [wanted] if wanted in plain else difflib.get_close_matches(wanted, plain, 1, 0.8)
    return plain[close[0]] if close else None
