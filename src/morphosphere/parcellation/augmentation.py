"""Hemispheres to learn from, and the turns and warps that make new ones of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, row_dot, unit
from morphosphere.core.errors import InputError
from morphosphere.parcellation import rings

_WAVES = 12
_WAVE_NUMBER = 2.5


class Example(NamedTuple):
    """Features (m, channels) and a target (m,) on the icosphere one level above the network's.

    The finer grid lets a moved copy be sampled without blurring. A target holds class numbers,
    or values with NaN where unknown.
    """

    features: Floats
    target: NDArray[Any]


def network_level(features: Floats) -> int:
    """The level of the network that such features are for."""
    level = round(math.log(max(len(features) - 2, 40) / 10, 4))
    if features.ndim != 2 or len(features) != rings.vertex_count(level):
        raise InputError(
            f"features of shape {features.shape} are not (vertices, channels) on an icosphere. "
            f"The nearest has {rings.vertex_count(level):,} vertices."
        )
    return level - 1


def moved(points: Floats, rng: np.random.Generator, rotation: float, warp: float) -> Floats:
    """Unit points (n, 3) after a random smooth warp and rotation, of these typical degrees."""
    waves = np.float32(_WAVE_NUMBER) * rng.standard_normal((3, _WAVES), np.float32)
    phases = rng.uniform(0, 2 * np.pi, _WAVES).astype(np.float32)
    field = np.sin(points.astype(np.float32) @ waves + phases) @ rng.normal(size=(_WAVES, 3))
    field -= row_dot(field, points)[:, None] * points
    warped = unit(points + np.radians(warp) / np.sqrt(row_dot(field, field).mean()) * field)
    turn = Rotation.from_rotvec(rng.normal(0, rotation / np.sqrt(3), 3), degrees=True)
    return np.asarray(warped @ turn.as_matrix())


def sampled(example: Example, points: Floats) -> Example:
    """Features are interpolated at the points, and the target is the nearest vertex's."""
    corners, weights = rings.locator(network_level(example.features) + 1).locate(points)
    around = example.features.take(corners, axis=0).astype(np.float32)
    nearest = corners[np.arange(len(corners)), weights.argmax(axis=1)]
    features = np.einsum("nk,nkc->nc", weights.astype(np.float32), around)
    return Example(features, example.target[nearest])
