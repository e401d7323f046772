"""Values of named regions, in tables."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.interfaces.enrolment import Scan
from morphosphere.interfaces.spaces.space import Space
from morphosphere.io.files import naming
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import numbers
from morphosphere.stats.domain import Domain


class Regions(Space):
    """The columns of a table with a row for each scan. Results go into one table."""

    elements, measure = "regions", None

    def __init__(self, names: Sequence[tuple[str | None, str]]) -> None:
        self._names = names

    @cached_property
    def domain(self) -> Domain:
        return Domain(
            sparse.csr_array((len(self._names),) * 2, dtype=bool), np.ones(len(self._names))
        )

    def read(self, scan: Scan) -> Floats:
        return np.array(scan.data, float)

    def where(self, element: int) -> dict[str, Any]:
        return dict(zip(("hemi", "name"), self._names[element], strict=True))

    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        return {}


class RegionFiles(Regions):
    """Each scan has its own tables, with a row for each region. They are matched by ``name``."""

    def __init__(self, folder: Path, scans: Sequence[Scan], columns: Sequence[str]) -> None:
        self._known = {scan: self._rows(folder, scan, columns) for scan in scans}
        super().__init__(list(dict.fromkeys(name for own in self._known.values() for name in own)))

    def read(self, scan: Scan) -> Floats:
        own = self._known[scan]
        missing = np.nan * next(iter(own.values()), np.zeros(1))
        return np.array([own.get(name, missing) for name in self._names])

    @staticmethod
    def _rows(folder: Path, scan: Scan, columns: Sequence[str]) -> dict[Any, Floats]:
        rows: dict[Any, Floats] = {}
        for side, file in zip("LR" if scan.data[1:] else [None], scan.data, strict=True):
            table = read_table(path := folder / str(file), "name")
            with naming(path):
                if twice := {name for name in table["name"] if table["name"].count(name) > 1}:
                    raise InputError(
                        f"has more than one row for {some_of(sorted(map(str, twice)))}."
                    )
                values = np.column_stack(
                    [numbers(c, table[c], table.places) for c in table.matching(columns)]
                )
            rows |= {(side, name): row for name, row in zip(table["name"], values, strict=True)}
        return rows
