"""A scan's global values, each from the best file that has it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io import freesurfer_stats, surfaces
from morphosphere.io.files import reading
from morphosphere.io.freesurfer_stats import GLOBAL_NAMES, STRUCTURES
from morphosphere.io.tables import read_table
from morphosphere.io.volumes import shared_label_map

FREESURFER, SURFACES, VOXELS = "FreeSurfer", "surfaces", "voxel counts"
MODEL = "the built-in model"
# FreeSurfer's BrainSegVol leaves out the brain stem; its ventricles include CSF and the plexus.
_BRAIN_STEM, _VENTRICLES = 16, [4, 5, 14, 15, 24, 31, 43, 44, 63, 72]


class GlobalValue(NamedTuple):
    """Values of different sources are not to be pooled."""

    value: float
    source: str


def global_values(
    stats: Sequence[Path],
    talairach: Path | None,
    unfixed: Sequence[Path],
    segmentation: Path | None,
    cortex: dict[str, float],
) -> dict[str, GlobalValue]:
    """FreeSurfer's own figure goes before one from ``cortex``, and that before a voxel count."""
    own = {
        f"{_side(path)}SurfaceHoles": float(freesurfer_stats.read_holes(path)) for path in unfixed
    }
    own = _with_sums(own) | ({"eTIV": freesurfer_stats.read_etiv(talairach)} if talairach else {})
    for path in reversed(stats):
        own |= freesurfer_stats.read_stats(path)
    counted = _counted(shared_label_map(segmentation)) if segmentation else {}
    found = {
        name: GlobalValue(value, source)
        for source, values in ((VOXELS, counted), (SURFACES, cortex), (FREESURFER, own))
        for name, value in values.items()
        if np.isfinite(value)
    }
    return {name: found[name] for name in (*GLOBAL_NAMES, *found) if name in found}


def model_values(
    volumes: Path | None, intracranial: float | None, skull_stripped: bool
) -> dict[str, GlobalValue]:
    """What the built-in model found. A structure's volume is the sum of its probabilities."""
    found, image = {}, "a skull-stripped image" if skull_stripped else "a whole head"
    if intracranial is not None:
        found["eTIV"] = GlobalValue(round(intracranial, 1), f"{MODEL} in {image}")
    if volumes:
        table = read_table(volumes, "name")
        with reading(volumes, "a table of volumes from segment", text=True):
            rows = zip(table["name"], table["expected_volume_mm3"], strict=True)
            found |= {str(n): GlobalValue(round(float(size), 1), MODEL) for n, size in rows if size}
    return found


def cortex_totals(
    masks: Sequence[Path], areas: Sequence[Path], thickness: Sequence[Path], volumes: Sequence[Path]
) -> dict[str, float]:
    """Within each hemisphere's mask, as mris_anatomical_stats has them.

    Both sides' mean thickness is weighted by their areas, as FreeSurfer's manual advises.
    """
    inside = {_side(path): surfaces.read_single_map(path) > 0 for path in masks}

    def cortical(path: Path) -> Floats:
        if (side := _side(path)) not in inside:
            raise InputError(f"{path} needs the mask of its hemisphere, in --masks.")
        return surfaces.read_single_map(path, len(inside[side]))[inside[side]]

    found = {f"{_side(path)}WhiteSurfArea": float(np.nansum(cortical(path))) for path in areas}
    found |= {f"{_side(path)}CortexVol": float(np.nansum(cortical(path))) for path in volumes}
    found = _with_sums(found)
    found |= {f"{_side(p)}MeanThickness": float(np.nanmean(cortical(p))) for p in thickness}
    if {"lhMeanThickness", "rhMeanThickness", "WhiteSurfArea"} <= found.keys():
        parts = (found[f"{s}MeanThickness"] * found[f"{s}WhiteSurfArea"] for s in ("lh", "rh"))
        found["MeanThickness"] = sum(parts) / found["WhiteSurfArea"]
    return found


def _counted(image: Volume) -> dict[str, float]:
    keys = image.labels.ravel(order="K")
    volumes = np.bincount(keys[keys > 0], minlength=1 + max(STRUCTURES)) * image.voxel_volume
    volumes = volumes.round(1)
    brain = float(volumes.sum() - volumes[_BRAIN_STEM])
    found = {"BrainSegVol": brain, "BrainSegVolNotVent": brain - float(volumes[_VENTRICLES].sum())}
    named = ((name, float(volumes[key])) for key, name in STRUCTURES.items())
    return found | {name: volume for name, volume in named if name in GLOBAL_NAMES}


def _with_sums(values: dict[str, float]) -> dict[str, float]:
    """A total needs both hemispheres."""
    names = (name[2:] for name in values if name.startswith("lh") and f"rh{name[2:]}" in values)
    return values | {name: values[f"lh{name}"] + values[f"rh{name}"] for name in names}


def _side(path: Path) -> str:
    if (hemi := surfaces.hemisphere(path)) is None:
        raise InputError(f"{path} does not say which hemisphere it is. Put lh. or rh. in its name.")
    return f"{hemi.lower()}h"
