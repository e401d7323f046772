"""The Gauss-Newton steps of one level of a warp, on the squared local correlation."""

import math
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.registration.warping.contrast import LEAST_VARIANCE
from morphosphere.registration.warping.lattice import blurred, in_slabs, pulled, still
from morphosphere.registration.warping.sharpness import as_sharp_as

_SHARPENED_EVERY = 5
_GAIN, _MOMENTUM, _DAMPING = np.float32(1.5), np.float32(0.5), np.float32(0.02)
_NOTHING, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Schedule(NamedTuple):
    """Widths are Gaussian sigmas, in voxels of each level. ``rounds`` go from fine to coarse.

    ``window`` is that of the correlation, ``fluid`` smooths each step, and ``elastic`` the whole
    warp after each step. In a window of ``sharpness``, if that is not 0, the fixed image is made
    as sharp as the moving one. A tuple gives a width for each level. ``same_contrast`` says that
    the images brighten together; otherwise their relation is learned from the affine alignment.
    """

    rounds: tuple[int, ...] = (20, 30, 30, 30)
    window: float | tuple[float, ...] = 1.5
    fluid: float | tuple[float, ...] = 2.0
    elastic: float = 0.5
    sharpness: float | tuple[float, ...] = 0.0
    same_contrast: bool = False


def climb(
    wanted: Floats, image: Floats, to_image: Floats, steps: Floats, level: int, schedule: Schedule
) -> tuple[Floats, float, float]:
    """The steps after the rounds of one level, the correlation, and the last step in voxels."""
    grid, rounds = wanted.shape, schedule.rounds[level]
    window, fluid, sharpness = (
        np.broadcast_to(own, len(schedule.rounds))[level]
        for own in (schedule.window, schedule.fluid, schedule.sharpness)
    )
    sharpened = as_sharp_as(wanted, sharpness) if sharpness else None
    seen, before = np.empty((1, *grid), np.float32), still(grid)
    move, composed = still(grid), still(grid)
    raw, smooth = np.empty((2, 6, *grid), np.float32)
    least_joint = np.float32(0 if schedule.same_contrast else -np.inf)
    for done in range(rounds):
        pulled(image, to_image, steps, bounded=True, out=seen)
        if sharpened and done % _SHARPENED_EVERY == 0:
            wanted = sharpened(seen[0])
        in_slabs(_products, grid, wanted, seen[0], raw)
        blurred(raw, window, smooth)
        in_slabs(_forces, grid, wanted, seen[0], smooth, least_joint, raw)
        blurred(raw[:4], fluid, smooth[:4])
        in_slabs(_advance, grid, smooth, move)
        in_slabs(_compose, grid, steps, move, composed)
        steps, before = blurred(composed, schedule.elastic, before), steps
    shown = (wanted > 0) & (seen[0] >= 0)
    if not shown.any():
        raise InputError("the images do not overlap under the given matrix.")
    last = math.sqrt(3 * np.square((steps - before)[:, shown]).mean())
    return steps, math.sqrt(raw[4][shown].mean()), last


@kernel
def _products(start: int, stop: int, fixed: Floats, moving: Floats, out: Floats) -> None:
    """1, f, m, ff, mm and fm where both images are known, and else zeros."""
    for i in range(start, stop):
        first, second = fixed[i].ravel(), moving[i].ravel()
        for channel in range(6):
            own = out[channel, i].ravel()
            for n in range(len(own)):
                f, m = first[n], second[n]
                left = _ONE if channel == 0 else (m if channel in (2, 4) else f)
                right = _ONE if channel < 3 else (f if channel == 3 else m)
                own[n] = left * right if f + m == f + m else _NOTHING


@inlined
def _known(value: np.float32) -> np.float32:
    return value if value == value else _NOTHING


