"""Fit the logarithm of a signal by least squares, weighted by the square of that signal."""

import math

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.lanes import Lanes, as_lanes, lane_array, where
from morphosphere.core.vectors import inner
from morphosphere.diffusion import small_matrices as small
from morphosphere.diffusion.models import LEAST_ATTENUATION

_REWEIGHTINGS = 2
_LEAST_LOG, _MOST_LOG = math.log(LEAST_ATTENUATION), 1.0
_MIDDLE, _SQUARINGS = (_LEAST_LOG + _MOST_LOG) / 2, 5
_SERIES = tuple(1 / math.factorial(power) for power in range(7, -1, -1))


def reweighted_fit(design: Floats, counts: Floats, logs: Floats) -> Floats:
    """Solutions (k, runs, lanes) for a ``lane_array`` of logarithms (n, runs, lanes).

    Each of the design's n rows is weighted by its count, and at first by the measured signal. Then
    the prediction takes the place of that, twice. An unknown that the design leaves open is 0.
    """
    (n, k), counted = design.shape, (design.T * counts).copy()
    products, solutions = (counted[:, None] * design.T).copy(), lane_array(k, logs.shape[1])
    _fit(design, counted, products, logs, solutions, lane_array(2, n), lane_array(k + 1, k))
    return solutions


@kernel
def _fit(
    design: Floats,
    counted: Floats,
    products: Floats,
    logs: Floats,
    solutions: Floats,
    rows: Floats,
    system: Floats,
) -> None:
    measured, weights, weighted = as_lanes(logs), as_lanes(rows)[0], as_lanes(rows)[1]
    solution, normal = as_lanes(system)[0], as_lanes(system)[1:]
    for run in range(logs.shape[1]):
        for turn in range(1 + _REWEIGHTINGS):
            for row in range(len(design)):
                own = measured[row, run]
                weights[row] = _weight(inner(design[row], solution) if turn else own)
                weighted[row] = weights[row] * own
            for i in range(len(solution)):
                solution[i] = inner(counted[i], weighted)
                for j in range(i + 1):
                    normal[i, j] = inner(products[i, j], weights)
            small.factorise(normal)
            small.solve(normal, solution)
        for i in range(len(solution)):
            as_lanes(solutions)[i, run] = solution[i]


@inlined
def _weight(log: Lanes) -> Lanes:
    """In proportion to exp(2 log), to eight digits. Lanes have no exponential function."""
    log = where(log > _MOST_LOG, _MOST_LOG, where(log > _LEAST_LOG, log, _LEAST_LOG))
    fraction, value = (log - _MIDDLE) * (2 / 2**_SQUARINGS), 0.0
    for term in _SERIES:
        value = value * fraction + term
    for _ in range(_SQUARINGS):
        value *= value
    return value
