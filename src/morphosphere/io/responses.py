"""MRtrix's response files: a row of zonal coefficients for each shell, by rising b."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import reading, write_text
from morphosphere.io.number_files import number_rows

_SAME_SHELL = 0.1


def read_response(path: Path | str, b: float, shells: Sequence[float] = ()) -> Floats:
    """The row for b. A file that does not name its shells must have the scan's ``shells``."""
    with reading(path := Path(path), "an MRtrix response", text=True):
        rows = number_rows(path)
        named = re.search(r"#\s*Shells:\s*([\d.,e+ ]+)", path.read_text("utf-8-sig"), re.IGNORECASE)
        if named:
            own = [float(value) for value in named[1].replace(",", " ").split()]
        elif all(len(row) == 1 for row in rows) or len(rows) == 1:
            own, rows = [b], [[value for row in rows for value in row]]
        else:
            own = [0.0, *shells] if len(rows) == len(shells) + 1 else list(shells)
        if len(own) != len(rows):
            raise InputError(
                f"has {len(rows)} rows for {len(own)} shell(s). Start it with a line such as "
                f"'# Shells: 0,{b:.0f}'."
            )
        nearest = int(np.abs(np.array(own) - b).argmin())
        if abs(own[nearest] - b) > _SAME_SHELL * b:
            raise InputError(f"is for b = {some_of(f'{x:g}' for x in own)}, not for {b:.0f}.")
        return np.array(rows[nearest])


def write_response(path: Path, response: Floats, b: float) -> Path:
    """One shell's row, with every digit, under a comment that gives its b-value."""
    return write_text(path, f"# Shells: {b:.0f}\n{' '.join(map(repr, response.tolist()))}\n")
