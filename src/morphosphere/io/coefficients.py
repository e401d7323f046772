"""Stored SPHARM coefficients: a NumPy ``.npz`` archive that needs no pickle."""

from pathlib import Path

import numpy as np

from morphosphere.core.harmonics import Spharm
from morphosphere.io.archives import open_archive

FORMAT = "morphosphere-spharm"
FORMAT_VERSION = 1


def write_coefficients(path: Path, series: Spharm, hemi: str | None = None) -> Path:
    """Store the unweighted coefficients with their bandwidth, and the side if it is known."""
    np.savez(
        path,
        format=FORMAT,
        format_version=FORMAT_VERSION,
        coefficients=series.coefficients,
        degree=series.degree,
        bandwidth=series.bandwidth,
        hemisphere=hemi or "",
    )
    return path


def read_coefficients(path: Path | str) -> Spharm:
    """The series that ``write_coefficients`` stored."""
    with open_archive(Path(path), FORMAT, FORMAT_VERSION) as stored:
        return Spharm(stored["coefficients"], float(stored["bandwidth"]))
