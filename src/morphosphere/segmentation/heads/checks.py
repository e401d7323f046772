"""Whether the built-in model's result can be trusted. Each complaint reads on from "it is"."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.segmentation.checks import MISALIGNED, odd_sizes
from morphosphere.segmentation.heads.finding import Head
from morphosphere.segmentation.heads.layout import NAMES
from morphosphere.segmentation.rasters import rotation_of

_LEAST_COVERAGE, _MOST_DEGREES, _SIZES = 0.92, 60, (0.6, 1.45)
_COARSE_MM, _TOO_COARSE_MM, _DOUBTFUL, _HOPELESS = 2.1, 6.1, 1.2, 1.8
_MOST_BLANK_MM3 = 100
UNSOLVED = "unsolved: the energy of a structure did not reach its minimum"


class Complaints(NamedTuple):
    """``faults`` make the labels meaningless. ``doubts`` only ask for a look."""

    faults: list[str]
    doubts: list[str]


def complaints(
    head: Head, voxel_mm: float, doubt: float, blank_mm3: int, volumes: Floats, usual: Floats
) -> Complaints:
    """``usual`` (3, structures) has the least, the median and the largest usual volume."""
    if fault := _fault(head, voxel_mm, doubt, blank_mm3, volumes):
        return Complaints([fault], [])
    doubts = odd_sizes(NAMES, volumes, usual)
    cosine = (np.trace(rotation_of(head.pose[:3, :3])) - 1) / 2
    if (degrees := np.degrees(np.arccos(np.clip(cosine, -1, 1)))) > _MOST_DEGREES:
        doubts.append(
            f"turned by {degrees:.0f} degrees: if its header is wrong, so may left and right be"
        )
    if head.is_cut:
        doubts.append(f"short of {head.lost:.0%} of the brain, and so has no intracranial volume")
    if voxel_mm > _COARSE_MM:
        doubts.append(f"coarse: its voxels are {voxel_mm:.1f} mm long")
    if doubt > _DOUBTFUL:
        doubts.append(f"noisy or blurred: its boundaries are {doubt:.1f} times as wide as is usual")
    return Complaints([], doubts)


def _fault(
    head: Head, voxel_mm: float, doubt: float, blank_mm3: int, volumes: Floats
) -> str | None:
    size = np.linalg.det(head.pose) ** (1 / 3)
    if head.t1_weighted < 0.5:
        return "not T1-weighted: its white matter is no brighter than its grey matter"
    if head.coverage < _LEAST_COVERAGE:
        # Without a pose that fits, the coverage is a guess.
        unless = "" if head.found else ", unless it is no head or its voxel size is wrong"
        return f"cut off: it shows only {head.coverage:.0%} of the brain{unless}"
    if not head.found:
        return f"{MISALIGNED}: it correlates with the mean head at {head.correlation:.2f}"
    if not _SIZES[0] < size < _SIZES[1]:
        return f"{MISALIGNED}: its brain is {size:.2f} times the usual length"
    if voxel_mm > _TOO_COARSE_MM:
        return f"too coarse: its voxels are {voxel_mm:.1f} mm long"
    if doubt > _HOPELESS or not volumes.all():
        return "unlike any T1-weighted brain: its structures cannot be made out"
    if blank_mm3 > _MOST_BLANK_MM3:
        return f"blank in {blank_mm3:,} mm3 of its structures: a mask may have cut into them"
    return None
