"""How much the fixed image's values say about the moving image's, in nats per sample.

Each measure is built from the fixed samples. Called with the moving values, from 0 to 1, it gives
the information and its derivative by each of them.
"""

import math
from typing import Literal, Protocol

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel

Metric = Literal["mi", "cr", "bcr"]
_MOST_BINS = 48
_GRADIENT_BINS = 6


class Similarity(Protocol):
    """From the moving image's samples to the measure, and its derivative by each sample."""

    def __call__(self, moving: Floats) -> tuple[float, Floats]: ...


def similarity(metric: Metric, values: Floats, edges: Floats) -> Similarity:
    """``edges`` are the lengths of the fixed image's gradients, also from 0 to 1."""
    bins = min(max(round(len(values) ** (1 / 3)), 8), _MOST_BINS)
    if metric == "mi":
        return _MutualInformation(values, bins)
    if metric == "cr":
        return _CorrelationRatio(*_hats(values, bins), bins)
    (rows, across), (columns, down) = _hats(values, bins // 2), _hats(edges, _GRADIENT_BINS)
    knots = (rows[:, :, None] * _GRADIENT_BINS + columns[:, None]).reshape(-1, 4)
    shares = (across[:, :, None] * down[:, None]).reshape(-1, 4)
    return _CorrelationRatio(knots, shares, bins // 2 * _GRADIENT_BINS)


def _hats(values: Floats, bins: int) -> tuple[Integers, Floats]:
    """The two knots around each value, and its share in each."""
    places = values * (bins - 1)
    low = np.minimum(places.astype(np.int64), bins - 2)
    return np.column_stack([low, low + 1]), np.column_stack([1 - (places - low), places - low])


class _MutualInformation:
    """From a joint histogram that is linear in the fixed value and quadratic in the moving one."""

    def __init__(self, values: Floats, bins: int) -> None:
        self.knots, self.shares = _hats(values, bins)
        self.bins = bins

    def __call__(self, moving: Floats) -> tuple[float, Floats]:
        return _mutual_information(self.knots, self.shares, moving, self.bins)


class _CorrelationRatio:
    """-log(1 - ratio) / 2, where the ratio is the share of the moving variance that a piecewise
    linear function of the fixed value explains; in the bivariate form, of its gradient as well.
    """

    def __init__(self, knots: Integers, shares: Floats, count: int) -> None:
        self.knots, self.shares = knots, shares
        self.solver = np.linalg.inv(_gram(knots, shares, count) + 1e-6 * np.eye(count))

    def __call__(self, moving: Floats) -> tuple[float, Floats]:
        centred = moving - moving.mean()
        residuals = _unexplained(self.knots, self.shares, self.solver, centred)
        # The floor keeps two copies of one image from scoring infinity.
        floor = 1e-6 * len(moving)
        total, left = centred @ centred + floor, residuals @ residuals + floor
        return math.log(total / left) / 2, centred / total - residuals / left


@inlined
def _window(value: float, bins: int) -> tuple[int, float]:
    """The first of a quadratic spline's three bins, and the offset from the middle one."""
    place = value * (bins - 1)
    first = int(place + 0.5)
    return first, place - first


@kernel
def _mutual_information(
    knots: Integers, shares: Floats, moving: Floats, bins: int
) -> tuple[float, Floats]:
    count, joint = len(moving), np.full((bins, bins + 2), 1e-12)
    for n in range(count):
        first, offset = _window(moving[n], bins)
        for side in range(2):
            row, share = knots[n, side], shares[n, side] / count
            joint[row, first] += share * (0.5 - offset) ** 2 / 2
            joint[row, first + 1] += share * (0.75 - offset**2)
            joint[row, first + 2] += share * (0.5 + offset) ** 2 / 2
    # numba takes seconds to compile a sum along an axis.
    by_row, by_column = np.zeros(bins), np.zeros(bins + 2)
    for row in range(bins):
        for column in range(bins + 2):
            by_row[row] += joint[row, column]
            by_column[column] += joint[row, column]
    logs, information, slopes = np.empty_like(joint), 0.0, np.zeros(count)
    for row in range(bins):
        for column in range(bins + 2):
            logs[row, column] = math.log(joint[row, column] / (by_row[row] * by_column[column]))
            information += joint[row, column] * logs[row, column]
    for n in range(count):
        first, offset = _window(moving[n], bins)
        for side in range(2):
            row = knots[n, side]
            low, middle, high = logs[row, first], logs[row, first + 1], logs[row, first + 2]
            slope = (high - low) / 2 + offset * (high - 2 * middle + low)
            slopes[n] += shares[n, side] * slope * (bins - 1) / count
    return information, slopes


@kernel
def _gram(knots: Integers, shares: Floats, count: int) -> Floats:
    gram = np.zeros((count, count))
    for n in range(len(knots)):
        for a in range(knots.shape[1]):
            for b in range(knots.shape[1]):
                gram[knots[n, a], knots[n, b]] += shares[n, a] * shares[n, b]
    return gram


@kernel
def _unexplained(knots: Integers, shares: Floats, solver: Floats, values: Floats) -> Floats:
    sums, residuals = np.zeros(len(solver)), values.copy()
    for n in range(len(knots)):
        for a in range(knots.shape[1]):
            sums[knots[n, a]] += shares[n, a] * values[n]
    heights = np.zeros(len(sums))
    for a in range(len(sums)):
        for b in range(len(sums)):
            heights[a] += solver[a, b] * sums[b]
    for n in range(len(knots)):
        for a in range(knots.shape[1]):
            residuals[n] -= shares[n, a] * heights[knots[n, a]]
    return residuals
