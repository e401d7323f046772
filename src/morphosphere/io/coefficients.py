"""Stored SPHARM coefficients: a NumPy ``.npz`` archive that needs no pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.harmonics import Spharm
from morphosphere.io.archives import open_archive

FORMAT = "morphosphere-spharm"
FORMAT_VERSION = 1
FRAME = "registered_to"


def write_coefficients(
    path: Path | str, series: Spharm, hemi: str | None = None, *, registered_to: str | None = None
) -> Path:
    """Store the unweighted coefficients with their bandwidth, and the side if it is known.

    ``registered_to`` names the template of the sphere that they were fitted on.
    """
    path = Path(path)
    noted: dict[str, Any] = {FRAME: registered_to} if registered_to else {}
    np.savez(
        path,
        format=FORMAT,
        format_version=FORMAT_VERSION,
        coefficients=series.coefficients,
        degree=series.degree,
        bandwidth=series.bandwidth,
        hemisphere=hemi or "",
        **noted,
    )
    return path


def read_coefficients(path: Path | str) -> Spharm:
    """The series that ``write_coefficients`` stored."""
    with open_archive(Path(path), FORMAT, FORMAT_VERSION) as stored:
        return Spharm(stored["coefficients"], float(stored["bandwidth"]))


def registration(path: Path) -> str | None:
    """What ``write_coefficients`` was told that the sphere is registered to."""
    with open_archive(path, FORMAT, FORMAT_VERSION) as stored:
        return str(stored.get(FRAME, "")) or None
