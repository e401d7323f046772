"""A table's scans with their variables and values, be those in its columns or in files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import Table, plain_name
from morphosphere.core.threads import threaded_map
from morphosphere.io.table_heads import first_cells
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import is_date, is_number
from morphosphere.stats.covariates import Source
from morphosphere.stats.people import ID_COLUMNS, SESSION_COLUMNS, first_column
from morphosphere.stats.units import require_alike_sizes, size_beside
from morphosphere.studies.design.enrolment import EnrolledScan, enrol
from morphosphere.studies.design.identities import LOOSE_ID_COLUMNS, loose_id_column
from morphosphere.studies.design.listing import (
    Listing,
    read_listing,
    read_sources,
    regional_listing,
)
from morphosphere.studies.glm.spaces.choice import SpaceFiles
from morphosphere.studies.glm.spaces.regions import RegionSpace
from morphosphere.studies.glm.spaces.space import Space
from morphosphere.studies.shapes.tables import file_label

# What the rows of a table without IDs are told apart by.
ROW = "row"
_ROW_NAME = "row_name"
# As aparcstats2table and asegstats2table head their IDs.
_FREESURFER_IDS = re.compile(r"measure:\w+|[lr]h\.[\w.]+\.\w+", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """Where a table's values lie, and what is joined to it."""

    files: SpaceFiles = field(default_factory=SpaceFiles)
    id_column: str | None = None
    covariates: Path | None = None
    phenotypes: Sequence[Path] | None = None

    def sources(self) -> list[Source]:
        """The tables of covariates."""
        return read_sources(self.covariates, self.phenotypes)


class Scans:
    """The scans of a listing that have all ``variables``, in order of ID.

    ``rows`` has the scan of each of the listing's rows, or why it has none.
    """

    def __init__(
        self,
        listing: Listing,
        sources: Sequence[Source],
        variables: Sequence[str],
        time: str | None = None,
    ) -> None:
        self.listing, self.tables = listing, [*sources, listing.source]
        enrolment = enrol(listing, sources, variables, time, needs_change=False, pools_sides=False)
        self.scans, reasons = enrolment.scans, enrolment.left_out
        known = {(scan.visit, scan.data): scan for scan in self.scans}
        self.rows: list[EnrolledScan | str] = [
            known.get((visit, data)) or reasons.get(str(visit)) or reasons[visit.person]
            for visit, data in zip(listing.source.visits, listing.scans, strict=True)
        ]

    @cached_property
    def ids(self) -> list[dict[str, str | None]]:
        """Each row's person and any session, as the table names and spells them if it does."""
        table, visits = self.listing.source.table, self.listing.source.visits
        person, session = self._id_column, first_column(table, SESSION_COLUMNS)
        columns: dict[str, list[str | None]] = {
            person or "participant_id": table[person] if person else [v.person for v in visits]
        }
        if session:
            columns[session] = table[session]
        elif not person and any(visit.session for visit in visits):
            columns["session_id"] = [visit.session or None for visit in visits]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @cached_property
    def labels(self) -> dict[EnrolledScan, str]:
        """A name for each scan's files, such as sub-01_ses-2, which no other scan has."""
        seen, labels = Counter[str](), {}
        for scan in self.scans:
            parts = zip(("sub", "ses"), scan.visit, strict=True)
            label = "_".join(f"{key}-{file_label(text)[-80:]}" for key, text in parts if text)
            seen[label.casefold()] += 1
            labels[scan] = label + (f"_run-{n}" if (n := seen[label.casefold()]) > 1 else "")
        return labels

    @property
    def _id_column(self) -> str | None:
        return first_column(self.listing.source.table, ID_COLUMNS)


