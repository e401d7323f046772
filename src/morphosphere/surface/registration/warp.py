"""A fold-free warp of the sphere that trades the match of two patterns against strain."""

from functools import cache
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_dot, unit
from morphosphere.core.indices import natural
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import cross, dot, minus, plus, row, set_row, times
from morphosphere.surface.mapping.descent import Descent, descend
from morphosphere.surface.mapping.multilevel import Coarser, Multilevel, stacked
from morphosphere.surface.mapping.strain import Rest, rest_shapes, strain
from morphosphere.surface.registration.form import SurfaceForm
from morphosphere.surface.registration.grid import (
    LEVEL,
    blurred,
    coarsened,
    grid,
    level_of,
    locator,
    refinement,
    standardised,
)
from morphosphere.surface.registration.rotation import rotated
from morphosphere.surface.registration.tracking import Tracker


class Stage(NamedTuple):
    """The icosphere, the sweeps of blur on it, and the weights of depth and curvature.

    ``form`` has those of position and normal.
    """

    level: int
    blur: int
    weights: tuple[float, float]
    form: tuple[float, float] = (0.0, 0.0)


STAGES = (Stage(3, 1, (1.25, 0.0)), Stage(4, 1, (1.25, 0.4)), Stage(LEVEL, 2, (1.25, 0.4)))
# Normals hold what curvature does, with less noise.
FORM_STAGES = (
    Stage(3, 1, (1.25, 0.0), (0.4, 2.0)),
    Stage(4, 1, (0.7, 0.0), (0.5, 2.2)),
    Stage(LEVEL, 1, (0.7, 0.0), (0.5, 2.2)),
    Stage(LEVEL, 0, (0.7, 0.0), (0.5, 1.8)),
)
TOLERANCE = 2e-5
_BULK = 0.6
# Sweeps by level, for the same width.
_MISFIT_BLUR = {4: 3, LEVEL: 12}
_STEPS_PER_CYCLE = 20
_MOST_CYCLES = 10


def warp(
    moving: Floats,
    fixed: Floats,
    precisions: Floats,
    rotation: Floats,
    stiffness: float = 1.0,
    forms: tuple[SurfaceForm, SurfaceForm] | None = None,
) -> Descent:
    """Where the vertices x of the finest icosphere go, starting from a rotation.

    The arguments are maps (n, 2) on that icosphere. Each stage lowers the integral of

        stiffness * strain + sum over k of weight_k precision_k (moving_k(x) - fixed_k(warp(x)))^2

    With the ``forms`` of the moving and the fixed surface, position and normal join the sum,
    after a fit of one to the other that is renewed at each stage. Places that then still match
    badly count less in the next stage.
    """
    points, steps = rotated(grid(STAGES[0].level).vertices, rotation), 0
    for stage in FORM_STAGES if forms else STAGES:
        points = _refined(points, stage.level)
        own, target = (standardised(_at(stage, maps)) for maps in (moving, fixed))
        weights = _at(stage, precisions) * stage.weights
        if forms:
            is_warped = stage != FORM_STAGES[0]
            fitted = forms[0].fitted_to(forms[1], _refined(points, LEVEL), bend=is_warped)
            own = np.hstack([own, _at(stage, fitted.columns)])
            target = np.hstack([target, _at(stage, forms[1].columns)])
            weights = np.hstack([weights, np.tile(np.repeat(stage.form, 3), (len(points), 1))])
            if is_warped:
                weights *= _trust(points, own, target, weights)
        points, rate, taken = _solve(points, own, target, weights / stiffness)
        steps += taken
    return Descent(points, rate, steps)


def _refined(points: Floats, level: int) -> Floats:
    for coarser in range(level_of(points), level):
        points = unit(refinement(coarser + 1) @ points)
    return points


def _at(stage: Stage, maps: Floats) -> Floats:
    return blurred(coarsened(maps, stage.level), stage.blur)


