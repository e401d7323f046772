"""A primal-dual interior-point method for the nearest sum of squares, on many voxels at once.

A function is given by its values at n nodes, and P (n, m) holds the functions to be squared there.
With free values v and their covariance K, the optimum is a Gram matrix X and multipliers y with

    diag(P X P') = v + K y,    S = P' diag(y) P,    X and S positive semidefinite,    X S = 0.

Steps follow the HKM direction with Mehrotra's corrector. At nodes, the Newton matrix is the
elementwise product K + (P X P') * (P S^-1 P'). X stays positive definite throughout.
"""

import math

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.lanes import LANES, Lanes, any_lane, as_lanes, lane_array, where
from morphosphere.core.vectors import inner
from morphosphere.diffusion import small_matrices as small

_MOST_ITERATIONS = 60
_RELATIVE_GAP, _LEAST_GAP, _LEAST_RESIDUAL = 1e-7, 1e-12, 1e-9
_BISECTIONS = 6


def nearest_squares(
    free: Floats, covariance: Floats, roots: Floats, size: Floats, multipliers: Floats
) -> Floats:
    """Values (voxels, n) of the nearest sums of squares; ``multipliers`` become the optimal ones.

    The search starts from X = size * I and those multipliers, whose S must be positive definite.
    """
    (count, n), m = free.shape, roots.shape[1]
    scratch = lane_array(5, n), lane_array(8, m, m), lane_array(2, n, m), lane_array(n, n)
    vectors, values = scratch[0], free.copy()
    for start in range(0, count, LANES):
        rows = [min(row, count - 1) for row in range(start, start + LANES)]
        vectors[0], vectors[1], vectors[2] = free[rows].T, multipliers[rows].T, size[rows]
        _descend(covariance, roots, *scratch)
        values[rows], multipliers[rows] = vectors[2].T, vectors[1].T
    return values


@kernel
def _descend(
    covariance: Floats, roots: Floats, vectors: Floats, squares: Floats, tall: Floats, wide: Floats
) -> None:
    """A lane that has converged stands still, so its result does not depend on its neighbours."""
    at_nodes, matrices, newton = as_lanes(vectors), as_lanes(squares), as_lanes(wide)
    free, y, values, goal, dy = at_nodes[0], at_nodes[1], at_nodes[2], at_nodes[3], at_nodes[4]
    x, s, dx, ds = matrices[0], matrices[1], matrices[2], matrices[3]
    s_inverse, turn, centre, trial = matrices[4], matrices[5], matrices[6], matrices[7]
    _set_diagonal(x, values[0])
    _moments(roots, y, s)
    first_gap, residual, moving = small.trace_of_product(x, s), 1.0, 1.0
    for _ in range(_MOST_ITERATIONS):
        for i in range(len(y)):
            goal[i] = free[i] + inner(covariance[i], y)
        gap = small.trace_of_product(x, s)
        misfit = inner(y, goal) - inner(y, free)
        is_far = gap > _RELATIVE_GAP * misfit + _LEAST_GAP * first_gap
        moving = moving * (is_far + (residual > _LEAST_RESIDUAL) > 0.0)
        if not any_lane(moving):
            break
        _newton_matrix(covariance, roots, x, s, s_inverse, trial, as_lanes(tall), newton)
        _set_diagonal(centre, 0.0)
        step = 0.0
        for corrector in range(2):
            if corrector:
                _aim(x, s, dx, ds, s_inverse, turn, gap, step, centre)
            _direction(roots, newton, goal, x, s_inverse, centre, dy, dx, ds, turn)
            step = _longest_step(x, dx, s, ds, trial) * (0.9 + 0.09 * step if corrector else 1.0)
        moving *= step > 0.0
        _advance(x, dx, moving, step)
        _advance(s, ds, moving, step)
        for i in range(len(y)):
            y[i] = where(moving, y[i] + step * dy[i], y[i])
        residual *= 1.0 - step
    _node_values(roots, x, values)


