"""A number for kernels that holds one value for each of 16 voxels.

Code written for one voxel then fills the CPU's vector registers, which the compiler cannot do for
the short loops of small matrices. Arithmetic acts lane by lane, and ``>`` gives 1 or 0 in each.
``compiled.lane_type`` teaches this to numba.
"""

import math
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats

LANES = 16
Lanes = Any


def lane_array(*shape: int) -> Floats:
    """Zeros (*shape, LANES), placed in memory as ``as_lanes`` needs them."""
    size = math.prod(shape) * LANES
    spare = np.zeros(size + LANES)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size].reshape(*shape, LANES)


def as_lanes(array: Floats) -> Lanes:
    """View a ``lane_array`` without its last axis."""
    return array


def where(flag: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """``chosen`` in the lanes whose flag is set."""
    return np.where(flag, chosen, otherwise)


def any_lane(flag: Lanes) -> bool:
    """Whether the flag is set in at least one lane."""
    return bool(np.any(flag))


def lane_sum(values: Lanes) -> float:
    """The sum over the lanes, by halves."""
    return float(np.sum(values))
