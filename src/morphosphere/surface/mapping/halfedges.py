"""Steps between half-edges inside kernels, numbered as in ``core.topology``.

``tails`` (3m,) is the flattened face array, and ``opposite`` (3m,) pairs the half-edges.
"""

from morphosphere.core.arrays import Integers
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined


@inlined
def face_of(edge: int) -> int:
    """The face that a half-edge belongs to."""
    return natural(edge) // 3


@inlined
def following(edge: int) -> int:
    """The next half-edge around the same face."""
    return natural(edge + 1 - 3 * (edge - 3 * face_of(edge) == 2))


@inlined
def preceding(edge: int) -> int:
    """The half-edge before this one in its face."""
    return natural(edge - 1 + 3 * (edge == 3 * face_of(edge)))


@inlined
def across(opposite: Integers, edge: int) -> int:
    """The opposite half-edge."""
    return natural(opposite[edge])


@inlined
def turned(opposite: Integers, edge: int) -> int:
    """The next half-edge that leaves the same vertex, counter-clockwise."""
    return across(opposite, preceding(edge))


@inlined
def tail_of(tails: Integers, edge: int) -> int:
    """The vertex that a half-edge leaves."""
    return natural(tails[edge])
