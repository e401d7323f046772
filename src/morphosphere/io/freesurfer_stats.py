"""A brain's global values, from FreeSurfer's files and under its names."""

import re
from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES, require_size
from morphosphere.io import freesurfer
from morphosphere.io.files import reading
from morphosphere.io.lookup import ASEG

STRUCTURES = ASEG | {
    85: "Optic-Chiasm",
    251: "CC_Posterior",
    252: "CC_Mid_Posterior",
    253: "CC_Central",
    254: "CC_Mid_Anterior",
    255: "CC_Anterior",
}
_OF_EACH_SIDE = ("MeanThickness", "WhiteSurfArea", "CortexVol", "CerebralWhiteMatterVol")
# What a formula may name, in the order of the tables.
GLOBAL_NAMES = (
    *("eTIV", "BrainSegVol", "BrainSegVolNotVent", "SupraTentorialVol"),
    *("SupraTentorialVolNotVent", "TotalGrayVol", "SubCortGrayVol", "VentricleChoroidVol"),
    *(side + name for name in (*_OF_EACH_SIDE, "SurfaceHoles") for side in ("", "lh", "rh")),
    *(name for _, name in sorted(STRUCTURES.items()) if "Cerebral" not in name),
)
# By the names that other releases give them.
_RENAMED = {"ICV": "eTIV", "Thalamus-Proper": "Thalamus", "CorticalWhite": "CerebralWhite"}
# Release 6 leaves out the comma after one short name.
_MEASURE = re.compile(r"^# Measure [^,]+, *([\w-]+)[, ].*, *([^,\s]+), *[^,\n]+$", re.MULTILINE)
_ROWS = re.compile(r"^# NRows +(\d+)", re.MULTILINE)
# Of one hemisphere's table, whose name they do not bear.
_OF_SURFACE = ("NumVert", "WhiteSurfArea", "PialSurfArea", "MeanThickness")
# The volume that FreeSurfer takes its atlas's head to have.
_ATLAS_VOLUME_MM3 = 1_948_106


def read_stats(path: Path) -> dict[str, float]:
    """The whole brain's measures in aseg.stats or ?h.aparc.stats, and the structures' volumes."""
    with reading(path, "a table of FreeSurfer's, such as aseg.stats", text=True):
        require_size(MAX_TEXT_BYTES, path.stat().st_size)
        text = path.read_text("utf-8", errors="replace")
        found = {name: float(value) for name, value in _MEASURE.findall(text)}
        header = re.search(r"^# ColHeaders +(.*)", text, re.MULTILINE)
        if not header:
            raise InputError("is cut short, or is no table of FreeSurfer's: it has no ColHeaders.")
        if "Volume_mm3" in (columns := header[1].split()):
            rows = [row for line in text.splitlines() if (row := line.split()) and row[0][0] != "#"]
            declared = _ROWS.search(text)
            if any(len(r) != len(columns) for r in rows) or (
                declared and int(declared[1]) != len(rows)
            ):
                raise InputError(f"is cut short after {len(rows)} structures. Restore it.")
            name, volume = columns.index("StructName"), columns.index("Volume_mm3")
            found |= {row[name]: float(row[volume]) for row in rows}
    return {_todays(name): value for name, value in found.items() if name not in _OF_SURFACE}


def read_etiv(path: Path) -> float:
    """The estimated total intracranial volume in mm^3, from mri/transforms/talairach.xfm."""
    with reading(path, "a linear transform in MNI's format", text=True):
        require_size(MAX_TEXT_BYTES, path.stat().st_size)
        numbers = path.read_text("latin-1").partition("Linear_Transform =")[2].partition(";")[0]
        scale = np.linalg.det(np.array(numbers.split(), float).reshape(3, 4)[:, :3])
        if not scale > 0:
            raise InputError("flattens or mirrors the head, so it gives no eTIV.")
    return float(_ATLAS_VOLUME_MM3 / scale)


def read_holes(path: Path) -> int:
    """The handles of ?h.orig.nofix, from Euler's formula, as SurfaceHoles counts them."""
    with reading(path, "a surface"):
        mesh = freesurfer.read_mesh(path, to_scanner=False)
    return round(1 - (mesh.n_vertices - len(mesh.faces) / 2) / 2)


def _todays(name: str) -> str:
    for old, new in _RENAMED.items():
        name = name.replace(old, new)
    return name
