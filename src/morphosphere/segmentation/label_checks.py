"""Which labels a cohort can teach, from the number of voxels that each has in each scan."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.errors import InputError, some_of

MAX_REGIONS = 255
MAX_UNKNOWNS = 60_000_000
_SURELY_PRESENT = 100
_STEADY_SIZE = 0.25


class LabelSurvey(NamedTuple):
    """A scan's digest, its grid without axes of length 1, and the voxels of each label."""

    name: str
    person: str
    digest: bytes
    shape: tuple[int, ...]
    voxel_volume: float
    sizes: dict[int, int]

    def labelled(self, labels: Sequence[int]) -> int:
        """How many voxels have one of these labels."""
        return sum(self.sizes.get(label, 0) for label in labels)


def checked_labels(scans: Sequence[LabelSurvey], chosen: Sequence[int] | None) -> list[int]:
    """Those chosen, or else all, in order and without the background."""
    if len(by_dimension := {len(scan.shape): scan.name for scan in scans[::-1]}) > 1:
        raise InputError(
            f"{by_dimension[2]} is 2D but {by_dimension[3]} is 3D. A model is for one or the other."
        )
    present = sorted({label for scan in scans for label in scan.sizes})
    labels = sorted(set(chosen or present) - {0})
    if chosen and not labels:
        raise InputError(f"label 0 is the background. Choose from: {some_of(present, 60)}.")
    if absent := [label for label in labels if label not in present]:
        raise InputError(
            f"no label map has label {some_of(absent)}. They have: {some_of(present, 60)}."
        )
    if empty := [scan.name for scan in scans if not scan.labelled(labels)]:
        raise InputError(f"{some_of(empty)} has no labelled voxel. Label it, or leave it out.")
    voxels = max(scan.labelled(labels) for scan in scans)
    if len(labels) > MAX_REGIONS or voxels * len(labels) > MAX_UNKNOWNS:
        raise InputError(
            f"there are {len(labels):,} labels on {voxels:,} voxels. The limit is {MAX_REGIONS} "
            f"labels, and {MAX_UNKNOWNS:,} for labels times voxels. Choose some with --labels."
        )
    for label in labels:
        _check_presence(label, scans)
    return labels


def _check_presence(label: int, scans: Sequence[LabelSurvey]) -> None:
    """A slice may lack a region, and so may a volume if the region is small or of any size."""
    having = [scan for scan in scans if label in scan.sizes]
    if len({scan.person for scan in having}) == 1:
        raise InputError(
            f"label {label} occurs only in {some_of(scan.name for scan in having)}, so it "
            "cannot be learned. Correct it, or choose the others with --labels."
        )
    sizes = [scan.sizes[label] for scan in having]
    usual = np.median(sizes)
    is_steady = usual >= _SURELY_PRESENT and min(sizes) >= _STEADY_SIZE * usual
    lacking = [scan.name for scan in scans if label not in scan.sizes]
    if lacking and is_steady and len(scans[0].shape) == 3:
        raise InputError(
            f"label {label} is missing from {some_of(lacking)}, but has about {usual:,.0f} "
            f"voxels in the other {len(having)} scans. Complete or leave out those scans, or "
            "choose the other labels with --labels."
        )
