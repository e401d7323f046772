"""MRtrix's response files: a row of zonal coefficients for each shell, by rising b."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import reading, write_text
from morphosphere.io.number_files import as_matrix, number_rows

_KIND = "an MRtrix response"
_SAME_SHELL, _UNWEIGHTED = 0.1, 100


def read_response(path: Path | str, b: float, shells: Sequence[float] = ()) -> Floats:
    """The row for b. A file that does not name its shells must have the scan's ``shells``."""
    with reading(path := Path(path), _KIND, text=True):
        rows, own = number_rows(path), _comment(path, "Shells")
        if not own and (all(len(row) == 1 for row in rows) or len(rows) == 1):
            own, rows = [b], [[value for row in rows for value in row]]
        return np.array(_rows_at([b], rows, own, shells)[0])


def read_tissue_response(path: Path, b: Sequence[float], shells: Sequence[float]) -> Floats:
    """The rows (len(b), terms) for several b-values, of which the first may be 0."""
    with reading(path, _KIND, text=True):
        return as_matrix(_rows_at(b, number_rows(path), _comment(path, "Shells"), shells))


def read_level(path: Path) -> float:
    """The ``level`` that ``write_response`` was given; NaN for another program's file."""
    with reading(path, _KIND, text=True):
        return next((level for level in _comment(path, "Unweighted") if level > 0), math.nan)


def write_response(
    path: Path, response: Floats, b: float | Floats, level: float = math.nan
) -> Path:
    """A row for each b, with every digit, under a comment that gives the b-values.

    ``level``, the first coefficient at b = 0, goes in a second comment.
    """
    lines = ["# Shells: " + ",".join(f"{value:.0f}" for value in np.ravel(b))]
    lines += [f"# Unweighted: {level!r}"] if level > 0 else []
    lines += (" ".join(map(repr, row)) for row in response.reshape(np.size(b), -1).tolist())
    return write_text(path, "\n".join(lines) + "\n")


def _comment(path: Path, name: str) -> list[float]:
    found = re.search(rf"#\s*{name}:[ \t]*([\d.,e+\- ]+)", path.read_text("utf-8-sig"), re.I)
    return [float(value) for value in found[1].replace(",", " ").split()] if found else []


def _rows_at(
    wanted: Sequence[float], rows: list[list[float]], own: list[float], shells: Sequence[float]
) -> list[list[float]]:
    own = own or ([0.0, *shells] if len(rows) == len(shells) + 1 else list(shells))
    if len(own) != len(rows):
        example = ",".join(f"{b:.0f}" for b in sorted({0, *wanted}))
        raise InputError(
            f"has {len(rows)} rows for {len(own)} shell(s). Start it with a line such as "
            f"'# Shells: {example}'."
        )
    nearest = [int(np.abs(np.array(own) - b).argmin()) for b in wanted]
    for b, row in zip(wanted, nearest, strict=True):
        if abs(own[row] - b) > (_SAME_SHELL * b or _UNWEIGHTED):
            raise InputError(f"is for b = {some_of(f'{x:g}' for x in own)}, not for {b:.0f}.")
    return [rows[row] for row in nearest]