class Measurements(Scans):
    """With ``columns``, the values lie in the table itself or, failing that, in those it lists.

    ``others`` are columns that hold no values, though a scan may lack them.
    """

    def __init__(
        self,
        path: Path,
        options: TableOptions,
        variables: Sequence[str],
        others: Sequence[str] = (),
        time: str | None = None,
    ) -> None:
        self.path, self.files, self._ids = path, options.files, None
        options.files.refuse_mixed()
        head, patterns, self.columns = first_cells(path), options.files.columns, list[str]()
        lists_files = "path" in map(plain_name, head)
        if patterns and (_matching(head, patterns) or not lists_files):
            table = _read_with(path, head, [options.id_column or "", *variables], patterns)
            self._ids = _ids_of(table, options.id_column, [*variables, *others])
            if not (has_ids := self._ids is not None):
                numbers: list[str | None] = [str(row + 1) for row in range(len(table))]
                table, self._ids = replace(table, columns=table.columns | {ROW: numbers}), ROW
            taken = [*variables, *others, _ROW_NAME]
            listing, self.columns = regional_listing(table, str(self._ids), patterns, taken)
            listing = listing._replace(has_ids=has_ids)
        elif lists_files:
            listing = read_listing(path)
        else:
            raise InputError(
                f"{path} has no column named path, to list maps or images. If it holds the values "
                "itself, name their columns by --columns."
            )
        super().__init__(listing, options.sources(), variables, time)

    @cached_property
    def space(self) -> Space:
        """Where the values lie."""
        if self.columns:
            return RegionSpace([(None, name) for name in self.columns])
        return self.files.space_of(self.path, self.scans)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of elements, and that of the components of each."""
        first = self.space.read(self.scans[0])
        return len(first), first.size // len(first)

    @cached_property
    def names(self) -> list[str]:
        """Of the elements, if they are regions; a hemisphere's letter comes first."""
        places = map(self.space.where, range(0 if self.space.measure else self.shape[0]))
        return ["_".join(filter(None, (place["hemi"], place["name"]))) for place in places]

    def read(self, scans: Sequence[EnrolledScan]) -> Floats:
        """(scans, elements, components). Maps keep the 32 bits that they were stored in."""
        values = np.empty((len(scans), *self.shape), np.float32 if self.space.measure else float)

        def read(row: int) -> None:
            if (own := self.space.read(scans[row])).size != values[row].size:
                raise InputError(
                    f"{scans[row].data[0]} holds {own.size // len(own)} values at each place, but "
                    f"{self.scans[0].data[0]} holds {self.shape[1]}."
                )
            values[row] = np.where(np.isfinite(own), own, np.nan).reshape(self.shape)

        threaded_map(read, range(len(scans)))
        sizes = np.array([size_beside(own, values[0]) for own in values])
        require_alike_sizes([scan.visit for scan in scans], sizes)
        return values

    @property
    def _id_column(self) -> str | None:
        return self._ids or super()._id_column


def _matching(cells: Sequence[str], patterns: Sequence[str]) -> list[str]:
    exact = set(map(plain_name, patterns))
    wild = [pattern.casefold() for pattern in patterns if set(pattern) & set("*?[")]
    return [
        cell
        for cell in cells
        if plain_name(cell) in exact or any(fnmatchcase(cell.casefold(), own) for own in wild)
    ]


def _read_with(path: Path, head: list[str], names: list[str], patterns: Sequence[str]) -> Table:
    """The header is the line with an ID or a variable or, without any, with a wanted column."""
    known = _matching(head, [*filter(None, names), *ID_COLUMNS, *LOOSE_ID_COLUMNS])
    return read_table(path, known or _matching(head, patterns)[:1] or list(patterns), _ROW_NAME)


def _ids_of(table: Table, given: str | None, variables: Sequence[str]) -> str | None:
    """By its name or, failing that, the first column of words that differ in every row."""
    if given:
        table[given]
        return table.find(given)
    if named := first_column(table, ID_COLUMNS) or loose_id_column(table):
        return named
    taken = {*map(table.find, variables), first_column(table, SESSION_COLUMNS)}
    for name, cells in table.columns.items():
        if _FREESURFER_IDS.fullmatch(name) and name == next(iter(table.columns)):
            return name
        words = {cell for cell in cells if cell and not (is_number(cell) or is_date(cell))}
        if name not in taken and len(words) == len(cells):
            return name
    return None
