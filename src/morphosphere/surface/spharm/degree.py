"""Choose the degree by the forward F test."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import scipy  # Its parts load when they are first used.

from morphosphere.core.arrays import Floats
from morphosphere.core.harmonics import heat_weights
from morphosphere.surface.spharm.limits import (
    HIGHEST_CHOSEN,
    POINTS_PER_COEFFICIENT,
    highest_degree,
)
from morphosphere.surface.spharm.normal_equations import NormalEquations, inner, standardised

_ALPHA = 0.05
_LOOK_AHEAD = 6
_DECISIVE = 1e-12
_GRID_DEGREES = (23, 47, 63, 79, 95, 111, HIGHEST_CHOSEN)
_ACCURACY = 1e-10
# A degree is solved closely only once F has come down towards its threshold.
_CLOSE_TOLERANCE, _ROUGH_TOLERANCE, _FAR_FROM_THRESHOLD = 3e-3, 3e-2, 6.0
_MOST_ITERATIONS = 60


class DegreeChoice(NamedTuple):
    """The degree, why the search ended, and the test's p-value for degrees 1, 2, ..."""

    degree: int
    stopped_by: Literal["F test", "exact fit", "highest degree", "gaps in the sampling"]
    p_values: Floats


def select_degree(values: Floats, points: Floats, bandwidth: float) -> DegreeChoice:
    """Raise the degree k until the weighted series no longer improves at p <= 0.05.

    F = ((SSE[k-1] - SSE[k]) / (2k + 1)) / (SSE[k-1] / (n - (k + 1)^2)). Channels pool their SSE
    and degrees of freedom, so the choice does not depend on how a surface is posed. Symmetric
    shapes lack whole degrees, so the search goes on if one of the next six has p < 1e-12.
    """
    columns = standardised(values)[0]
    n, channels = columns.shape
    top = highest_degree(n) if n > POINTS_PER_COEFFICIENT else 0
    floor = 10 * _ACCURACY * columns.size
    chosen = 0
    p_values: list[float] = []
    for degree, before, fall in _squared_errors(columns, points, bandwidth, top):
        if before <= floor:
            return DegreeChoice(chosen, "exact fit", np.array(p_values))
        added, left = 2 * degree + 1, n - (degree + 1) ** 2
        ratio = (max(fall, 0) / added) / (before / left)
        p_values.append(scipy.special.fdtrc(channels * added, channels * left, ratio))
        if p_values[-1] <= (_ALPHA if degree == chosen + 1 else _DECISIVE):
            chosen = degree
        elif degree > chosen + _LOOK_AHEAD:
            break
    if chosen < len(p_values):
        return DegreeChoice(chosen, "F test", np.array(p_values))
    reason: Literal["highest degree", "gaps in the sampling"]
    reason = "highest degree" if chosen == top else "gaps in the sampling"
    return DegreeChoice(chosen, reason, np.array(p_values))


def _squared_errors(
    columns: Floats, points: Floats, bandwidth: float, top: int
) -> Iterator[tuple[int, float, float]]:
    """Yield (k, SSE[k-1], SSE[k-1] - SSE[k]), until the points no longer determine the fit.

    Each fit starts from the one before. Low degrees run on small grids.
    """
    total = inner(columns.T, columns.T)
    degree, tolerance = 0, _CLOSE_TOLERANCE
    coefficients: Floats = np.zeros((1, columns.shape[1]))
    for grid_degree in sorted({min(step, top) for step in _GRID_DEGREES}):
        equations = NormalEquations(points, columns, grid_degree, _ACCURACY)
        solution = equations.start(equations.grid.pack(coefficients))
        weights = heat_weights(equations.grid.degrees, bandwidth)
        weighted = equations.start(weights * solution.packed)
        series, left = weighted.packed, weighted.remainder
        error = total - inner(series, equations.right_side + left)
        while degree < grid_degree:
            degree += 1
            goal = max(tolerance * equations.size(solution.remainder, degree), 1e-9)
            solution = equations.solve(degree, solution, goal, _MOST_ITERATIONS)
            if not solution.converged:
                return
            # The fall in SSE comes from the step itself, not as a difference of large sums.
            step = weights * solution.packed - series
            pushed = equations.apply_to_step(step)
            fall = inner(step, 2 * left - pushed)
            yield degree, error, fall
            is_far = fall * len(points) > _FAR_FROM_THRESHOLD * (2 * degree + 1) * error
            tolerance = (
                _ROUGH_TOLERANCE if is_far and degree > _GRID_DEGREES[1] else _CLOSE_TOLERANCE
            )
            series, left, error = series + step, left - pushed, error - fall
        coefficients = equations.grid.unpack(solution.packed, degree)
