"""Points in scanner RAS, from a table or from 3D Slicer's markups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io import slicer
from morphosphere.io.tables import read_table
from morphosphere.stats.columns import numbers

_NORMAL = ("nx", "ny", "nz")
# Slicer's tables name their columns after the directions of the axes.
_NAMED_AXES = ("lps", "ras")


def read_points(path: Path) -> tuple[Floats, Floats | None]:
    """Points (n, 3), and their normals if the file has them."""
    if slicer.is_markups(path):
        return slicer.read_markups(path), None
    table = read_table(path, ("x", "l", "r"))
    named = [axes for axes in _NAMED_AXES if all(map(table.find, axes)) and not table.find("x")]
    columns, frame = (named[0], named[0]) if named else ("xyz", slicer.declared_frame(path))
    points = slicer.to_ras(read_vectors(table, columns), frame)
    has_normals = any(map(table.find, _NORMAL))
    return points, slicer.to_ras(read_vectors(table, _NORMAL), frame) if has_normals else None


def read_vectors(table: Table, columns: Sequence[str]) -> Floats:
    """(rows, columns) of numbers, none of which may be missing."""
    values = np.column_stack([numbers(name, table[name], table.places) for name in columns])
    if len(gaps := np.argwhere(np.isnan(values))):
        row, column = gaps[0]
        raise InputError(f"{table.places[row]}, column {columns[column]}: the value is missing.")
    return values
