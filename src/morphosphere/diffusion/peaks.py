"""The directions in which an ODF is locally largest."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.core.vectors import Vector, direction, dot, length, row, set_row, times
from morphosphere.diffusion.charts import face_derivatives, face_polynomials
from morphosphere.diffusion.even_harmonics import (
    FINE_BLOCK,
    FINE_LEVEL,
    coefficient_count,
    degree_of,
    fine_samples,
    hemisphere,
)

_MOST_STEPS, _LONGEST_STEP, _SETTLED = 40, 0.08, 1e-6
_SAME_PEAK = math.cos(math.radians(1))
_LEAST_CONTRAST, _SHOULDER = 1e-6, 0.12


def odf_peaks(coefficients: Floats, count: int = 3, threshold: float = 0.0) -> Floats:
    """(..., count, 3): the highest local maxima of series (..., k) above a threshold, in order.

    Each is its direction times the ODF's value there, with z not negative; missing ones are zero.
    """
    rows = coefficients.reshape(-1, coefficient_count(degree_of(coefficients)))
    peaks = np.zeros((len(rows), count, 3))

    def find(start: int, stop: int) -> None:
        block = rows[start:stop]
        peaks[start:stop] = sampled_peaks(block, fine_samples(block), count, threshold)

    in_blocks(find, len(peaks), block=FINE_BLOCK)
    return peaks.reshape(*coefficients.shape[:-1], count, 3)


def sampled_peaks(coefficients: Floats, samples: Floats, count: int, threshold: float) -> Floats:
    """``odf_peaks`` of a few series (voxels, k), given their ``fine_samples``."""
    grid, peaks = hemisphere(FINE_LEVEL), np.zeros((len(coefficients), count, 3))
    starts = (samples, grid.directions, grid.neighbours, np.empty(len(peaks), np.float32))
    _find(face_polynomials(coefficients), degree_of(coefficients), float(threshold), *starts, peaks)
    peaks[row_norm(peaks) <= threshold] = 0
    return peaks


@kernel
def _find(
    polynomials: Floats,
    degree: int,
    threshold: float,
    values: Floats,
    directions: Floats,
    neighbours: Integers,
    ceilings: Floats,
    peaks: Floats,
) -> None:
    """``values`` are (points, voxels). No peak is climbed that is too low to be kept."""
    for point in range(len(values)):
        _find_ceilings(values, point, neighbours[point], ceilings)
        voxel = _next_above(ceilings, 0, threshold)
        while voxel < len(ceilings):
            if ceilings[voxel] > length(row(peaks[voxel], -1)):
                height, peak = _climb(polynomials[voxel], degree, row(directions, point))
                if height > 0:
                    _insert(peaks[voxel], height, times(-1.0 if peak[2] < 0 else 1.0, peak))
            voxel = _next_above(ceilings, voxel + 1, threshold)


@inlined
def _next_above(values: Floats, place: int, threshold: float) -> int:
    """In a loop of its own, which numba leaves free of counting references."""
    while place < len(values) and not values[np.uint32(place)] > threshold:
        place += 1
    return place


@inlined
def _find_ceilings(values: Floats, point: int, ring: Integers, ceilings: Floats) -> None:
    """How high a peak at a grid point can be, or -inf where a neighbour clearly exceeds the point.

    A low peak may hide on a shoulder. None rises above the point by more than the neighbours fall.
    """
    own, a, b, c = values[point], values[ring[0]], values[ring[1]], values[ring[2]]
    d, e, f = values[ring[3]], values[ring[4]], values[ring[5]]
    for k in range(len(own)):
        rise = max(a[k], b[k], c[k], d[k], e[k], f[k]) - own[k]
        drop = own[k] - min(a[k], b[k], c[k], d[k], e[k], f[k])
        is_top = (rise <= _SHOULDER * drop) & (drop > _LEAST_CONTRAST)
        ceilings[k] = own[k] + drop if is_top else -np.inf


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
        known_height = length(known)
        if abs(dot(known, peak)) > _SAME_PEAK * known_height:
            return
        if height > known_height:
            place = rank
    for rank in range(len(peaks) - 1, place, -1):
        set_row(peaks, rank, row(peaks, rank - 1))
    if place < len(peaks):
        set_row(peaks, place, times(height, peak))
