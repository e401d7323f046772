"""A table of fitted shapes: which scan, structure and side each one is."""

import re
from dataclasses import dataclass
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.sides import side_of
from morphosphere.io.coefficients import read_coefficients
from morphosphere.io.files import naming, require_content
from morphosphere.studies.listed_files import ListedRow, read_listed
from morphosphere.surface.shapes.series import mirrored
from morphosphere.surface.spharm.geometry import require_surface

# Each mean lies in the average place and pose that its members had in the scanner, in RAS mm.
MEAN_SPACE = "GroupMean"


@dataclass(frozen=True)
class Specimen:
    """One scan, or one side of it. ``cells`` are its other columns, to pass on to a model."""

    scan: str
    side: str | None
    cells: dict[str, str | None]
    files: dict[str, Path]

    def shape(self, structure: str) -> Spharm:
        """Read anew, since a large cohort's do not fit in memory. A right side is mirrored."""
        shape = read_shape(self.files[structure])
        return mirrored(shape) if self.side == "R" else shape

    @property
    def cells_and_side(self) -> dict[str, str | None]:
        """Its row in a table of results."""
        return self.cells | ({"side": self.side} if self.side else {})

    @property
    def name(self) -> str:
        """The scan and any side, as file names have them."""
        return f"{self.scan}_side-{self.side}" if self.side else self.scan

    @property
    def ids(self) -> dict[str, str | None]:
        """The person and any session, as the table spells them."""
        cells = {name.casefold(): cell for name, cell in self.cells.items()}
        return {name: cells[name] for name in ("participant_id", "session_id") if name in cells}


def read_specimens(path: Path) -> list[Specimen]:
    """In order of name, each with a file for every structure."""
    specimens: dict[tuple[str, str], Specimen] = {}
    listed: dict[Path, str] = {}
    for row in read_listed(path, "path", "participant_id")[1]:
        ids = [row["participant_id"], _optional(row, "session_id")]
        scan = "_".join(file_label(one) for one in ids if one)
        side = side_of(given := _optional(row, "side"))
        if given and not side:
            raise InputError(f"{row.place}, column side: {given!r} is neither L nor R.")
        fresh = Specimen(scan, side, row.cells_but("path", "structure", "side"), {})
        specimen = specimens.setdefault((scan, side or ""), fresh)
        structure = _optional(row, "structure") or "shape"
        if structure in specimen.files or specimen.cells != fresh.cells:
            raise InputError(
                f"{row.place} repeats {specimen.name}. Tell scans apart by session_id, and a "
                "scan's rows by structure or side; their other columns must agree."
            )
        file = row.file("path")
        if (earlier := listed.setdefault(file.resolve(), row.place)) != row.place:
            raise InputError(f"{earlier} and {row.place} name the same file, {file}.")
        require_content(file)
        specimen.files[structure] = file
    structures = {name for specimen in specimens.values() for name in specimen.files}
    for specimen in specimens.values():
        if lacking := sorted(structures - set(specimen.files)):
            raise InputError(f"{path}: {specimen.name} has no row for {lacking[0]}.")
    if not specimens or len(set(map(file_label, structures))) < len(structures):
        raise InputError(f"{path} needs rows, and structures whose names differ in their letters.")
    return [specimens[key] for key in sorted(specimens)]


def file_label(text: str) -> str:
    """The part of a cell that is safe in a file name."""
    return re.sub(r"[^\w-]|_", "", text).lstrip("-") or "unnamed"


def read_shape(path: Path) -> Spharm:
    """Coefficients that must be those of a surface."""
    with naming(path):
        require_surface(shape := read_coefficients(path))
    return shape


def _optional(row: ListedRow, column: str) -> str:
    """A column may be absent, but not half filled."""
    return row[column] if row.table.find(column) and any(row.table[column]) else ""