@inlined
def _newton_matrix(
    covariance: Floats,
    roots: Floats,
    x: Lanes,
    s: Lanes,
    s_inverse: Lanes,
    factor: Lanes,
    tall: Lanes,
    newton: Lanes,
) -> None:
    """Fill ``s_inverse``, and ``newton`` with the factor of K + (P X P') * (P S^-1 P')."""
    small.combine(s, 0.0, s, factor)
    small.factorise(factor)
    _set_diagonal(s_inverse, 1.0)
    for row in range(len(s)):
        small.solve(factor, s_inverse[row])
    for i in range(len(roots)):
        for k in range(len(x)):
            tall[0, i, k] = inner(roots[i], x[k])
            tall[1, i, k] = inner(roots[i], s_inverse[k])
        for j in range(i + 1):
            primal, dual = 0.0, 0.0
            for k in range(len(x)):
                primal += tall[0, i, k] * roots[j, k]
                dual += tall[1, i, k] * roots[j, k]
            newton[i, j] = covariance[i, j] + primal * dual
    small.factorise(newton)


@inlined
def _direction(
    roots: Floats,
    newton: Lanes,
    goal: Lanes,
    x: Lanes,
    s_inverse: Lanes,
    centre: Lanes,
    dy: Lanes,
    dx: Lanes,
    ds: Lanes,
    turn: Lanes,
) -> None:
    """Solve for dy, dS and dX = centre - X - sym(X dS S^-1). ``turn`` keeps S^-1 dS."""
    _node_values(roots, centre, dy)
    for i in range(len(dy)):
        dy[i] -= goal[i]
    small.solve(newton, dy)
    _moments(roots, dy, ds)
    small.times_transpose(s_inverse, ds, turn)
    small.combine(centre, -1.0, x, dx)
    small.subtract_symmetric_product(x, turn, dx)


@inlined
def _aim(
    x: Lanes,
    s: Lanes,
    dx: Lanes,
    ds: Lanes,
    s_inverse: Lanes,
    turn: Lanes,
    gap: Lanes,
    step: Lanes,
    centre: Lanes,
) -> None:
    """The corrector's centre: nearer to the boundary the more the predictor closed the gap."""
    linear = small.trace_of_product(x, ds) + small.trace_of_product(dx, s)
    share = 1.0 + step * (linear + step * small.trace_of_product(dx, ds)) / gap
    share = where(share > 1.0, 1.0, share)
    small.combine(centre, share * share * gap / len(x), s_inverse, centre)
    small.subtract_symmetric_product(dx, turn, centre)


@inlined
def _longest_step(x: Lanes, dx: Lanes, s: Lanes, ds: Lanes, trial: Lanes) -> Lanes:
    """Nearly the longest step below 1 that keeps X and S definite, by bisecting its odds."""
    low, high, longest = 1e-3, 1e3, 0.0
    for _ in range(_BISECTIONS):
        odds = math.sqrt(low * high)
        step, definite = odds / (1.0 + odds), 1.0
        for matrix, change in ((x, dx), (s, ds)):
            small.combine(matrix, step, change, trial)
            definite *= small.factorise(trial)
        low, high = where(definite, odds, low), where(definite, high, odds)
        longest = where(definite, step, longest)
    return longest


@inlined
def _advance(matrix: Lanes, change: Lanes, moving: Lanes, step: Lanes) -> None:
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] = where(moving, matrix[i, j] + step * change[i, j], matrix[i, j])


@inlined
def _set_diagonal(matrix: Lanes, value: Lanes) -> None:
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] = value * (1.0 if i == j else 0.0)


@inlined
def _node_values(roots: Floats, gram: Lanes, values: Lanes) -> None:
    """diag(P X P')."""
    for i in range(len(roots)):
        total = 0.0
        for j in range(len(gram)):
            row = 0.5 * roots[i, j] * gram[j, j]
            for k in range(j):
                row += roots[i, k] * gram[j, k]
            total += roots[i, j] * row
        values[i] = 2.0 * total


@inlined
def _moments(roots: Floats, weights: Lanes, matrix: Lanes) -> None:
    """P' diag(y) P."""
    for j in range(len(matrix)):
        for k in range(j + 1):
            total = 0.0
            for i in range(len(roots)):
                total += roots[i, j] * roots[i, k] * weights[i]
            matrix[j, k] = matrix[k, j] = total
