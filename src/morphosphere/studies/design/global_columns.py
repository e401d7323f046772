"""Scans' global values as covariates."""

from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table, plain_name
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import numbers


def global_columns(listing: Table, folder: Path, names: Sequence[str]) -> Table:
    """A row for each scan, from a listing of their tables of global values.

    A scan may be listed with several, and the first that has a value counts. Refuses a value
    that was obtained in different ways.
    """
    ids = [name for name in ("participant_id", "session_id") if listing.find(name)]
    rows: dict[tuple[str | None, ...], dict[str, str | None]] = {}
    sources: dict[str, dict[str | None, list[str]]] = {name: {} for name in names}
    for path, *scan in zip(listing["path"], *(listing[name] for name in ids), strict=True):
        row = rows.setdefault(tuple(scan), {})
        table = read_table(folder / str(path), "name")
        cells = zip(table["name"], table["value"], table["source"], strict=True)
        own = {plain_name(name or ""): (value, source) for name, value, source in cells}
        for name in names:
            if name not in row and (found := own.get(plain_name(name))):
                row[name] = found[0]
                sources[name].setdefault(found[1], []).append("_".join(filter(None, scan)))
    for name, scans in sources.items():
        if len(scans) > 1:
            ways = "; ".join(f"{source} for {some_of(who)}" for source, who in scans.items())
            raise InputError(
                f"{name} comes from different sources, which would pass for a difference between "
                f"people: {ways}. Restore the missing stats/aseg.stats, or name those scans in "
                "--exclude."
            )
    columns = {name: [scan[place] for scan in rows] for place, name in enumerate(ids)}
    columns |= {name: [row.get(name) for row in rows.values()] for name in names}
    for name in names:
        numbers(name, columns[name], ["_".join(filter(None, scan)) for scan in rows])
    return Table(columns, [f"the scans' global values line {k + 2}" for k in range(len(rows))])