@kernel
def _forces(
    start: int,
    stop: int,
    fixed: Floats,
    moving: Floats,
    sums: Floats,
    least_joint: np.float32,
    out: Floats,
) -> None:
    """The squared correlation's slope (3 channels), its curvature, and its value.

    In each window the moving image is regressed on the fixed one, and the residual is what a
    step along the gradient should remove.
    """
    first, second, third = fixed.shape
    pull, stiffness = np.empty(third, np.float32), np.empty(third, np.float32)
    for i in range(start, stop):
        for j in range(second):
            for k in range(third):
                share = _ONE / (sums[0, i, j, k] + np.float32(1e-6))
                f, m = sums[1, i, j, k] * share, sums[2, i, j, k] * share
                of_fixed = sums[3, i, j, k] * share - f * f + LEAST_VARIANCE
                of_moving = sums[4, i, j, k] * share - m * m + LEAST_VARIANCE
                joint = max(sums[5, i, j, k] * share - f * m, least_joint)
                out[4, i, j, k] = joint * joint / (of_fixed * of_moving)
                slope, scale = joint / of_moving, joint / (of_fixed * of_moving)
                left = fixed[i, j, k] - f - slope * (moving[i, j, k] - m)
                pull[k] = _known(scale * left)
                stiffness[k] = _known(scale * slope + _NOTHING * left)
            total = out[3, i, j]
            total[:] = 0
            for axis in range(3):
                if axis == 0:
                    low, high = moving[max(i - 1, 0), j], moving[min(i + 1, first - 1), j]
                elif axis == 1:
                    low, high = moving[i, max(j - 1, 0)], moving[i, min(j + 1, second - 1)]
                else:
                    low, high = moving[i, j], moving[i, j, 2:]
                own, skipped = out[axis, i, j], axis // 2
                own[0] = own[third - 1] = 0
                _add_slopes(
                    own[skipped:], total[skipped:], low, high, pull[skipped:], stiffness[skipped:]
                )


@inlined
def _add_slopes(
    force: Floats, curvature: Floats, low: Floats, high: Floats, pull: Floats, stiffness: Floats
) -> None:
    for k in range(len(high)):
        slope = _known(_HALF * (high[k] - low[k]))
        force[k] = pull[k] * slope
        curvature[k] += stiffness[k] * slope * slope


@kernel
def _advance(start: int, stop: int, forces: Floats, move: Floats) -> None:
    """Add the damped Newton step to part of the last move, and keep it under half a voxel."""
    for i in range(start, stop):
        x, y, z = move[0, i].ravel(), move[1, i].ravel(), move[2, i].ravel()
        u, v, w = forces[0, i].ravel(), forces[1, i].ravel(), forces[2, i].ravel()
        curvature = forces[3, i].ravel()
        for n in range(len(x)):
            rate = _GAIN / (curvature[n] + _DAMPING)
            a, b = _MOMENTUM * x[n] + rate * u[n], _MOMENTUM * y[n] + rate * v[n]
            c = _MOMENTUM * z[n] + rate * w[n]
            share = _HALF / np.sqrt(_HALF * _HALF + a * a + b * b + c * c)
            x[n], y[n], z[n] = share * a, share * b, share * c


@inlined
def _add_upwind(out: Floats, move: Floats, own: Floats, low: Floats, high: Floats) -> None:
    for k in range(len(high)):
        ahead, behind = max(move[k], _NOTHING), min(move[k], _NOTHING)
        out[k] += ahead * (high[k] - own[k]) + behind * (own[k] - low[k])


@kernel
def _compose(start: int, stop: int, steps: Floats, move: Floats, out: Floats) -> None:
    """m + u(x + m). So short a move needs only the slopes towards it."""
    _, first, second, third = steps.shape
    for part in range(3):
        u = steps[part]
        for i in range(start, stop):
            for j in range(second):
                row, own = out[part, i, j], u[i, j]
                for k in range(third):
                    row[k] = own[k] + move[part, i, j, k]
                _add_upwind(
                    row, move[0, i, j], own, u[max(i - 1, 0), j], u[min(i + 1, first - 1), j]
                )
                _add_upwind(
                    row, move[1, i, j], own, u[i, max(j - 1, 0)], u[i, min(j + 1, second - 1)]
                )
                _add_upwind(row[1:], move[2, i, j, 1:], own[1:], own, own[2:])
