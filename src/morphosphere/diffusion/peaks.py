"""The directions in which an ODF is locally largest."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.core.vectors import Vector, direction, dot, row, set_row, times
from morphosphere.diffusion.charts import face_derivatives, face_polynomials
from morphosphere.diffusion.even_harmonics import degree_of, hemisphere, parity_basis

_MOST_STEPS, _LONGEST_STEP, _SETTLED = 40, 0.08, 1e-6
_SAME_PEAK = math.cos(math.radians(1))
_LEAST_CONTRAST, _SHOULDER = 1e-6, 0.12
_BLOCK = 256


def odf_peaks(coefficients: Floats, count: int = 3, threshold: float = 0.0) -> Floats:
    """(..., count, 3): the highest local maxima of series (..., k) above a threshold, in order.

    Each is its direction times the ODF's value there, with z not negative; missing ones are zero.
    """
    degree, grid, shape = degree_of(coefficients), hemisphere(4), coefficients.shape[:-1]
    coefficients = coefficients.reshape(-1, coefficients.shape[-1])
    basis = parity_basis(grid.directions, degree).T.astype(np.float32, order="C")
    peaks = np.zeros((len(coefficients), count, 3))

    def find(start: int, stop: int) -> None:
        block = coefficients[start:stop]
        values = np.asarray(block, np.float32) @ basis
        starts = (values, grid.directions, grid.neighbours)
        _find(face_polynomials(block), degree, *starts, peaks[start:stop])

    in_blocks(find, len(peaks), block=_BLOCK)
    peaks[row_norm(peaks) <= threshold] = 0
    return peaks.reshape(*shape, count, 3)


@kernel
def _find(
    polynomials: Floats,
    degree: int,
    values: Floats,
    directions: Floats,
    neighbours: Integers,
    peaks: Floats,
) -> None:
    """Climb from each grid point that no neighbour clearly exceeds; a low peak may hide between."""
    for voxel in range(len(values)):
        own = values[voxel]
        for point in range(len(own)):
            highest = lowest = own[np.uint32(neighbours[point, 0])]
            for slot in range(1, 6):
                value = own[np.uint32(neighbours[point, slot])]
                highest, lowest = max(highest, value), min(lowest, value)
            drop = own[point] - lowest
            if highest - own[point] <= _SHOULDER * drop and drop > _LEAST_CONTRAST:
                height, peak = _climb(polynomials[voxel], degree, row(directions, point))
                if height > 0:
                    _insert(peaks[voxel], height, times(-1.0 if peak[2] < 0 else 1.0, peak))


@inlined
def _climb(faces: Floats, degree: int, start: Vector) -> tuple[float, Vector]:
    """Newton's method, damped where the surface is not yet concave. Height 0 means no peak."""
    sizes = abs(start[0]), abs(start[1]), abs(start[2])
    face = 0 if sizes[0] == max(sizes) else 1 if sizes[1] >= sizes[2] else 2
    u, v = start[(face + 1) % 3] / start[face], start[(face + 2) % 3] / start[face]
    for _ in range(_MOST_STEPS):
        value, du, dv, duu, duv, dvv = face_derivatives(faces[face], degree, u, v)
        flattest = (duu + dvv) / 2 + math.hypot((duu - dvv) / 2, duv)
        damping = max(flattest + math.hypot(du, dv) / _LONGEST_STEP, 0.0)
        duu, dvv = duu - damping, dvv - damping
        determinant = duu * dvv - duv * duv
        step_u, step_v = (duv * dv - dvv * du) / determinant, (duv * du - duu * dv) / determinant
        u, v = u + step_u, v + step_v
        if math.hypot(step_u, step_v) < _SETTLED:
            point = (1.0, u, v)
            return value, direction((point[-face % 3], point[(1 - face) % 3], point[2 - face]))
    return 0.0, start


@inlined
def _insert(peaks: Floats, height: float, peak: Vector) -> None:
    """Keep the highest, in order, and each only once."""
    place = len(peaks)
    for rank in range(len(peaks) - 1, -1, -1):
        known = row(peaks, rank)
        known_height = math.sqrt(dot(known, known))
        if abs(dot(known, peak)) > _SAME_PEAK * known_height:
            return
        if height > known_height:
            place = rank
    for rank in range(len(peaks) - 1, place, -1):
        set_row(peaks, rank, row(peaks, rank - 1))
    if place < len(peaks):
        set_row(peaks, place, times(height, peak))
