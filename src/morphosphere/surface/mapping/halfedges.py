"""Steps between half-edges inside kernels, numbered as in ``core.topology``.

``tails`` (3m,) is the flattened face array, and ``opposite`` (3m,) pairs the half-edges.
"""

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.kernels import inlined


@inlined
def following(edge: int) -> int:
    """The next half-edge around the same face."""
    return edge - 2 if edge % 3 == 2 else edge + 1


@inlined
def preceding(edge: int) -> int:
    """The half-edge before this one in its face."""
    return edge + 2 if edge % 3 == 0 else edge - 1


@inlined
def across(opposite: Integers, edge: int) -> int:
    """The opposite half-edge, widened so that the steps compile for one integer type only."""
    return int(np.int64(opposite[edge]))


@inlined
def turned(opposite: Integers, edge: int) -> int:
    """The next half-edge that leaves the same vertex, counter-clockwise."""
    return across(opposite, preceding(edge))
