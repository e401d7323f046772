"""Hemispheres to learn from, and the turns, warps, bends and patchworks that make new ones."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, Integers, row_dot, unit
from morphosphere.core.errors import InputError
from morphosphere.parcellation import rings
from morphosphere.parcellation.settings import Settings

_WAVES = 12
# Radians of phase for each radius of the sphere, or of the hemisphere for a bend.
_WARP_WAVES, _BEND_WAVES, _PATCH_WAVES = 2.5, 1.25, 2.0
_SEAM_SHARPNESS = 4


class Example(NamedTuple):
    """Features (m, channels) and a target (m,) on the icosphere one level above the network's.

    The finer grid lets a moved copy be sampled without blurring. A target holds class numbers,
    or values with NaN where unknown. ``areas`` (m,) say how much each vertex counts, about 1.
    """

    features: Floats
    target: NDArray[Any]
    areas: Floats | None = None


class Lesson(NamedTuple):
    """Features on the network's grid, the seven finer targets around each vertex, and its area."""

    features: Floats
    targets: NDArray[Any]
    areas: Floats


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
    field = _field(points, rng, _WARP_WAVES, 3)
    field -= row_dot(field, points)[:, None] * points
    warped = unit(points + np.radians(warp) / np.sqrt(row_dot(field, field).mean()) * field)
    turn = Rotation.from_rotvec(rng.normal(0, rotation / np.sqrt(3), 3), degrees=True)
    return np.asarray(warped @ turn.as_matrix())


def sampled(example: Example, corners: Integers, weights: Floats) -> Lesson:
    """At points that ``SphereLocator.locate`` found on the example's grid."""
    around = example.features.take(corners, axis=0).astype(np.float32, copy=False)
    features = np.einsum("nk,nkc->nc", weights.astype(np.float32), around)
    nearest = corners[np.arange(len(corners)), weights.argmax(axis=1)]
    ring = rings.one_ring(network_level(example.features) + 1).take(nearest, axis=0)
    areas = np.ones(len(nearest)) if example.areas is None else example.areas[nearest]
    return Lesson(features, example.target[ring], areas)


def patchwork(first: Lesson, second: Lesson, points: Floats, rng: np.random.Generator) -> Lesson:
    """Large patches of each. Both are registered, so they nearly meet at the seams."""
    field = _field(points, rng, _PATCH_WAVES, 1)
    share, taken = (1 + np.tanh(_SEAM_SHARPNESS * field)) / 2, field > 0
    return Lesson(
        first.features + share * (second.features - first.features),
        np.where(taken, second.targets, first.targets),
        np.where(taken[:, 0], second.areas, first.areas),
    )


def bend(
    features: Floats, coordinates: Sequence[int], rng: np.random.Generator, share: float
) -> None:
    """Move the three columns from each of ``coordinates`` on, by one smooth field of the first."""
    position = features[:, coordinates[0] :][:, :3]
    radius = np.sqrt(position.var(axis=0).sum())
    moves = share * radius * _field(position / (radius or 1), rng, _BEND_WAVES, 3)
    for first in coordinates:
        features[:, first : first + 3] += moves


def lesson(
    examples: Sequence[Example],
    index: int,
    coordinates: Sequence[int],
    settings: Settings,
    rng: np.random.Generator,
) -> Lesson:
    """A hemisphere that was never seen, made of the one at ``index`` and perhaps another."""
    level = network_level(examples[index].features)
    points = moved(rings.points(level), rng, settings.rotation, settings.warp)
    located = rings.locator(level + 1).locate(points)
    made = sampled(examples[index], *located)
    if rng.random() < settings.mixing:
        other = sampled(examples[int(rng.integers(len(examples)))], *located)
        made = patchwork(made, other, points, rng)
    if coordinates:
        bend(made.features, coordinates, rng, settings.bend)
    return made


def _field(points: Floats, rng: np.random.Generator, wave_number: float, columns: int) -> Floats:
    """Smooth random values (n, columns) of variance 1."""
    waves = np.float32(wave_number) * rng.standard_normal((3, _WAVES), np.float32)
    phases = rng.uniform(0, 2 * np.pi, _WAVES).astype(np.float32)
    heights = math.sqrt(2 / _WAVES) * rng.standard_normal((_WAVES, columns), np.float32)
    return np.asarray(np.sin(points.astype(np.float32) @ waves + phases) @ heights)