def _trust(points: Floats, moving: Floats, fixed: Floats, weights: Floats) -> Floats:
    """Factors (n, 1) of mean 1, low where a fold has no counterpart and must not be forced."""
    level = level_of(points)
    seen = locator(level).interpolation(points)
    misfit = ((moving - seen @ fixed) ** 2 * weights.mean(axis=0)).sum(axis=1, keepdims=True)
    misfit = blurred(misfit, _MISFIT_BLUR[level]) + 1e-12
    # Weights lie on the template, where the warp may leave a vertex without a neighbour.
    misfit = (seen.T @ misfit + 0.1 * misfit.mean()) / (seen.sum(axis=0)[:, None] + 0.1)
    trust = 1 / (0.5 + misfit / misfit.mean())
    return np.asarray(trust / trust.mean())


def _solve(points: Floats, moving: Floats, fixed: Floats, weights: Floats) -> Descent:
    level, steps = level_of(points), 0
    mesh, rest, tracker = grid(level), _rest(level), Tracker(level, points)
    volumes = 2 * mesh.vertex_areas[:, None]
    pull = float((weights.mean(axis=0) * _mean_squared_slopes(fixed)).sum())

    def energy(trial: Floats) -> tuple[float, Floats]:
        value, gradient = strain(trial, mesh.faces, rest)
        if np.isfinite(value):
            located = tracker.locate(trial)
            value += _add_mismatch(gradient, moving, fixed, local_weights, mesh.vertices, *located)
        return value, gradient

    for _ in range(_MOST_CYCLES):
        # Held still during a cycle, or vertices would gain by fleeing to where weights are low.
        local_weights = volumes * (locator(level).interpolation(points) @ weights)
        points, rate, taken = descend(
            energy, points, _preconditioner(points, pull), _STEPS_PER_CYCLE
        )
        steps += taken
        if rate < TOLERANCE:
            break
    return Descent(points, rate, steps)


@cache
def _rest(level: int) -> Rest:
    mesh = grid(level)
    return rest_shapes(mesh, 2 * row_dot(mesh.corners()[0], mesh.area_vectors), _BULK)


@cache
def _parents(level: int) -> tuple[Integers, Floats]:
    return locator(level - 1).locate(grid(level).vertices)


def _mean_squared_slopes(maps: Floats) -> Floats:
    mesh = grid(level_of(maps))
    tails, heads = mesh.faces[:, 0], mesh.faces[:, 1]
    edges = mesh.vertices[heads] - mesh.vertices[tails]
    return np.asarray(2 * ((maps[heads] - maps[tails]) ** 2).sum(axis=0) / (edges**2).sum())


def _preconditioner(points: Floats, pull: float) -> Multilevel:
    """The inverse stiffness at rest, with the mismatch as a spring of ``pull`` per unit volume."""
    level, coarser = level_of(points), None
    if level > 0:
        coarser = Coarser(
            _preconditioner(points[: grid(level - 1).n_vertices], pull), *_parents(level)
        )
    # Six equilateral faces hold a vertex with this stiffness, whatever their size.
    spring = 4 * np.sqrt(3) * (2 + _BULK) + 8 * np.pi * pull / len(points)
    outer = np.einsum("ni,nj->nij", points, points / spring)
    return stacked(np.eye(3) / spring - outer, coarser)


@kernel
def _add_mismatch(
    gradient: Floats,
    moving: Floats,
    fixed: Floats,
    weights: Floats,
    vertices: Floats,
    corners: Integers,
    barycentric: Floats,
) -> float:
    """The weighted squared difference of the maps (n, k); its gradient is added in place."""
    total = 0.0
    for index in range(len(moving)):
        i, j, k = natural(corners[index, 0]), natural(corners[index, 1]), natural(corners[index, 2])
        shares = row(barycentric, index)
        ab = minus(row(vertices, j), row(vertices, i))
        ac = minus(row(vertices, k), row(vertices, i))
        along_ab = along_ac = 0.0
        for column in range(moving.shape[1]):
            a, b, c = fixed[i, column], fixed[j, column], fixed[k, column]
            difference = dot(shares, (a, b, c)) - moving[index, column]
            force = 2 * weights[index, column] * difference
            total += force * difference / 2
            along_ab += force * (b - a)
            along_ac += force * (c - a)
        normal = cross(ab, ac)
        slope = cross(minus(times(along_ab, ac), times(along_ac, ab)), normal)
        set_row(gradient, index, plus(row(gradient, index), times(1 / dot(normal, normal), slope)))
    return total
