"""Scans' global values as covariates."""

from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.limits import MAX_TEXT_BYTES, require_size
from morphosphere.core.table import Table
from morphosphere.io.files import reading
from morphosphere.io.packs import file_size, read_text
from morphosphere.stats.columns import numbers
from morphosphere.studies.listed_files import listed_rows
from morphosphere.studies.surfaces.totals import MODEL


def global_columns(listing: Table, folder: Path, names: Sequence[str]) -> Table:
    """A row for each scan, from a listing of their tables of global values.

    A scan may be listed with several, and the first that has a value counts. Refuses a value
    that was obtained in different ways.
    """
    ids = [name for name in ("participant_id", "session_id") if listing.find(name)]
    rows: dict[tuple[str | None, ...], dict[str, str | None]] = {}
    sources: dict[str, dict[str | None, list[str]]] = {name: {} for name in names}
    for listed in listed_rows(listing, folder):
        scan = (listed["participant_id"], *map(listed.get, ids[1:]))
        row, own = rows.setdefault(scan, {}), _values_in(listed.file("path"))
        for name in names:
            if name not in row and (found := own.get(name.casefold())):
                row[name] = found[0]
                sources[name].setdefault(found[1], []).append("_".join(filter(None, scan)))
    for name, scans in sources.items():
        if len(scans) > 1:
            ways = "; ".join(f"{source} for {some_of(who)}" for source, who in scans.items())
            are_images = all(str(source).startswith(MODEL) for source in scans)
            remedy = (
                "Use images of one kind" if are_images else "Restore the missing stats/aseg.stats"
            )
            raise InputError(
                f"{name} comes from different sources, which would pass for a difference between "
                f"people: {ways}. {remedy}, or name those scans in --exclude."
            )
    columns = {name: [scan[place] for scan in rows] for place, name in enumerate(ids)}
    columns |= {name: [row.get(name) for row in rows.values()] for name in names}
    for name in names:
        numbers(name, columns[name], ["_".join(filter(None, scan)) for scan in rows])
    return Table(columns, [f"the scans' global values line {k + 2}" for k in range(len(rows))])


def _values_in(path: Path) -> dict[str, tuple[str, str]]:
    """Each value and its source, by name in lower case. ``read_table`` would be far slower."""
    with reading(path, "a table from global-values", text=True):
        require_size(MAX_TEXT_BYTES, file_size(path))
        header, *rows = (line.split("\t") for line in read_text(path).splitlines())
        if header != ["name", "value", "source"]:
            raise InputError("needs the columns name, value and source, as global-values has them.")
        return {name.casefold(): (value, source) for name, value, source in rows}
