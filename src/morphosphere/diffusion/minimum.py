"""A proven lower bound on an ODF over the whole sphere, by branch and bound.

Let K bound the second derivative along great circles. The slope is zero at the minimum, so the cell
that holds it, of angular radius r, has a value at its centre within K r^2 / 2 of it. Cells that
could still hold a lower value than the best one seen are split in four.
"""

import math
from functools import cache

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.charts import corner_values, face_directions, face_polynomials
from morphosphere.diffusion.even_harmonics import degree_of, even_degrees, parity_basis

TOLERANCE = 1e-5
_FINEST_MARGIN = 1e-10
_CELLS_PER_DEGREE = 2
_STACK = 256
_BLOCK = 256


def certified_minimum(coefficients: Floats, *, sign_only: bool = False) -> Floats:
    """For series (voxels, k): at most the true minimum, and within 1e-5 of it.

    It is negative only if the minimum is below 1e-10. With ``sign_only``, the search of an ODF
    ends at its first negative value, and gives minus infinity.
    """
    degree, bounds = degree_of(coefficients), np.empty(len(coefficients))
    centres, basis = _cells(degree)

    def bound(start: int, stop: int) -> None:
        block = np.asarray(coefficients[start:stop], np.float64)
        values = block @ basis
        arguments = (centres, values, _curvature_bound(block, values), sign_only)
        _search(face_polynomials(block), degree, *arguments, bounds[start:stop])

    in_blocks(bound, len(bounds), block=_BLOCK)
    return bounds


@cache
def _cells(degree: int) -> tuple[Floats, Floats]:
    """Centres (n, 2) of a face's square cells, and the basis (k, 3n) at those of all three."""
    count = _CELLS_PER_DEGREE * degree
    steps = (2 * np.arange(count) + 1) / count - 1
    centres = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return centres, parity_basis(face_directions(centres).reshape(-1, 3), degree).T.copy()


def _curvature_bound(coefficients: Floats, values: Floats) -> Floats:
    """Bernstein's inequality |f''| <= L^2 max|f - const|, for the whole and degree by degree."""
    degree = degree_of(coefficients)
    degrees = np.arange(0, degree + 1, 2)
    sizes = np.sqrt(coefficients**2 @ (even_degrees(degree)[:, None] == degrees))
    by_degree = sizes @ (degrees**2 * np.sqrt((2 * degrees + 1) / (4 * math.pi)))
    # By the same inequality, the cells' centres see all but this share of the range.
    unseen = _CELLS_PER_DEGREE**-2
    return np.asarray(np.minimum(by_degree, degree**2 * np.ptp(values, axis=1) / 2 / (1 - unseen)))


@kernel
def _search(
    polynomials: Floats,
    degree: int,
    centres: Floats,
    values: Floats,
    curvatures: Floats,
    sign_only: bool,
    bounds: Floats,
) -> None:
    """Search the lowest cell first, since a good value early spares most of the others."""
    stack, half = np.empty((_STACK, 4)), 1 / (_CELLS_PER_DEGREE * degree)
    for voxel in range(len(bounds)):
        own, curvature = values[voxel], curvatures[voxel]
        lowest, best = 0, own[0]
        for cell in range(len(own)):
            if own[cell] < best:
                lowest, best = cell, own[cell]
        bound = best
        for turn in range(len(own)):
            cell = lowest + turn - (len(own) if lowest + turn >= len(own) else 0)
            if sign_only and best < 0:
                break
            if own[cell] - curvature * half * half < best:
                face, place = divmod(cell, len(centres))
                _put(stack, 0, (centres[place, 0], centres[place, 1], half, own[cell]))
                least, best = _split(polynomials[voxel, face], degree, curvature, stack, best)
                bound = min(bound, least)
        bounds[voxel] = -math.inf if sign_only and best < 0 else min(bound, best)


@inlined
def _split(
    terms: Floats, degree: int, curvature: float, stack: Floats, best: float
) -> tuple[float, float]:
    """Settle the cell (u, v, half-width, value) on the stack; returns its bound and the new best.

    A cell of half-width h on a face has an angular radius of at most h sqrt 2.
    """
    bound, top = math.inf, 1
    while top:
        top -= 1
        u, v, half, value = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        least = value - curvature * half * half
        is_settled = least >= best - TOLERANCE and (least >= 0 or best < 0)
        if is_settled or value - least < _FINEST_MARGIN or top > _STACK - 4:
            bound = min(bound, least)
            continue
        half /= 2
        us, vs = (u - half, u + half), (v - half, v + half)
        corners = corner_values(terms, degree, us, vs)
        best = min(best, min(corners))
        for corner in range(4):
            _put(stack, top, (us[corner % 2], vs[corner // 2], half, corners[corner]))
            # Without a branch, which could not be predicted: drop it if it cannot beat the best.
            top += corners[corner] - curvature * half * half < best
    return bound, best


@inlined
def _put(stack: Floats, top: int, cell: tuple[float, float, float, float]) -> None:
    """Entry by entry: to assign a row, numba compiles an error message, which takes seconds."""
    stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = cell
