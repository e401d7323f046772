"""Undo edge collapses on the sphere without folding a face."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import cross, direction, dot, plus, row, set_row, times
from morphosphere.surface.mapping.coarsening import Collapses
from morphosphere.surface.mapping.halfedges import (
    across,
    following,
    preceding,
    tail_of,
    turned,
)
from morphosphere.surface.mapping.relaxation import relax_tail
from morphosphere.surface.mapping.strain import Rest


def split(collapses: Collapses, coarse_points: Floats, rest: Rest) -> Floats:
    """Extend a fold-free map of the coarse mesh to the fine one, whose rest shapes are given."""
    points = np.zeros((len(collapses.kept), 3))
    points[collapses.kept] = coarse_points
    _split_edges(points, collapses.tails.copy(), collapses.opposite.copy(), rest, collapses.edges)
    return points


@inlined
def _reconnect(tails: Integers, opposite: Integers, edge: int) -> None:
    """Put back the two faces beside the edge, and hand the tail its other faces."""
    for side in (edge, across(opposite, edge)):
        opposite[opposite[following(side)]] = following(side)
        opposite[opposite[preceding(side)]] = preceding(side)
    spoke = turned(opposite, edge)
    while spoke != edge:
        tails[spoke] = tails[edge]
        spoke = turned(opposite, spoke)


@inlined
def _place_tail(points: Floats, tails: Integers, opposite: Integers, edge: int) -> None:
    """Move the tail out of the head, so that both new faces open, part of the way to a fold."""
    head = row(points, tail_of(tails, following(edge)))
    left = row(points, tail_of(tails, preceding(edge)))
    right = row(points, tail_of(tails, preceding(across(opposite, edge))))
    heading = direction(plus(direction(cross(head, left)), direction(cross(right, head))))
    reach = 1.0
    spoke = turned(opposite, edge)
    while turned(opposite, spoke) != edge:
        rim = cross(
            row(points, tail_of(tails, following(spoke))),
            row(points, tail_of(tails, preceding(spoke))),
        )
        if dot(heading, rim) < 0:
            reach = min(reach, -dot(head, rim) / dot(heading, rim))
        spoke = turned(opposite, spoke)
    set_row(points, tails[edge], direction(plus(head, times(0.4 * reach, heading))))


@kernel
def _split_edges(
    points: Floats, tails: Integers, opposite: Integers, rest: Rest, edges: Integers
) -> None:
    openings = np.empty((len(points), 2))
    for index in range(len(edges) - 1, -1, -1):
        edge = natural(edges[index])
        _reconnect(tails, opposite, edge)
        _place_tail(points, tails, opposite, edge)
        for side in (edge, across(opposite, edge), edge):
            relax_tail(points, tails, opposite, rest, side, openings)
