"""A sparse matrix's LU factors, in a form that a kernel can solve with."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined


class Factors(NamedTuple):
    """Each step takes a multiple of one unknown from another: first those of L, then those of U.

    Equation k lies at ``equations[k]`` before the steps, and unknown k at ``unknowns[k]`` after
    them, where it has yet to be divided by its pivot.
    """

    equations: Integers
    targets: Integers
    sources: Integers
    multiples: Floats
    unknowns: Integers
    pivots: Floats


def factorised(matrix: sparse.csr_array) -> Factors:
    """Of a square matrix that is not singular. It may have no rows."""
    if not matrix.shape[0]:
        none = np.zeros(0, np.uint32)
        return Factors(none, none, none, np.zeros(0), none, np.zeros(0))
    from scipy.sparse.linalg import splu

    found = splu(matrix.tocsc())
    pivots = found.U.diagonal()
    lower, upper = sparse.tril(found.L, -1, "csr").tocoo(), sparse.triu(found.U, 1, "csr").tocoo()
    return Factors(
        found.perm_r.astype(np.uint32),
        np.append(lower.row, upper.row[::-1]).astype(np.uint32),
        np.append(lower.col, upper.col[::-1]).astype(np.uint32),
        np.append(lower.data, (upper.data / pivots[upper.col])[::-1]),
        found.perm_c.astype(np.uint32),
        pivots,
    )


@inlined
def solve(factors: Factors, values: Floats, spare: Floats) -> None:
    """Turn a right-hand side into the solution."""
    for k in range(len(values)):
        spare[factors.equations[k]] = values[k]
    for step in range(len(factors.targets)):
        spare[factors.targets[step]] -= factors.multiples[step] * spare[factors.sources[step]]
    for k in range(len(values)):
        values[k] = spare[factors.unknowns[k]] / factors.pivots[factors.unknowns[k]]
