"""3D Slicer's point lists, and the frames that it names in them and in meshes."""

import csv
import re
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES, require_size
from morphosphere.io.files import read_json, reading

_DIRECTIONS = dict(zip("RASLPI", np.vstack([np.eye(3), -np.eye(3)]), strict=True))
_NUMBERED_FRAMES = {"0": "RAS", "1": "LPS", "2": "IJK"}
_FRAME = re.compile(r"(?im)^\W*(?:Coordinate[ _]?System|Space) *[=:] *(\w+)")
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 1e-3, "nm": 1e-6}
_HEAD = 4096
_STATUS_COLUMN, _PLACED = 14, "2"


def to_ras(points: Floats, frame: str) -> Floats:
    """Points or directions (n, 3) whose axes point as three letters say, such as LPS."""
    letters = frame.strip().upper()
    axes = np.array([_DIRECTIONS.get(letter, np.zeros(3)) for letter in letters])
    if len(axes) != 3 or not np.linalg.det(axes):
        raise InputError(f"gives its coordinates in {frame!r}. Save them in RAS or LPS.")
    return np.asarray(points @ axes)


def declared_frame(path: Path) -> str:
    """What a line such as ``# CoordinateSystem = LPS`` above a table says; else RAS."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        named = _FRAME.search(file.read(_HEAD))
    return _NUMBERED_FRAMES.get(named[1], named[1]) if named else "RAS"


def is_markups(path: Path) -> bool:
    """Whether the name is that of a point list, ``.fcsv`` or ``.mrk.json``."""
    return path.suffix.lower() in (".fcsv", ".json")


def read_markups(path: Path) -> Floats:
    """The points (n, 3) that have been placed, in RAS and mm."""
    with reading(path, "Slicer's markups", text=True):
        points = (_listed if path.suffix.lower() == ".fcsv" else _in_json)(path)
        if not len(points) or not np.isfinite(points).all():
            raise InputError("holds no points, or one without a position.")
        return points


def _listed(path: Path) -> Floats:
    """Slicer 5 adds two cells that its header does not name; the first is the point's status."""
    require_size(MAX_TEXT_BYTES, path.stat().st_size)
    lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    rows = csv.reader(line for line in lines if not line.startswith("#"))
    placed = [row[1:4] for row in rows if row[_STATUS_COLUMN:][:1] in ([], [""], [_PLACED])]
    return to_ras(np.array(placed, float).reshape(len(placed), 3), declared_frame(path))


def _in_json(path: Path) -> Floats:
    parts: list[Floats] = [np.empty((0, 3))]
    for markup in read_json(path)["markups"]:
        unit = markup.get("coordinateUnits", "mm")
        unit = unit if isinstance(unit, str) else unit[0]
        if unit not in _MM_PER_UNIT:
            raise InputError(f"gives its coordinates in {unit!r}. Save them in mm.")
        placed = [
            point["position"]
            for point in markup.get("controlPoints", [])
            if point.get("positionStatus", "defined") == "defined"
        ]
        points = np.array(placed, float).reshape(len(placed), 3) * _MM_PER_UNIT[unit]
        parts.append(to_ras(points, markup.get("coordinateSystem", "LPS")))
    return np.vstack(parts)
