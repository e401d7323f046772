"""Dense linear algebra on lanes. Symmetric matrices are stored in full."""

import math

from morphosphere.core.kernels import inlined
from morphosphere.core.lanes import Lanes, where
from morphosphere.core.vectors import inner

_DEAD_PIVOT = 1e100


@inlined
def factorise(matrix: Lanes) -> Lanes:
    """Replace the lower triangle by its Cholesky factor, with the diagonal inverted.

    Returns whether the matrix was positive definite. A pivot that is not drops out of a solve.
    """
    definite = 1.0
    for j in range(len(matrix)):
        pivot = matrix[j, j]
        for k in range(j):
            pivot -= matrix[j, k] * matrix[j, k]
        definite *= pivot > 0.0
        matrix[j, j] = inverse = 1.0 / math.sqrt(where(pivot > 0.0, pivot, _DEAD_PIVOT))
        for i in range(j + 1, len(matrix)):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total * inverse
    return definite


@inlined
def solve_lower(factor: Lanes, vector: Lanes) -> None:
    """Solve L x = vector in place. The diagonal of ``factor`` holds the reciprocals of L's."""
    for i in range(len(factor)):
        total = vector[i]
        for k in range(i):
            total -= factor[i, k] * vector[k]
        vector[i] = total * factor[i, i]


@inlined
def solve(factor: Lanes, vector: Lanes) -> None:
    """Replace a vector by the solution of the system that was factorised."""
    solve_lower(factor, vector)
    for i in range(len(factor) - 1, -1, -1):
        vector[i] = known = vector[i] * factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * known


@inlined
def times_transpose(first: Lanes, second: Lanes, product: Lanes) -> None:
    """Write first @ second' into ``product``."""
    for i in range(len(first)):
        for j in range(len(second)):
            product[i, j] = inner(first[i], second[j])


@inlined
def subtract_symmetric_product(first: Lanes, second: Lanes, total: Lanes) -> None:
    """Take the symmetric part of first @ second.T from a symmetric total."""
    for i in range(len(total)):
        for j in range(i + 1):
            one, other = 0.0, 0.0
            for k in range(len(total)):
                one += first[i, k] * second[j, k]
                other += first[j, k] * second[i, k]
            total[i, j] = total[j, i] = total[i, j] - 0.5 * (one + other)


@inlined
def combine(first: Lanes, factor: Lanes, second: Lanes, total: Lanes) -> None:
    """total = first + factor * second, for symmetric matrices."""
    for i in range(len(total)):
        for j in range(i + 1):
            total[i, j] = total[j, i] = first[i, j] + factor * second[i, j]


@inlined
def trace_of_product(first: Lanes, second: Lanes) -> Lanes:
    """The trace of first @ second'."""
    total = 0.0
    for i in range(len(first)):
        total += inner(first[i], second[i])
    return total
