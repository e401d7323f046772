"""A table of fitted shapes: which scan, structure and side each one is."""

import re
from dataclasses import dataclass
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.table import Table
from morphosphere.io.coefficients import read_coefficients
from morphosphere.io.files import naming
from morphosphere.io.tables import read_table
from morphosphere.surface.shapes.series import mirrored
from morphosphere.surface.spharm.geometry import require_surface

# Each mean lies in the average place and pose that its members had in the scanner, in RAS mm.
MEAN_SPACE = "GroupMean"
_OWN_COLUMNS = {"path", "structure", "side"}
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}


@dataclass(frozen=True)
class Specimen:
    """One scan, or one side of it. ``cells`` are its other columns, to pass on to a model."""

    scan: str
    side: str | None
    cells: dict[str, str | None]
    shapes: dict[str, Spharm]

    @property
    def name(self) -> str:
        return f"{self.scan}_side-{self.side}" if self.side else self.scan

    @property
    def ids(self) -> dict[str, str | None]:
        cells = {name.casefold(): cell for name, cell in self.cells.items()}
        return {name: cells[name] for name in ("participant_id", "session_id") if name in cells}


def read_specimens(path: Path) -> list[Specimen]:
    """In order of name, each with every structure. Right sides are mirrored."""
    table = read_table(path, "path")
    if not table.find("participant_id"):
        raise InputError(f"{path} needs a column participant_id.")
    others = [name for name in table.columns if name.casefold() not in _OWN_COLUMNS]
    specimens: dict[tuple[str, str], Specimen] = {}
    listed: dict[Path, str] = {}
    for row, place in enumerate(table.places):
        ids = [_cell(table, "participant_id", row), _optional(table, "session_id", row)]
        scan = "_".join(file_label(one) for one in ids if one)
        side = _SIDES.get((given := _optional(table, "side", row)).casefold())
        if given and not side:
            raise InputError(f"{place}, column side: {given!r} is neither L nor R.")
        fresh = Specimen(scan, side, {name: table.columns[name][row] for name in others}, {})
        specimen = specimens.setdefault((scan, side or ""), fresh)
        structure = _optional(table, "structure", row) or "shape"
        if structure in specimen.shapes or specimen.cells != fresh.cells:
            raise InputError(
                f"{place} repeats {specimen.name}. Tell scans apart by session_id, and a scan's "
                "rows by structure or side; their other columns must agree."
            )
        file = path.parent / _cell(table, "path", row)
        if (earlier := listed.setdefault(file.resolve(), place)) != place:
            raise InputError(f"{earlier} and {place} name the same file, {file}.")
        with naming(file):
            require_surface(shape := read_coefficients(file))
        specimen.shapes[structure] = mirrored(shape) if side == "R" else shape
    structures = {name for specimen in specimens.values() for name in specimen.shapes}
    for specimen in specimens.values():
        if lacking := sorted(structures - set(specimen.shapes)):
            raise InputError(f"{path}: {specimen.name} has no row for {lacking[0]}.")
    if not specimens or len(set(map(file_label, structures))) < len(structures):
        raise InputError(f"{path} needs rows, and structures whose names differ in their letters.")
    return [specimens[key] for key in sorted(specimens)]


def file_label(text: str) -> str:
    """The part of a cell that is safe in a file name."""
    return re.sub(r"[^\w-]|_", "", text).lstrip("-") or "unnamed"


def _cell(table: Table, column: str, row: int) -> str:
    if not (cell := table[column][row]):
        raise InputError(f"{table.places[row]}, column {column}: the value is missing.")
    return cell


def _optional(table: Table, column: str, row: int) -> str:
    """A column may be absent, but not half filled."""
    return _cell(table, column, row) if table.find(column) and any(table[column]) else ""
