"""Values of named regions, in tables."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import plain_name
from morphosphere.io import surface_names
from morphosphere.io.files import naming
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import numbers
from morphosphere.stats.domain import Domain
from morphosphere.stats.impossible import regional_values
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.glm.spaces.space import Space, column_sides


class RegionSpace(Space):
    """The columns of a table with a row for each scan. Results go into one table."""

    elements, measure = "regions", None

    def __init__(self, names: Sequence[tuple[str | None, str]]) -> None:
        self._names = names

    @cached_property
    def domain(self) -> Domain:
        """Of equal size, and without neighbours."""
        return Domain(
            sparse.csr_array((len(self._names),) * 2, dtype=bool), np.ones(len(self._names))
        )

    def read(self, scan: EnrolledScan) -> Floats:
        """From the scan's own cells."""
        return np.array(scan.data, float)

    def where(self, element: int) -> dict[str, Any]:
        """Its side and name."""
        return dict(zip(("hemi", "name"), self._names[element], strict=True))

    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        """Regions have no maps."""
        return {}


class RegionFiles(RegionSpace):
    """Each scan has its own tables, with a row for each region. They are matched by ``name``.

    ``measures`` are the columns that were found, in the order of a region's values.
    """

    def __init__(self, folder: Path, scans: Sequence[EnrolledScan], columns: Sequence[str]) -> None:
        sides = column_sides([*map(_named_side, zip(*(scan.data for scan in scans), strict=True))])
        known = [self._rows(folder, scan, sides, columns) for scan in scans]
        super().__init__(list(dict.fromkeys(name for own in known for name in own)))
        measures = list(dict.fromkeys(m for own in known for row in own.values() for m in row))
        self.measures, values = measures, np.empty((len(scans), len(self._names), len(measures)))
        for k, region in enumerate(self._names):
            places = [f"{scan.data[sides.index(region[0])]}, region {region[1]}" for scan in scans]
            for m, measure in enumerate(measures):
                found = np.array([own.get(region, {}).get(measure, np.nan) for own in known])
                values[:, k, m] = regional_values(measure, found, places)
        self._known = dict(zip(scans, values, strict=True))

    def read(self, scan: EnrolledScan) -> Floats:
        """(regions, columns), with NaN for a region that the scan lacks."""
        return np.asarray(self._known[scan])

    @staticmethod
    def _rows(
        folder: Path, scan: EnrolledScan, sides: Sequence[str | None], columns: Sequence[str]
    ) -> dict[Any, dict[str, float]]:
        rows: dict[Any, dict[str, float]] = {}
        for side, file in zip(sides, scan.data, strict=True):
            table = read_table(path := folder / str(file), "name")
            with naming(path):
                if twice := {name for name in table["name"] if table["name"].count(name) > 1}:
                    raise InputError(
                        f"has more than one row for {some_of(sorted(map(str, twice)))}."
                    )
                values = {
                    plain_name(column): numbers(column, table[column], table.places)
                    for column in table.matching(columns)
                }
            for row, name in enumerate(table["name"]):
                rows[side, name] = {measure: own[row] for measure, own in values.items()}
        return rows


def _named_side(files: Sequence[object]) -> str | None:
    """None for a mixture, as where each patient's affected side is listed."""
    sides = {surface_names.side(Path(str(file))) for file in files}
    return sides.pop() if len(sides) == 1 else None
